#pragma once

// The settings and data of PETSc's gamg, which has setters but almost no getters.

#include <petscpc.h>

#include <span>
#include <vector>

#include "../given_options.hpp"

namespace krait::petsc {

/// Calls `list`, which runs gamg's function for options, and restores what that function resets.
Settings settings_of_gamg(PC pc, Settings (*list)(PC));

/// Whether no coarser level has another threshold for weak connections.
bool has_one_threshold(PC pc);

/// The kind and the number of cycles, where they differ from the defaults.
Settings cycle_of(PC pc);

/// The rigid body modes that gamg has made from coordinates, if each has `rows` entries.
std::vector<std::span<const PetscReal>> modes_in_gamg(PC pc, PetscInt rows);

/// After KSPSetUp(), a program may ask for gamg's levels, and PETSc does not check that there are
/// any. So a gamg without levels gets two, which hold solvers and nothing else. Collective.
void give_stand_in_levels(PC pc);

/// Whether the program has changed the solvers of the stand-in levels, or has had PETSc make other
/// levels, in which a change can't be seen. Collective.
bool may_have_changed_levels(PC pc);

}  // namespace krait::petsc
