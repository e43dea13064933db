#include "gamg.hpp"

#include <petsc/private/pcgamgimpl.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <string_view>

#include "../objects.hpp"
#include "members.hpp"

namespace krait::petsc {
namespace {

PC_MG& multigrid_of(PC pc) { return *static_cast<PC_MG*>(pc->data); }
PC_GAMG& gamg_of(PC pc) { return *static_cast<PC_GAMG*>(multigrid_of(pc).innerctx); }

/// PCMGGetSmootherUp() would give a level a second smoother, and the cycles have no getter.
std::span<PC_MG_Levels*> levels_of(PC pc) {
  const PC_MG& multigrid = multigrid_of(pc);
  if (multigrid.levels == nullptr) return {};
  return {multigrid.levels, static_cast<std::size_t>(multigrid.nlevels)};
}

/// Hashes what KSPView() prints, which shows the settings of any type.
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

Settings settings_of_gamg(PC pc, Settings (*list)(PC)) {
  PC_GAMG& gamg = gamg_of(pc);
  const PC_GAMG before = gamg;
#if PETSC_VERSION_LT(3, 19, 0)  // `list` resets the aggressive levels, agg's second number
  PetscInt none = 1;
  PetscInt& aggressive = gamg.gamg_type_name == std::string_view(PCGAMGAGG)
                             ? static_cast<PetscInt*>(gamg.subctx)[1]
                             : none;
  const PetscInt levels = aggressive;
  Settings settings = list(pc);
  aggressive = levels;
  const PetscInt usual = pc->setfromoptionscalled > 0 ? 1 : 0;
  if (levels != usual) settings["pc_gamg_aggressive_coarsening"] = std::to_string(levels);
#else
  Settings settings = list(pc);
#endif
  gamg = before;
  settings["pc_gamg_threshold"] = as_text(std::max<PetscReal>(gamg.threshold[0], 0));
  if (gamg.emax != 0)
    settings["pc_gamg_eigenvalues"] = as_text(gamg.emin) + ',' + as_text(gamg.emax);
  return settings;
}

bool has_one_threshold(PC pc) {
  const auto& thresholds = gamg_of(pc).threshold;
  return std::ranges::all_of(thresholds,
                             [&](PetscReal own) { return own <= 0 || own == thresholds[0]; });
}

std::vector<std::span<const PetscReal>> modes_in_gamg(PC pc, PetscInt rows) {
  if (type_of(pc) != PCGAMG) return {};
  const PC_GAMG& gamg = gamg_of(pc);
  const PetscInt count = gamg.data_cell_cols;
  if (gamg.data == nullptr || count <= 1 || gamg.data_sz != count * rows) return {};
  std::vector<std::span<const PetscReal>> modes(count);
  for (PetscInt j = 0; j < count; ++j) modes[j] = std::span(gamg.data + (j * rows), rows);
  return modes;
}

void give_stand_in_levels(PC pc) {
  if (!levels_of(pc).empty()) return;
  check(PCMGSetLevels(pc, 2, nullptr));
  // Jacobi is gamg's default, so a program that asks for Jacobi has changed nothing.
  check(PCSetType(get(KSPGetPC, levels_of(pc).back()->smoothd), PCJACOBI));
  stand_ins_of(pc) = {id_of(levels_of(pc).front()->smoothd), hash_of_solvers(pc)};
}

bool may_have_changed_levels(PC pc) {
  const StandIns& given = stand_ins_of(pc);
  if (levels_of(pc).empty()) return false;
  if (is_set_up(pc) || id_of(levels_of(pc).front()->smoothd) != given.coarse_solver) return true;
  return on_any_rank(pc, hash_of_solvers(pc) != given.hash);
}

Settings cycle_of(PC pc) {
  Settings settings;
  if (levels_of(pc).empty()) return settings;
  if (levels_of(pc).back()->cycles == PC_MG_CYCLE_W) settings.emplace("pc_mg_cycle_type", "w");
  if (const PetscInt count = multigrid_of(pc).cyclesperpcapply; count > 1)
    settings["pc_mg_multiplicative_cycles"] = std::to_string(count);
  return settings;
}

}  // namespace krait::petsc
