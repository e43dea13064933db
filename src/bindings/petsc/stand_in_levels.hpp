#pragma once

// After KSPSetUp(), a program may reach for the levels of its gamg, and PETSc does not check that
// there are any. So a gamg that is not built gets two levels, which hold solvers and nothing else.

#include <petscpc.h>

namespace krait::petsc {

/// Does nothing if it has levels. Collective.
void give_stand_in_levels(PC gamg);

/// Whether the program has changed the solvers of those levels. Collective.
bool has_changed_stand_ins(PC gamg);

/// Whether it has levels, and PCMGSetCycleType() has given them W-cycles.
bool has_w_cycle(PC gamg);

}  // namespace krait::petsc
