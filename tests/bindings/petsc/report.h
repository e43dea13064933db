#pragma once

/* What the programs that test the plug-in share. */

#include <petscksp.h>

static PetscBool has(const char* option) {
  PetscBool is_given = PETSC_FALSE;
  PetscCallAbort(PETSC_COMM_WORLD, PetscOptionsHasName(NULL, NULL, option, &is_given));
  return is_given;
}

/* By PETSc's own product. */
static PetscErrorCode show_residual(KSP solver, Vec b, Vec x) {
  Mat matrix = NULL;
  Vec residual = NULL;
  PetscReal left = 0;
  PetscReal size = 0;
  PetscCall(KSPGetOperators(solver, &matrix, NULL));
  PetscCall(VecDuplicate(b, &residual));
  PetscCall(has("-transpose") ? MatMultTranspose(matrix, x, residual)
                              : MatMult(matrix, x, residual));
  PetscCall(VecAXPY(residual, -1, b));
  PetscCall(VecNorm(residual, NORM_2, &left));
  PetscCall(VecNorm(b, NORM_2, &size));
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "residual: %.3e\n", (double)(left / size)));
  return VecDestroy(&residual);
}

/* Solves, and prints the reason, the iterations, the norm of x and the history of the residual. */
static PetscErrorCode solve(KSP solver, Vec b, Vec x) {
  static PetscReal history[1000];
  KSPConvergedReason reason = KSP_CONVERGED_ITERATING;
  PetscInt iterations = 0;
  const PetscReal* norms = NULL;
  PetscInt count = 0;
  PetscReal size = 0;
  PetscCall(KSPSetResidualHistory(solver, history, sizeof(history) / sizeof(*history), PETSC_TRUE));
  PetscCall(VecSet(x, 1));
  PetscCall(has("-transpose") ? KSPSolveTranspose(solver, b, x) : KSPSolve(solver, b, x));
  PetscCall(KSPGetConvergedReason(solver, &reason));
  PetscCall(KSPGetIterationNumber(solver, &iterations));
  PetscCall(KSPGetResidualHistory(solver, &norms, &count));
  PetscCall(VecNorm(x, NORM_2, &size));
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "solve: %s %d %.12e", KSPConvergedReasons[reason],
                        (int)iterations, (double)size));
  for (PetscInt i = 0; i < count; ++i) {
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, " %.6e", (double)norms[i]));
  }
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "\n"));
  return show_residual(solver, b, x);
}
