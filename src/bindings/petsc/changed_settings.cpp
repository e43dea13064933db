#include "changed_settings.hpp"

#include <petsc/private/kspimpl.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <locale>
#include <optional>
#include <string_view>
#include <utility>

#include "gamg.hpp"
#include "objects.hpp"

namespace krait::petsc {
namespace {

/// Nothing for a heading, and for arrays, which PETSc does not always fill.
std::optional<std::string> value_of(const _n_PetscOptionItem& item) {
  switch (item.type) {
    case OPTION_INT:
      return std::to_string(*static_cast<const PetscInt*>(item.data));
    case OPTION_REAL:
      return as_text(*static_cast<const PetscReal*>(item.data));
    case OPTION_BOOL:
      return *static_cast<const PetscBool*>(item.data) == PETSC_FALSE ? "false" : "true";
    case OPTION_STRING:
    case OPTION_FLIST:
    case OPTION_ELIST:
      return lower_case(item.data != nullptr ? static_cast<const char*>(item.data) : "");
    default:
      return std::nullopt;
  }
}

/// Runs the type's function for its options on an empty database, in the pass that records them.
template <class Object>
Settings listed_by(Object object) {
  Settings settings;
  if (object->ops->setfromoptions == nullptr) return settings;
  Owned<PetscOptions, PetscOptionsDestroy> empty;
  check(PetscOptionsCreate(empty.address()));
  std::remove_pointer_t<PetscOptionItems> items{};
  items.comm = PETSC_COMM_SELF;
  items.options = empty;
  check(PetscNew(&items.next));  // newer versions can't add to an empty list
  items.next->type = OPTION_HEAD;

  PetscOptions own = std::exchange(as_object(object)->options, empty);
  const PetscErrorCode status = object->ops->setfromoptions(object, &items);
  as_object(object)->options = own;
  check(status);
  for (PetscOptionItem item = items.next; item != nullptr; item = item->next) {
    if (auto value = value_of(*item)) settings[item->option + 1] = std::move(*value);
  }
  items.count = 1;  // or PETSc would ask the user for new values
  check(PetscOptionsEnd_Private(&items));
  return settings;
}

// For three kinds of PC, that function also changes things.

Settings listed_by_gamg(PC pc) {
  PC_GAMG& gamg = gamg_of(pc);
  const PC_GAMG before = gamg;
#if PETSC_VERSION_LT(3, 19, 0)  // it resets the aggressive levels, the second number of agg's data
  PetscInt none = 1;
  PetscInt& aggressive = gamg.gamg_type_name == std::string_view(PCGAMGAGG)
                             ? static_cast<PetscInt*>(gamg.subctx)[1]
                             : none;
  const PetscInt levels = aggressive;
  Settings settings = listed_by(pc);
  aggressive = levels;
  const PetscInt usual = pc->setfromoptionscalled > 0 ? 1 : 0;
  if (levels != usual) settings["pc_gamg_aggressive_coarsening"] = std::to_string(levels);
#else
  Settings settings = listed_by(pc);
#endif
  gamg = before;
  settings["pc_gamg_threshold"] = as_text(std::max<PetscReal>(gamg.threshold[0], 0));
  if (gamg.emax != 0)
    settings["pc_gamg_eigenvalues"] = as_text(gamg.emin) + ',' + as_text(gamg.emax);
  return settings;
}

Settings listed_by_field_split(PC pc) {
  const PetscBool diagonal = get(PCFieldSplitGetDiagUseAmat, pc);
  const PetscBool off_diagonal = get(PCFieldSplitGetOffDiagUseAmat, pc);
  const PetscBool detects = get(PCFieldSplitGetDetectSaddlePoint, pc);
  const PCCompositeType type = get(PCFieldSplitGetType, pc);
  PCFieldSplitSchurPreType source = PC_FIELDSPLIT_SCHUR_PRE_SELF;
  Mat given = nullptr;
  if (type == PC_COMPOSITE_SCHUR) check(PCFieldSplitGetSchurPre(pc, &source, &given));

  check(PCFieldSplitSetDetectSaddlePoint(pc, PETSC_FALSE));
  Settings settings = listed_by(pc);
  check(PCFieldSplitSetDetectSaddlePoint(pc, detects));
  check(PCFieldSplitSetType(pc, type));
  if (type == PC_COMPOSITE_SCHUR) check(PCFieldSplitSetSchurPre(pc, source, nullptr));
  check(PCFieldSplitSetDiagUseAmat(pc, diagonal));
  check(PCFieldSplitSetOffDiagUseAmat(pc, off_diagonal));
  return settings;
}

Settings settings_of(PC pc) {
  if (type_of(pc) == PCGAMG) return listed_by_gamg(pc);
  if (type_of(pc) == PCFIELDSPLIT) return listed_by_field_split(pc);
  Mat matrix = std::exchange(pc->pmat, nullptr);  // for which a factorisation would make a factor
  Settings settings = listed_by(pc);
  pc->pmat = matrix;
  return settings;
}

Settings without(const Settings& defaults, Settings settings) {
  std::erase_if(settings, [&](const auto& setting) {
    const auto usual = defaults.find(setting.first);
    return usual != defaults.end() && usual->second == setting.second;
  });
  return settings;
}

}  // namespace

Settings ChangedSettings::of(PC pc) {
  const std::string type = type_of(pc);
  if (!pc_defaults_.contains(type)) {
    Owned<PC, PCDestroy> fresh;
    check(PCCreate(PETSC_COMM_SELF, fresh.address()));
    check(PCSetType(fresh, type.c_str()));
    pc_defaults_[type] = settings_of(fresh);
  }
  return without(pc_defaults_[type], settings_of(pc));
}

Settings ChangedSettings::of(KSP ksp) {
  const std::string type = type_of(ksp);
  if (!ksp_defaults_.contains(type)) {
    Owned<KSP, KSPDestroy> fresh;
    check(KSPCreate(PETSC_COMM_SELF, fresh.address()));
    check(KSPSetType(fresh, type.c_str()));
    ksp_defaults_[type] = listed_by(fresh.get());
  }
  Settings settings = without(ksp_defaults_[type], listed_by(ksp));
  if (type.ends_with(KSPGMRES)) settings.merge(orthogonalization_of(ksp));
  return settings;
}

bool has_one_threshold(PC gamg) {
  const auto& thresholds = gamg_of(gamg).threshold;
  return std::ranges::all_of(thresholds,
                             [&](PetscReal own) { return own <= 0 || own == thresholds[0]; });
}

Settings orthogonalization_of(KSP ksp) {
  Settings settings;
#if PETSC_VERSION_GE(3, 26, 0)
  const bool is_modified = ksp->orthog == KSPOrthogonalizationModifiedGramSchmidt;
  const bool is_classical = ksp->orthog == KSPOrthogonalizationClassicalGramSchmidt;
  if (ksp->cgstype != KSP_ORTHOGONALIZATION_CGS_REFINE_NEVER) {
    settings["ksp_gmres_cgs_refinement_type"] =
        lower_case(KSPOrthogonalizationCGSRefinementTypes[ksp->cgstype]);
  }
#else
  using Process = PetscErrorCode (*)(KSP, PetscInt);
  PetscErrorCode (*get_process)(KSP, Process*) = nullptr;
  check(PetscObjectQueryFunction(as_object(ksp), "KSPGMRESGetOrthogonalization_C", &get_process));
  if (get_process == nullptr) return settings;
  const Process process = get(get_process, ksp);
  const bool is_modified = process == KSPGMRESModifiedGramSchmidtOrthogonalization;
  const bool is_classical = process == KSPGMRESClassicalGramSchmidtOrthogonalization;
#endif
  if (!is_classical)
    settings[is_modified ? "ksp_gmres_modifiedgramschmidt" : own_orthogonalization];
  return settings;
}

std::string as_text(PetscReal number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

std::string lower_case(std::string text) {
  for (char& letter : text) letter = std::tolower(letter, std::locale::classic());
  return text;
}

}  // namespace krait::petsc
