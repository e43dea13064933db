#pragma once

// -ksp_type krait replaces the method that a program has set in code, and PETSc destroys that
// method's settings, such as its restart, before the plug-in is called.

#include <petscksp.h>

#include <string>

#include "given_options.hpp"

namespace krait::petsc {

struct EarlierMethod {
  std::string type;  ///< Empty if there was none.
  Settings settings;
};

/// From now on, those of PETSc's methods that have settings leave them behind when they are
/// replaced.
void watch_methods();

/// Only while PETSc changes the KSP's type.
EarlierMethod method_before(KSP ksp);

}  // namespace krait::petsc
