#pragma once

// KSPSetUp() sets the program's PC up, which is wasted work if Krait will not apply it. A sleeping
// PC keeps its type and settings, builds nothing, and wakes when the program uses it.

#include <petscpc.h>

namespace krait::petsc {

void put_to_sleep(PC pc);

/// Restores the PC's set-up from before its sleep. Does nothing to a PC that is awake.
void wake(PC pc);

}  // namespace krait::petsc
