#include "stand_in_levels.hpp"

#include <petsc/private/pcmgimpl.h>

#include <array>
#include <cstdio>
#include <memory>
#include <span>
#include <string_view>

#include "objects.hpp"

namespace krait::petsc {
namespace {

std::span<PC_MG_Levels*> levels_of(PC pc) {
  const PC_MG& multigrid = *static_cast<PC_MG*>(pc->data);
  if (multigrid.levels == nullptr) return {};
  return {multigrid.levels, static_cast<std::size_t>(multigrid.nlevels)};
}

/// Of what KSPView() prints, since that shows the settings of any type.
std::size_t hash_of_solvers(PC pc) {
  std::array<char, 8192> text{};
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fmemopen(text.data(), text.size(), "w"), fclose);
  Owned<PetscViewer, PetscViewerDestroy> viewer;
  check(PetscViewerASCIIOpenWithFILE(communicator_of(pc), file.get(), viewer.address()));
  for (const PC_MG_Levels* level : levels_of(pc)) {
    check(KSPView(level->smoothd, viewer));
    if (level->smoothu != level->smoothd) check(KSPView(level->smoothu, viewer));
  }
  check(PetscViewerFlush(viewer));
  return std::hash<std::string_view>()({text.data(), text.size()});
}

struct StandIns {
  PetscObjectId coarse_solver;
  std::size_t hash;
};

StandIns& stand_ins_of(PC pc) { return kept_on<StandIns>(pc, "krait_stand_ins"); }

}  // namespace

void give_stand_in_levels(PC gamg) {
  if (!levels_of(gamg).empty()) return;
  check(PCMGSetLevels(gamg, 2, nullptr));
  // It is gamg's default, so a program that asks for it has changed nothing.
  check(PCSetType(get(KSPGetPC, levels_of(gamg).back()->smoothd), PCJACOBI));
  stand_ins_of(gamg) = {id_of(levels_of(gamg).front()->smoothd), hash_of_solvers(gamg)};
}

bool may_have_changed_levels(PC gamg) {
  const StandIns& given = stand_ins_of(gamg);
  if (levels_of(gamg).empty()) return false;
  const bool is_built = gamg->setupcalled != decltype(gamg->setupcalled){};
  if (is_built || id_of(levels_of(gamg).front()->smoothd) != given.coarse_solver) return true;
  return on_any_rank(gamg, hash_of_solvers(gamg) != given.hash);
}

Settings cycle_of(PC gamg) {
  Settings settings;
  if (levels_of(gamg).empty()) return settings;
  if (levels_of(gamg).back()->cycles == PC_MG_CYCLE_W) settings.emplace("pc_mg_cycle_type", "w");
  if (const PetscInt count = static_cast<PC_MG*>(gamg->data)->cyclesperpcapply; count > 1)
    settings["pc_mg_multiplicative_cycles"] = std::to_string(count);
  return settings;
}

}  // namespace krait::petsc
