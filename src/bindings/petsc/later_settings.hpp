#pragma once

// After KSPSetFromOptions() has made a KSP's type krait, the program may go on calling the setters
// of the method that it had chosen.

#include <petscksp.h>

#include "given_options.hpp"

namespace krait::petsc {

/// Has the setters write into `settings`, by the names of their options. Null ends that.
void take_settings(KSP ksp, Settings* settings);

}  // namespace krait::petsc
