// The table `interfaces` through PETSc, whose options may select the plug-in: see problem.h.

#include <petscksp.h>
#include <stdlib.h>

#include "problem.h"

static void check(PetscErrorCode status) {
  if (status != 0) MPI_Abort(PETSC_COMM_WORLD, 2);
}

static void solve(KSP solver, const Problem* p) {
  if (p->sides == 1) {
    Vec b = NULL;
    Vec x = NULL;
    check(VecCreateSeqWithArray(PETSC_COMM_SELF, 1, p->rows, p->b, &b));
    check(VecCreateSeqWithArray(PETSC_COMM_SELF, 1, p->columns, p->x, &x));
    check(KSPSolve(solver, b, x));
    check(VecDestroy(&b));
    check(VecDestroy(&x));
  } else {
    Mat b = NULL;
    Mat x = NULL;
    check(MatCreateSeqDense(PETSC_COMM_SELF, p->rows, p->sides, p->b, &b));
    check(MatCreateSeqDense(PETSC_COMM_SELF, p->columns, p->sides, p->x, &x));
    check(KSPMatSolve(solver, b, x));
    check(MatDestroy(&b));
    check(MatDestroy(&x));
  }
}

int main(int argc, char** argv) {
  const Problem p = open_problem(argc, argv);
  Mat matrix = NULL;
  KSP solver = NULL;
  setenv("PETSC_OPTIONS", p.options, 1);
  check(PetscInitializeNoArguments());
  check(KSPCreate(PETSC_COMM_SELF, &solver));  // these two load PETSc's solvers, and open a context
  check(KSPSetFromOptions(solver));

  for (int call = 0; call < 2; ++call) {
    check(KSPDestroy(&solver));
    check(MatDestroy(&matrix));
    const double start = seconds_now();
    check(MatCreateSeqAIJWithArrays(PETSC_COMM_SELF, p.rows, p.columns, p.offsets, p.indices,
                                    p.values, &matrix));
    check(KSPCreate(PETSC_COMM_SELF, &solver));
    check(KSPSetOperators(solver, matrix, matrix));
    check(KSPSetFromOptions(solver));
    solve(solver, &p);
    record(&p, start);
  }
  for (size_t set = 1; set < (size_t)p.value_sets; ++set) {
    const double start = seconds_now();
    PetscScalar* values = NULL;
    check(MatSeqAIJGetArrayWrite(matrix, &values));
    check(PetscArraycpy(values, p.values + (set * p.entries), p.entries));
    check(MatSeqAIJRestoreArrayWrite(matrix, &values));
    solve(solver, &p);
    record(&p, start);
  }
  check(KSPDestroy(&solver));
  check(MatDestroy(&matrix));
  return PetscFinalize();
}
