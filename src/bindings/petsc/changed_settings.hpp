#pragma once

// Many of PETSc's settings have no getter. But a type's function for its options can list them with
// their current values, and those that differ from a new object's are the program's.

#include <petscksp.h>

#include <map>
#include <string>

#include "given_options.hpp"

namespace krait::petsc {

/// The settings of an object's type that the program has changed, in code or by options.
class ChangedSettings {
 public:
  Settings of(PC pc);
  Settings of(KSP ksp);

 private:
  std::map<std::string, Settings> pc_defaults_;  // by type
  std::map<std::string, Settings> ksp_defaults_;
};

/// Whether no coarser level has another threshold for weak connections.
bool has_one_threshold(PC gamg);

/// A setting that has no option: GMRES is to call a function of the program's.
constexpr const char* own_orthogonalization = "ksp_gmres_own_orthogonalization";

/// How GMRES is to orthogonalise, as far as that function does not list it.
Settings orthogonalization_of(KSP ksp);

/// With all its digits.
std::string as_text(PetscReal number);

std::string lower_case(std::string text);

}  // namespace krait::petsc
