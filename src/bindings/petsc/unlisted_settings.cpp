#include "unlisted_settings.hpp"

#include <array>

#include "internals/changed_settings.hpp"
#include "internals/members.hpp"
#include "listening.hpp"
#include "near_null_space.hpp"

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

void watch_pc(PC pc) {
  overheard(pc) = {};
  listen<note_reordering>(pc, "PCFactorReorderForNonzeroDiagonal_C");
  listen<listen_for_schur_scale>(pc, "PCFieldSplitSetType_C");
}

bool& has_modifier(KSP ksp) { return kept_on<bool>(ksp, "krait_modifies_pc"); }

/// The setter's name depends on the method and on PETSc's version, and each name needs a listener.
template <int Number>
void note_modifier(KSP ksp, void (* /*modify*/)(), void* /*context*/, void (* /*destroy*/)()) {
  has_modifier(ksp) = true;
}

constexpr std::array watched_methods{KSPGMRES,      KSPFGMRES, KSPLGMRES, KSPPGMRES,
                                     KSPGCR,        KSPFCG,    KSPBCGSL,  KSPCG,
                                     KSPRICHARDSON, KSPLSQR,   KSPMINRES};

struct Replaced {
  PetscObjectId ksp = 0;
  std::string type;
  Settings settings;
};

thread_local Replaced last_replaced;

Destructor& own_destructor(KSP ksp) { return kept_on<Destructor>(ksp, "krait_own_destructor"); }

PetscErrorCode keep_settings_and_destroy(KSP ksp) {
  return guarded("KSPDestroy_Watched", [&] {
    const bool lives_on = get(PetscObjectGetReference, as_object(ksp)) > 0;
    if (lives_on) last_replaced = {id_of(ksp), type_of(ksp), changed_settings(ksp)};
    check(own_destructor(ksp)(ksp));
  });
}

void watch_method(KSP ksp) {
  listen_for_pc_modifier(ksp);
  own_destructor(ksp) = exchange_destructor(ksp, keep_settings_and_destroy);
}

}  // namespace

void watch_constructors() {
  check(KSPInitializePackage());
  check(PCInitializePackage());
  watch_types<watched_methods, watch_method>(KSPList, KSPRegister);
  watch_types<watched_pcs, watch_pc>(PCList, PCRegister);
#ifdef PETSC_HAVE_HYPRE  // which may be given its mesh before any KSP of Krait's has seen it
  static constexpr std::array hypre{PCHYPRE};
  watch_types<hypre, keep_coordinates>(PCList, PCRegister);
#endif
}

EarlierMethod method_before(KSP ksp) {
  const std::string type = type_of(ksp);  // the name changes last
  const bool is_kept = last_replaced.ksp == id_of(ksp) && last_replaced.type == type;
  return {type, is_kept ? last_replaced.settings : Settings()};
}

bool reorders_for_nonzero_diagonal(PC pc) {
  return (type_of(pc) == PCILU || type_of(pc) == PCLU) && overheard(pc).reorders;
}

std::optional<PetscScalar> schur_scale_of(PC pc) { return overheard(pc).schur_scale; }

void listen_for_pc_modifier(KSP ksp) {
  listen<note_modifier<0>>(ksp, "KSPFlexibleSetModifyPC_C");
  listen<note_modifier<1>>(ksp, "KSPFGMRESSetModifyPC_C");
  listen<note_modifier<2>>(ksp, "KSPGCRSetModifyPC_C");
}

bool modifies_pc(KSP ksp) { return has_modifier(ksp); }

}  // namespace krait::petsc
