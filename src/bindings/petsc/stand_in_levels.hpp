#pragma once

// After KSPSetUp(), a program may reach for the levels of its gamg, and PETSc does not check that
// there are any. So a gamg that is not built gets two levels, which hold solvers and nothing else.

#include <petscpc.h>

#include "given_options.hpp"

namespace krait::petsc {

/// Does nothing if it has levels. Collective.
void give_stand_in_levels(PC gamg);

/// Whether the program has changed the solvers of those levels, or has had PETSc make others, in
/// which a change can't be seen. Collective.
bool may_have_changed_levels(PC gamg);

/// The kind and the number of its cycles, which PETSc keeps with the levels, unless they are usual.
Settings cycle_of(PC gamg);

}  // namespace krait::petsc
