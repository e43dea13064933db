/* A PETSc program that solves three times, and prints what PETSc tells it of each solve. */

#include <petscksp.h>

enum { side = 12, order = side * side, most_norms = 1000 };

static PetscBool has(const char* option) {
  PetscBool is_given = PETSC_FALSE;
  PetscCallAbort(PETSC_COMM_WORLD, PetscOptionsHasName(NULL, NULL, option, &is_given));
  return is_given;
}

/* Diffusion in an insulated square, which is singular until `decay` is added to the diagonal. */
static PetscErrorCode assemble(Mat matrix, PetscReal decay, PetscReal wind) {
  PetscInt first = 0;
  PetscInt last = 0;
  PetscCall(MatGetOwnershipRange(matrix, &first, &last));
  for (PetscInt row = first; row < last; ++row) {
    const PetscInt i = row % side;
    const PetscInt neighbours[] = {i > 0 ? row - 1 : -1, i + 1 < side ? row + 1 : -1, row - side,
                                   row + side};
    PetscScalar diagonal = decay;
    for (int k = 0; k < 4; ++k) {
      if (neighbours[k] < 0 || neighbours[k] >= order) continue;
      const PetscScalar tie = 1 + (k == 0 ? wind : 0);
      PetscCall(MatSetValue(matrix, row, neighbours[k], -tie, INSERT_VALUES));
      diagonal += tie;
    }
    PetscCall(MatSetValue(matrix, row, row, diagonal, INSERT_VALUES));
  }
  if (has("-zero_pivot") && decay < 1) PetscCall(MatSetValue(matrix, 0, 0, 0, INSERT_VALUES));
  if (has("-new_entry") && decay > 1)
    PetscCall(MatSetValue(matrix, 0, order - 1, 1, INSERT_VALUES));
  PetscCall(MatAssemblyBegin(matrix, MAT_FINAL_ASSEMBLY));
  return MatAssemblyEnd(matrix, MAT_FINAL_ASSEMBLY);
}

static PetscErrorCode solve(KSP solver, Vec b, Vec x) {
  KSPConvergedReason reason = KSP_CONVERGED_ITERATING;
  PetscInt iterations = 0;
  const PetscReal* norms = NULL;
  PetscInt count = 0;
  PetscReal size = 0;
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
  return PetscPrintf(PETSC_COMM_WORLD, "\n");
}

/* What a program may do with its PC between solves. */
static PetscErrorCode use_pc(KSP solver, Vec b, Vec x) {
  PC pc = NULL;
  PetscCall(KSPGetPC(solver, &pc));
  if (has("-more_fill")) PetscCall(PCFactorSetLevels(pc, 3));
  if (has("-drop_pc")) PetscCall(PCSetType(pc, PCNONE));
  if (!has("-apply_pc")) return 0;
  PetscCall(PCApply(pc, b, x));
  return VecCopy(x, b);
}

/* As a program does through the array that it gave to MatCreateSeqAIJWithArrays. */
static PetscErrorCode change_array(Mat matrix) {
  const PetscScalar* values = NULL;
  PetscCall(MatSeqAIJGetArrayRead(matrix, &values));
  *(PetscScalar*)values += 3;
  return MatSeqAIJRestoreArrayRead(matrix, &values);
}

static PetscErrorCode make_singular(Mat matrix) {
  MatNullSpace constant = NULL;
  PetscCall(assemble(matrix, 0, 0));
  if (has("-hide_null_space")) return 0;
  PetscCall(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_TRUE, 0, NULL, &constant));
  PetscCall(MatSetNullSpace(matrix, constant));
  PetscCall(MatSetTransposeNullSpace(matrix, constant));
  return MatNullSpaceDestroy(&constant);
}

static PetscErrorCode make_system(Mat* matrix, Vec* b, Vec* x) {
  PetscCall(MatCreate(PETSC_COMM_WORLD, matrix));
  PetscCall(MatSetSizes(*matrix, PETSC_DECIDE, PETSC_DECIDE, order, order));
  PetscCall(MatSetFromOptions(*matrix));
  PetscCall(MatSetUp(*matrix));
  PetscCall(MatSetOption(*matrix, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
  PetscCall(has("-singular") ? make_singular(*matrix) : assemble(*matrix, 0.5, 0.3));
  PetscCall(MatCreateVecs(*matrix, x, b));
  PetscCall(VecSetValue(*b, 5, 1, INSERT_VALUES));
  PetscCall(VecAssemblyBegin(*b));
  return VecAssemblyEnd(*b);
}

static PetscErrorCode make_solver(Mat matrix, KSP* solver) {
  Mat system = NULL;
  if (has("-matrix_free")) PetscCall(MatCreateNormal(matrix, &system));
  PetscCall(KSPCreate(PETSC_COMM_WORLD, solver));
  if (has("-prefixed")) PetscCall(KSPSetOptionsPrefix(*solver, "heat_"));
  PetscCall(KSPSetOperators(*solver, system ? system : matrix, matrix));
  PetscCall(KSPSetTolerances(*solver, 1e-7, PETSC_DEFAULT, PETSC_DEFAULT, PETSC_DEFAULT));
  PetscCall(KSPSetResidualHistory(*solver, NULL, most_norms, PETSC_TRUE));
  if (has("-flexible")) PetscCall(KSPSetType(*solver, KSPFGMRES));
  PetscCall(KSPSetFromOptions(*solver));
  return MatDestroy(&system);
}

int main(int argc, char** argv) {
  Mat matrix = NULL;
  Vec b = NULL;
  Vec x = NULL;
  KSP solver = NULL;
  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  PetscCall(make_system(&matrix, &b, &x));
  PetscCall(make_solver(matrix, &solver));

  PetscCall(solve(solver, b, x));
  PetscCall(use_pc(solver, b, x));
  if (has("-change_array")) PetscCall(change_array(matrix));
  PetscCall(KSPSetTolerances(solver, 1e-3, PETSC_DEFAULT, PETSC_DEFAULT, PETSC_DEFAULT));
  PetscCall(solve(solver, b, x));
  if (!has("-singular")) PetscCall(assemble(matrix, 2, 0.6));
  /* Without this, PETSc holds a PC's failure against the next solve too. */
  if (has("-zero_pivot")) PetscCall(KSPSetOperators(solver, matrix, matrix));
  PetscCall(solve(solver, b, x));

  PetscCall(KSPDestroy(&solver));
  PetscCall(VecDestroy(&x));
  PetscCall(VecDestroy(&b));
  PetscCall(MatDestroy(&matrix));
  return PetscFinalize();
}
