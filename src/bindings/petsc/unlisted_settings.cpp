#include "unlisted_settings.hpp"

#include <petsc/private/pcimpl.h>

#include <array>
#include <utility>

#include "listening.hpp"

namespace krait::petsc {
namespace {

struct Overheard {
  bool reorders = false;
  std::optional<PetscScalar> schur_scale;
};

Overheard& overheard(PC pc) { return kept_on<Overheard>(pc, "krait_overheard"); }

void note_reordering(PC pc, PetscReal /*tolerance*/) { overheard(pc).reorders = true; }
void note_schur_scale(PC pc, PetscScalar scale) { overheard(pc).schur_scale = scale; }

/// A field split gets its setter of the scale anew whenever it becomes a Schur split.
void listen_for_schur_scale(PC pc, PCCompositeType type) {
  if (type == PC_COMPOSITE_SCHUR) listen<note_schur_scale>(pc, "PCFieldSplitSetSchurScale_C");
}

constexpr std::array watched_pcs{PCILU, PCLU, PCFIELDSPLIT};

template <std::size_t Number>
struct PcWatch {
  static inline PetscErrorCode (*own_create)(PC) = nullptr;

  static void start() {
    PetscErrorCode (*registered)(PC) = nullptr;
    check(PetscFunctionListFind(PCList, watched_pcs[Number], &registered));
    if (registered == create) return;
    own_create = registered;
    check(PCRegister(watched_pcs[Number], create));
  }

  static PetscErrorCode create(PC pc) {
    return guarded("PCCreate_Watched", [&] {
      check(own_create(pc));
      overheard(pc) = {};
      listen<note_reordering>(pc, "PCFactorReorderForNonzeroDiagonal_C");
      listen<listen_for_schur_scale>(pc, "PCFieldSplitSetType_C");
    });
  }
};

bool& has_modifier(KSP ksp) { return kept_on<bool>(ksp, "krait_modifies_pc"); }

/// The setter's name depends on the method and on PETSc's version.
constexpr std::array modifier_setters{"KSPFlexibleSetModifyPC_C", "KSPFGMRESSetModifyPC_C",
                                      "KSPGCRSetModifyPC_C"};

template <std::size_t Name>
void note_modifier(KSP ksp, void (* /*modify*/)(), void* /*context*/, void (* /*destroy*/)()) {
  has_modifier(ksp) = true;
}

}  // namespace

void watch_pcs() {
  check(PCInitializePackage());
  []<std::size_t... Numbers>(std::index_sequence<Numbers...>) {
    (PcWatch<Numbers>::start(), ...);
  }(std::make_index_sequence<watched_pcs.size()>());
}

bool reorders_for_nonzero_diagonal(PC pc) {
  return (type_of(pc) == PCILU || type_of(pc) == PCLU) && overheard(pc).reorders;
}

std::optional<PetscScalar> schur_scale_of(PC pc) { return overheard(pc).schur_scale; }

void listen_for_pc_modifier(KSP ksp) {
  listen<note_modifier<0>>(ksp, modifier_setters[0]);
  listen<note_modifier<1>>(ksp, modifier_setters[1]);
  listen<note_modifier<2>>(ksp, modifier_setters[2]);
}

bool modifies_pc(KSP ksp) { return has_modifier(ksp); }

}  // namespace krait::petsc
