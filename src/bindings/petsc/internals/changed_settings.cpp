#include "changed_settings.hpp"

#include <petsc/private/kspimpl.h>
#include <petsc/private/pcimpl.h>

#include <optional>
#include <utility>

#include "../method.hpp"
#include "../objects.hpp"
#include "gamg.hpp"

namespace krait::petsc {
namespace {

/// Gives an object an empty options database for a scope.
struct NoOptions {
  explicit NoOptions(PetscObject owner) : object(owner), own(get(PetscObjectGetOptions, owner)) {
    check(PetscOptionsCreate(empty.address()));
    check(PetscObjectSetOptions(object, empty));
  }
  ~NoOptions() { static_cast<void>(PetscObjectSetOptions(object, own)); }

  PetscObject object;
  PetscOptions own;
  Owned<PetscOptions, PetscOptionsDestroy> empty;
};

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
/// KSPSetFromOptions() and PCSetFromOptions() keep that record to themselves.
template <class Object>
Settings listed_by(Object object) {
  Settings settings;
  if (object->ops->setfromoptions == nullptr) return settings;
  const NoOptions none(as_object(object));
  std::remove_pointer_t<PetscOptionItems> items{};
  items.comm = PETSC_COMM_SELF;
  items.options = none.empty;
  check(PetscNew(&items.next));  // newer versions can't add to an empty list
  items.next->type = OPTION_HEAD;

  check(object->ops->setfromoptions(object, &items));
  for (PetscOptionItem item = items.next; item != nullptr; item = item->next) {
    if (auto value = value_of(*item)) settings[item->option + 1] = std::move(*value);
  }
  items.count = 1;  // or PETSc would ask the user for new values
  check(PetscOptionsEnd_Private(&items));
  return settings;
}

/// A field split's function for options also resets some settings.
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
  if (type_of(pc) == PCGAMG) return settings_of_gamg(pc, listed_by<PC>);
  if (type_of(pc) == PCFIELDSPLIT) return listed_by_field_split(pc);
  // With a matrix, a factorisation would make its factor. PCSetOperators() would undo the set-up.
  Mat matrix = std::exchange(pc->pmat, nullptr);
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

void give_default_type(PC pc) {
  const NoOptions none(as_object(pc));
  const PetscInt calls = pc->setfromoptionscalled;  // PETSc's types act on this count
  check(PCSetFromOptions(pc));
  pc->setfromoptionscalled = calls;
}

}  // namespace krait::petsc
