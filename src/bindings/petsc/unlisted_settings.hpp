#pragma once

// A few settings have no getter, and no option lists them either. Their setters are overheard.

#include <petscksp.h>

#include <optional>

namespace krait::petsc {

/// From now on, PCs that have such settings are created with listeners.
void watch_pcs();

/// Whether PCFactorReorderForNonzeroDiagonal() has been called.
bool reorders_for_nonzero_diagonal(PC pc);

/// What PCFieldSplitSetSchurScale() has been given.
std::optional<PetscScalar> schur_scale_of(PC pc);

/// Call it whenever the KSP gets a type for which modifies_pc() is to be asked.
void listen_for_pc_modifier(KSP ksp);

/// Whether the program has given it a function that changes its PC at each iteration.
bool modifies_pc(KSP ksp);

}  // namespace krait::petsc
