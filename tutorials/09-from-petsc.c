/* The string of the first solve, in a PETSc program that knows nothing of Krait. */

#include <petscksp.h>

int main(int argc, char** argv) {
  const PetscInt n = 99;
  const PetscReal h = 1.0 / (n + 1);
  Mat matrix = NULL;
  Vec b = NULL;
  Vec x = NULL;
  KSP solver = NULL;
  PetscInt first = 0;
  PetscInt last = 0;
  PetscReal highest = 0;

  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  PetscCall(
      MatCreateAIJ(PETSC_COMM_WORLD, PETSC_DECIDE, PETSC_DECIDE, n, n, 3, NULL, 2, NULL, &matrix));
  PetscCall(MatGetOwnershipRange(matrix, &first, &last));
  for (PetscInt i = first; i < last; ++i) {
    const PetscInt columns[] = {i - 1, i, i + 1 < n ? i + 1 : -1}; /* PETSc skips column -1 */
    const PetscScalar values[] = {-1 / (h * h), 2 / (h * h), -1 / (h * h)};
    PetscCall(MatSetValues(matrix, 1, &i, 3, columns, values, INSERT_VALUES));
  }
  PetscCall(MatAssemblyBegin(matrix, MAT_FINAL_ASSEMBLY));
  PetscCall(MatAssemblyEnd(matrix, MAT_FINAL_ASSEMBLY));
  PetscCall(MatCreateVecs(matrix, &x, &b));
  PetscCall(VecSet(b, 8));

  PetscCall(KSPCreate(PETSC_COMM_WORLD, &solver));
  PetscCall(KSPSetOperators(solver, matrix, matrix));
  PetscCall(KSPSetTolerances(solver, 1e-10, PETSC_DEFAULT, PETSC_DEFAULT, PETSC_DEFAULT));
  PetscCall(KSPSetFromOptions(solver));
  PetscCall(KSPSolve(solver, b, x));
  PetscCall(VecMax(x, NULL, &highest));
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "The middle is at %.4f\n", (double)highest));

  PetscCall(KSPDestroy(&solver));
  PetscCall(VecDestroy(&x));
  PetscCall(VecDestroy(&b));
  PetscCall(MatDestroy(&matrix));
  return PetscFinalize();
}
