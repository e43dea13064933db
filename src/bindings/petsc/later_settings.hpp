#pragma once

// After KSPSetFromOptions() has made a KSP's type krait, the program may go on calling the setters
// of the method that it had chosen.

#include <petscksp.h>

#include "given_options.hpp"

namespace krait::petsc {

/// From now on those setters write into `settings`, by the names of their options.
void start_taking_settings(KSP ksp, Settings& settings);

void stop_taking_settings(KSP ksp);

}  // namespace krait::petsc
