#pragma once

// Many of PETSc's settings have no getter. But a type's function for its options can list them with
// their current values, and a value that differs from a new object's is the program's.

#include <petscksp.h>

#include "../given_options.hpp"

namespace krait::petsc {

/// The settings of an object's type that the program has changed, in code or by options.
Settings changed_settings(PC pc);
Settings changed_settings(KSP ksp);

/// Gives a PC the type that PCSetUp() would, and reads no options.
void give_default_type(PC pc);

}  // namespace krait::petsc
