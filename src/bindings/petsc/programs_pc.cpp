#include "programs_pc.hpp"

#include <petsc/private/kspimpl.h>
#include <petsc/private/pcimpl.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>

#include "errors.hpp"

namespace krait::petsc {
namespace {

/// Beside those with blocks, the types that Krait has under the same name.
constexpr std::array<std::string_view, 7> shared_types{"none", "jacobi", "pbjacobi", "sor",
                                                       "ilu",  "icc",    "gamg"};

template <class Object>
std::string type_of(Object object) {
  const char* type = nullptr;
  check(PetscObjectGetType(as_object(object), &type));
  return type != nullptr ? type : "";
}

bool has_blocks(PC pc) { return type_of(pc) == PCBJACOBI || type_of(pc) == PCASM; }

std::optional<std::string> options_like_plain(PC pc, const std::string& prefix) {
  const std::string type = type_of(pc);
  if (type.empty() || type == "krait") return "";
  if (std::ranges::count(shared_types, type) == 0) return std::nullopt;
  std::string options = " -" + prefix + "pc_type " + type;
  if (type != PCILU && type != PCICC) return options;
  PetscInt levels = 0;
  check(PCFactorGetLevels(pc, &levels));
  return options + " -" + prefix + "pc_factor_levels " + std::to_string(levels);
}

/// Krait has one block a rank.
std::optional<std::string> options_like_own_block(PC pc) {
  PetscInt count = 0;
  KSP* blocks = nullptr;
  check((type_of(pc) == PCASM ? PCASMGetSubKSP : PCBJacobiGetSubKSP)(pc, &count, nullptr, &blocks));
  if (count != 1 || type_of(blocks[0]) != KSPPREONLY) return std::nullopt;
  int ranks = 0;
  MPI_Comm_size(PetscObjectComm(as_object(blocks[0])), &ranks);
  PC inner = nullptr;
  check(KSPGetPC(blocks[0], &inner));
  return ranks == 1 ? options_like_plain(inner, "sub_") : std::nullopt;
}

bool is_same_on_all_ranks(PC pc, const std::optional<std::string>& options) {
  const std::uint64_t hash = std::hash<std::optional<std::string>>()(options);
  std::array<std::uint64_t, 2> shared_bits{hash, ~hash};
  MPI_Allreduce(MPI_IN_PLACE, shared_bits.data(), 2, MPI_UINT64_T, MPI_BAND,
                PetscObjectComm(as_object(pc)));
  return shared_bits[0] == ~shared_bits[1];
}

/// Where a decoy keeps the PC that it has displaced, and where the KSP keeps the decoy.
constexpr const char* displaced = "krait_displaced_pc";
constexpr const char* decoy_name = "krait_decoy_pc";

/// All that a decoy does when it is set up.
PetscErrorCode put_back(PC decoy) {
  return guarded("PCSetUp_KraitDecoy", [&] {
    KSP ksp = nullptr;
    PetscObject pc = nullptr;
    check(PCGetApplicationContext(decoy, static_cast<void*>(&ksp)));
    check(PetscObjectQuery(as_object(decoy), displaced, &pc));
    check(PetscObjectReference(pc));
    check(PetscObjectDereference(as_object(std::exchange(ksp->pc, reinterpret_cast<PC>(pc)))));
  });
}

/// Gives the KSP another PC, only for as long as it takes PETSc to set that up.
void set_decoy(KSP ksp) {
  Mat system = nullptr;
  Mat to_precondition = nullptr;
  PC decoy = nullptr;
  check(KSPGetOperators(ksp, &system, &to_precondition));
  check(PCCreate(PetscObjectComm(as_object(ksp)), &decoy));
  check(PCSetType(decoy, PCSHELL));
  check(PCShellSetSetUp(decoy, put_back));
  check(PCSetApplicationContext(decoy, ksp));
  check(PCSetOperators(decoy, system, to_precondition));
  check(PetscObjectCompose(as_object(decoy), displaced, as_object(ksp->pc)));
  check(PetscObjectCompose(as_object(ksp), decoy_name, as_object(decoy)));
  check(PetscObjectDereference(as_object(std::exchange(ksp->pc, decoy))));
}

}  // namespace

std::optional<std::string> options_like(PC pc) {
  if (!has_blocks(pc)) return options_like_plain(pc, "");
  const std::optional<std::string> block = options_like_own_block(pc);
  if (!is_same_on_all_ranks(pc, block) || !block) return std::nullopt;
  return "-pc_type " + type_of(pc) + *block;
}

void put_off_set_up(KSP ksp, bool krait_has_its_own) {
  if (has_blocks(ksp->pc)) {
    // The program may ask for the blocks' solvers next. Each sets itself up when it first solves.
    check(PCSetUp(ksp->pc));
    ksp->pc->ops->setuponblocks = nullptr;
  } else if (krait_has_its_own || options_like(ksp->pc)) {
    set_decoy(ksp);
  }
}

}  // namespace krait::petsc
