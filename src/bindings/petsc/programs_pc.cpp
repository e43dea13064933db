#include "programs_pc.hpp"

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
  check(type_of(pc) == PCASM ? PCASMGetSubKSP(pc, &count, nullptr, &blocks)
                             : PCBJacobiGetSubKSP(pc, &count, nullptr, &blocks));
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

// A PC sleeps with a table of functions that builds nothing. An empty PC keeps its own meanwhile.
constexpr const char* keeper_name = "krait_keeper_of_functions";

PetscErrorCode build_nothing(PC /*pc*/) { return {}; }

template <PetscErrorCode (*Apply)(PC, Vec, Vec)>
PetscErrorCode wake_and(PC pc, Vec x, Vec y) {
  return guarded("PCApply_Sleeping", [&] {
    PetscObject keeper = nullptr;
    check(PetscObjectQuery(as_object(pc), keeper_name, &keeper));
    auto own = *reinterpret_cast<PC>(keeper)->ops;
    own.reset = pc->ops->reset;
    own.destroy = pc->ops->destroy;
    *pc->ops = own;
    pc->setupcalled = {};
    check(Apply(pc, x, y));
  });
}

void put_to_sleep(PC pc) {
  PC keeper = nullptr;
  check(PCCreate(PetscObjectComm(as_object(pc)), &keeper));
  std::swap(*pc->ops, *keeper->ops);
  std::swap(pc->ops->reset, keeper->ops->reset);
  std::swap(pc->ops->destroy, keeper->ops->destroy);
  pc->ops->setfromoptions = keeper->ops->setfromoptions;
  pc->ops->setup = build_nothing;
  pc->ops->apply = wake_and<PCApply>;
  pc->ops->applytranspose = wake_and<PCApplyTranspose>;
  check(PetscObjectCompose(as_object(pc), keeper_name, as_object(keeper)));
  check(PCDestroy(&keeper));
}

}  // namespace

std::optional<std::string> options_like(PC pc) {
  if (!has_blocks(pc)) return options_like_plain(pc, "");
  const std::optional<std::string> block = options_like_own_block(pc);
  if (!is_same_on_all_ranks(pc, block) || !block) return std::nullopt;
  return "-pc_type " + type_of(pc) + *block;
}

void put_off_set_up(PC pc, bool krait_has_its_own) {
  if (has_blocks(pc)) {
    // The program may ask for the blocks' solvers next. Each sets itself up when it first solves.
    check(PCSetUp(pc));
    pc->ops->setuponblocks = nullptr;
    return;
  }
  const bool is_built = pc->setupcalled != decltype(pc->setupcalled){};
  if (is_built || pc->ops->setup == nullptr || pc->ops->setup == build_nothing) return;
  if (krait_has_its_own || options_like(pc)) put_to_sleep(pc);
}

}  // namespace krait::petsc
