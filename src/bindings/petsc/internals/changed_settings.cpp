#include "changed_settings.hpp"

#include <petsc/private/kspimpl.h>
#include <petsc/private/pcimpl.h>

#include <algorithm>
#include <map>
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

/// The settings in which an object differs from a new one of its type.
template <auto Create, auto SetType, auto Destroy, class Object>
Settings changes_in(Object object, Settings (*list)(Object)) {
  thread_local std::map<std::string, Settings> defaults_by_type;
  const std::string type = type_of(object);
  if (!defaults_by_type.contains(type)) {
    Owned<Object, Destroy> fresh;
    check(Create(PETSC_COMM_SELF, fresh.address()));
    check(SetType(fresh, type.c_str()));
    defaults_by_type[type] = list(fresh);
  }
  Settings changes;
  std::ranges::set_difference(list(object), defaults_by_type[type],
                              std::inserter(changes, changes.end()));
  return changes;
}

}  // namespace

Settings changed_settings(PC pc) {
  return changes_in<PCCreate, PCSetType, PCDestroy>(pc, settings_of);
}

Settings changed_settings(KSP ksp) {
  Settings settings = changes_in<KSPCreate, KSPSetType, KSPDestroy>(ksp, listed_by<KSP>);
  if (type_of(ksp).ends_with(KSPGMRES)) settings.merge(orthogonalization_of(ksp));
  return settings;
}

void give_default_type(PC pc) {
  const NoOptions none(as_object(pc));
  const PetscInt calls = pc->setfromoptionscalled;  // PETSc's types act on this count
  check(PCSetFromOptions(pc));
  pc->setfromoptionscalled = calls;
}

}  // namespace krait::petsc
