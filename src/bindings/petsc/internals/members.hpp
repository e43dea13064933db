#pragma once

// Only the files of this folder include PETSc's private headers, which any release may change. Each
// reach into a private struct has its reason beside it. These functions serve the other files, and
// each stands for a getter or setter that PETSc lacks.

#include <petscksp.h>

namespace krait::petsc {

/// Counts the changes of the values. PETSc 3.18 has no MatGetState().
PetscObjectState state_of(Mat matrix);

/// Whether the GPU has the current values. PETSc has such a getter only for vectors.
bool is_current_on_device(Mat matrix);

/// Whether the solve under way is KSPSolveTranspose().
bool solves_transpose(KSP ksp);

PetscInt monitor_count(KSP ksp);

/// KSPGetGuess() would create a KSPGuess where there is none.
bool has_guess_object(KSP ksp);

using Destructor = PetscErrorCode (*)(KSP);

/// Returns the method's former destructor. Nothing else runs before a new type erases the settings.
Destructor exchange_destructor(KSP ksp, Destructor destructor);

bool is_set_up(PC pc);

/// Whether the program has called PCSetModifySubMatrices().
bool modifies_submatrices(PC pc);

/// PCFactorGetMatrix() raises an error where a factorisation has no factor matrix yet.
bool has_factor_matrix(PC factorization);

PetscInt overlap_of(PC schwarz);

}  // namespace krait::petsc
