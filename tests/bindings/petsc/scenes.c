/* A PETSc program that solves three times, and prints what PETSc tells it of each solve. */

#include <string.h>

#include "report.h"

static PetscInt points_a_side(void) {
  if (has("-medium")) return 120;
  return has("-large") ? 700 : 12;
}

/* With complex scalars, a magnetic field turns the ties along x. Calm air leaves A Hermitian. */
static PetscScalar phase(int neighbour) {
#ifdef PETSC_USE_COMPLEX
  if (neighbour < 2 && !has("-singular") && !has("-real"))
    return PetscExpScalar((neighbour == 0 ? 0.4 : -0.4) * PETSC_i);
#endif
  return neighbour >= 0;
}

/* Diffusion in an insulated square, which is singular until `decay` is added to the diagonal. */
static PetscErrorCode assemble(Mat matrix, PetscReal decay, PetscReal wind) {
  const PetscInt side = points_a_side();
  const PetscInt order = side * side;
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
      const PetscScalar tie = 1 + (k == 0 && !has("-symmetric") ? wind : 0);
      PetscCall(MatSetValue(matrix, row, neighbours[k], -tie * phase(k), INSERT_VALUES));
      diagonal += tie;
    }
    PetscCall(MatSetValue(matrix, row, row, diagonal, INSERT_VALUES));
  }
  if (has("-penalty") && first == 0) PetscCall(MatSetValue(matrix, 0, 0, 1e30, INSERT_VALUES));
  if (has("-zero_pivot") && decay < 1) PetscCall(MatSetValue(matrix, 0, 0, 0, INSERT_VALUES));
  if (has("-new_entry") && decay > 1)
    PetscCall(MatSetValue(matrix, 0, order - 1, 1, INSERT_VALUES));
  PetscCall(MatAssemblyBegin(matrix, MAT_FINAL_ASSEMBLY));
  return MatAssemblyEnd(matrix, MAT_FINAL_ASSEMBLY);
}

static PetscErrorCode show_factor(PC pc) {
  Mat factor = NULL;
  MatInfo info;
  PetscCall(PCFactorGetMatrix(pc, &factor));
  PetscCall(MatGetInfo(factor, MAT_LOCAL, &info));
  return PetscPrintf(PETSC_COMM_WORLD, "factor: %g\n", info.nz_used);
}

static PetscErrorCode show_spectrum(KSP solver) {
  enum { room = 144 };
  PetscReal largest = 0;
  PetscReal smallest = 0;
  PetscReal real_parts[room];
  PetscReal imaginary_parts[room];
  PetscInt count = 0;
  PetscCall(KSPComputeExtremeSingularValues(solver, &largest, &smallest));
  PetscCall(KSPComputeEigenvalues(solver, room, real_parts, imaginary_parts, &count));
  return PetscPrintf(PETSC_COMM_WORLD, "spectrum: %g %g %d %g\n", (double)largest, (double)smallest,
                     (int)count, (double)real_parts[0]);
}

/* What a program may do with its PC between solves. */
static PetscErrorCode use_pc(KSP solver, Vec b, Vec x) {
  PC pc = NULL;
  PetscCall(KSPGetPC(solver, &pc));
  if (has("-more_fill")) PetscCall(PCFactorSetLevels(pc, 3));
  if (has("-later_options")) PetscCall(PetscOptionsSetValue(NULL, "-krait_pc_type", "none"));
  if (has("-get_factor")) PetscCall(show_factor(pc));
  if (has("-spectrum")) PetscCall(show_spectrum(solver));
  if (has("-drop_pc")) PetscCall(PCSetType(pc, PCNONE));
  if (!has("-apply_pc")) return 0;
  PetscCall(has("-left_half") ? PCApplySymmetricLeft(pc, b, x) : PCApply(pc, b, x));
  return VecCopy(x, b);
}

/* Of the first row. Beside a penalty, the change is lost in any sum over that row. */
static PetscInt entry_to_change(void) { return has("-penalty") ? 1 : 0; }
static PetscReal size_of_change(void) { return has("-penalty") ? 1e12 : 3; }

/* As a program does through the array that it gave to MatCreateSeqAIJWithArrays, or the like. */
static PetscErrorCode change_array(Mat matrix) {
  MatType type = NULL;
  PetscScalar* values = NULL;
  const PetscInt place = entry_to_change();
  PetscCall(MatGetType(matrix, &type));
  if (strcmp(type, MATMPIAIJ) == 0) {
    PetscInt first = 0;
    PetscCall(MatGetOwnershipRange(matrix, &first, NULL));
    if (first > 0) return 0;
    PetscCall(MatMPIAIJGetSeqAIJ(matrix, &matrix, NULL, NULL));
  }
  if (strcmp(type, MATSEQDENSE) == 0) {
    const PetscScalar* lent = NULL;
    PetscCall(MatDenseGetArrayRead(matrix, &lent));
    ((PetscScalar*)lent)[place * points_a_side() * points_a_side()] += size_of_change();
    return MatDenseRestoreArrayRead(matrix, &lent);
  }
  if (strcmp(type, MATSEQBAIJ) == 0) {
    PetscCall(MatSeqBAIJGetArray(matrix, &values));
  } else if (strcmp(type, MATSEQSBAIJ) == 0) {
    PetscCall(MatSeqSBAIJGetArray(matrix, &values));
  } else {
    const PetscScalar* lent = NULL;
    PetscCall(MatSeqAIJGetArrayRead(matrix, &lent));
    values = (PetscScalar*)lent;
    PetscCall(MatSeqAIJRestoreArrayRead(matrix, &lent));
  }
  values[place] += size_of_change();
  return 0;
}

/* The same through the array on the GPU. */
static PetscErrorCode change_device_array(Mat matrix) {
#ifdef PETSC_HAVE_CUDA
  PetscScalar* values = NULL;
  Vec first = NULL;
  PetscCall(MatSeqAIJGetCSRAndMemType(matrix, NULL, NULL, &values, NULL));
  PetscCall(VecCreateSeqCUDAWithArray(PETSC_COMM_SELF, 1, 1, values + entry_to_change(), &first));
  PetscCall(VecShift(first, size_of_change()));
  return VecDestroy(&first);
#else
  return change_array(matrix);
#endif
}

/* On a GPU, b changes long after this has returned, since other work is queued before that. */
static PetscErrorCode change_late(Vec b, Vec* ballast) {
  VecType type = NULL;
  PetscCall(VecGetType(b, &type));
  PetscCall(VecCreate(PETSC_COMM_WORLD, ballast));
  PetscCall(VecSetSizes(*ballast, 1 << 26, PETSC_DECIDE));
  PetscCall(VecSetType(*ballast, type));
  PetscCall(VecSet(*ballast, 1));
  PetscCall(VecShift(b, 1)); /* its kernel is then loaded */
  for (int k = 0; k < 300 && strstr(type, "cuda"); ++k) PetscCall(VecShift(*ballast, 1));
  return VecShift(b, 1);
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
  const PetscInt order = points_a_side() * points_a_side();
  PetscCall(MatCreate(PETSC_COMM_WORLD, matrix));
  PetscCall(MatSetSizes(*matrix, PETSC_DECIDE, PETSC_DECIDE, order, order));
  PetscCall(MatSetFromOptions(*matrix));
  PetscCall(MatSetUp(*matrix));
  PetscCall(MatSetOption(*matrix, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
  if (has("-real")) PetscCall(MatSetOption(*matrix, MAT_SYMMETRIC, PETSC_TRUE));
  if (has("-hermitian")) {
    PetscCall(MatSetOption(*matrix, MAT_HERMITIAN, PETSC_TRUE));
    PetscCall(MatSetOption(*matrix, MAT_SYMMETRY_ETERNAL, PETSC_TRUE));
  }
  PetscCall(has("-singular") ? make_singular(*matrix) : assemble(*matrix, 0.5, 0.3));
  PetscCall(MatCreateVecs(*matrix, x, b));
  PetscCall(VecSetValue(*b, 5, 1, INSERT_VALUES));
  PetscCall(VecAssemblyBegin(*b));
  return VecAssemblyEnd(*b);
}

static PetscErrorCode multiply(Mat shell, Vec x, Vec y) {
  Mat matrix = NULL;
  PetscCall(MatShellGetContext(shell, (void*)&matrix));
  return MatMult(matrix, x, y);
}

static PetscErrorCode make_shell(Mat matrix, Mat* shell) {
  PetscInt rows = 0;
  VecType type = NULL;
  PetscCall(MatGetLocalSize(matrix, &rows, NULL));
  PetscCall(MatCreateShell(PETSC_COMM_WORLD, rows, rows, PETSC_DETERMINE, PETSC_DETERMINE, matrix,
                           shell));
  PetscCall(MatGetVecType(matrix, &type));
  PetscCall(MatShellSetVecType(*shell, type));
#if PETSC_VERSION_GE(3, 24, 0)
  return MatShellSetOperation(*shell, MATOP_MULT, (PetscErrorCodeFn*)multiply);
#else
  return MatShellSetOperation(*shell, MATOP_MULT, (void (*)(void))multiply);
#endif
}

/* Ends the solve when x has grown long enough, as a trust region does. */
static PetscErrorCode test_length(KSP solver, PetscInt iteration, PetscReal norm,
                                  KSPConvergedReason* reason, void* limit) {
  Vec x = NULL;
  PetscReal length = 0;
  PetscCall(KSPBuildSolution(solver, NULL, &x));
  PetscCall(VecNorm(x, NORM_2, &length));
  *reason = norm < 1e-9 ? KSP_CONVERGED_ATOL : KSP_CONVERGED_ITERATING;
  if (length > *(const PetscReal*)limit) *reason = KSP_CONVERGED_STEP_LENGTH;
  if (iteration == 2 && has("-give_up")) *reason = KSP_DIVERGED_NULL;
  return 0;
}

/* Settings that are in no options database. */
static PetscErrorCode set_pc_in_code(KSP solver) {
  const PetscReal threshold = 0.3;
  PC pc = NULL;
  PetscCall(KSPGetPC(solver, &pc));
  PetscCall(PCSORSetOmega(pc, 1.3));
  PetscCall(PCSORSetSymmetric(pc, SOR_LOCAL_BACKWARD_SWEEP));
  PetscCall(PCJacobiSetType(pc, PC_JACOBI_ROWMAX));
  PetscCall(PCFactorSetLevels(pc, 2));
  PetscCall(PCFactorSetMatOrderingType(pc, has("-rare_ordering") ? "qmd" : "natural"));
  PetscCall(PCASMSetOverlap(pc, 2));
  PetscCall(PCGAMGSetThreshold(pc, (PetscReal*)&threshold, 1));
  PetscCall(PCGAMGSetCoarseEqLim(pc, 10));
  PetscCall(PCGAMGSetNSmooths(pc, 0));
  PetscCall(PCGAMGSetAggressiveLevels(pc, 0));
  return PCGAMGSetRepartition(pc, PETSC_TRUE);
}

#if PETSC_VERSION_LT(3, 26, 0)
static PetscErrorCode orthogonalize(KSP solver, PetscInt step) {
  return KSPGMRESModifiedGramSchmidtOrthogonalization(solver, step);
}
#else
static PetscErrorCode orthogonalize(KSP solver, Vec* basis, PetscInt count, Vec x, PetscScalar* h) {
  return KSPOrthogonalizationModifiedGramSchmidt(solver, basis, count, x, h);
}
#define KSPGMRESSetOrthogonalization KSPOrthogonalizationSet
#endif

/* The setters of other methods than the KSP's do nothing. */
static PetscErrorCode tune_method(KSP solver) {
  PetscCall(KSPGMRESSetRestart(solver, 4));
  PetscCall(KSPLGMRESSetAugDim(solver, 1));
  PetscCall(KSPGCRSetRestart(solver, 3));
  PetscCall(KSPRichardsonSetScale(solver, 0.8));
  if (has("-rare_settings")) PetscCall(KSPGMRESSetHapTol(solver, 1e-20));
  if (has("-orthogonalize")) PetscCall(KSPGMRESSetOrthogonalization(solver, orthogonalize));
  if (has("-standard_error")) PetscCall(KSPLSQRSetComputeStandardErrorVec(solver, PETSC_TRUE));
  if (has("-set_ell")) PetscCall(KSPBCGSLSetEll(solver, 4));
  if (!has("-get_restart")) return 0;
  PetscInt restart = 0;
  PetscCall(has("-of_gcr") ? KSPGCRGetRestart(solver, &restart)
                           : KSPGMRESGetRestart(solver, &restart));
  return PetscPrintf(PETSC_COMM_WORLD, "restart: %d\n", (int)restart);
}

static PetscErrorCode modify_pc(KSP solver) {
#if PETSC_VERSION_GE(3, 25, 0)
  return KSPFlexibleSetModifyPC(solver, KSPFlexibleModifyPCNoChange, NULL, NULL);
#else
  return KSPFGMRESSetModifyPC(solver, KSPFGMRESModifyPCNoChange, NULL, NULL);
#endif
}

/* These exist only after set-up. */
static PetscErrorCode tune_levels(KSP solver) {
  PC pc = NULL;
  KSP coarse = NULL;
  KSP smoother = NULL;
  PetscInt levels = 0;
  PetscCall(KSPGetPC(solver, &pc));
  PetscCall(has("-build_pc") ? PCSetUp(pc) : KSPSetUp(solver));
  PetscCall(PCMGSetCycleType(pc, PC_MG_CYCLE_W));
  PetscCall(PCMGMultiplicativeSetCycles(pc, 2));
  PetscCall(PCMGGetLevels(pc, &levels));
  PetscCall(PCMGGetCoarseSolve(pc, &coarse));
  PetscCall(PCMGGetSmoother(pc, levels - 1, &smoother));
  if (has("-tune_coarse")) PetscCall(KSPSetType(coarse, KSPGMRES));
  if (has("-tune_smoother")) PetscCall(KSPChebyshevSetEigenvalues(smoother, 2.2, 0.2));
  return 0;
}

static PetscErrorCode set_rare_settings(KSP solver) {
  PC pc = NULL;
  PetscCall(KSPGetPC(solver, &pc));
  PetscCall(PCFactorReorderForNonzeroDiagonal(pc, 1e-10));
  return PCGAMGSetEigenvalues(pc, 2.2, 0.2);
}

static PetscErrorCode tune_mumps(KSP solver) {
  PC pc = NULL;
  Mat factor = NULL;
  PetscCall(KSPGetPC(solver, &pc));
  PetscCall(PCFactorSetMatSolverType(pc, MATSOLVERMUMPS));
  PetscCall(PCFactorSetUpMatSolverType(pc));
  PetscCall(PCFactorGetMatrix(pc, &factor));
#ifdef PETSC_HAVE_MUMPS
  PetscCall(MatMumpsSetIcntl(factor, 24, 1));
#endif
  return 0;
}

static PetscErrorCode make_solver(Mat matrix, KSP* solver) {
  static PetscReal longest = 0.5;
  char method[32] = "";
  Mat system = NULL;
  if (has("-normal")) PetscCall(MatCreateNormal(matrix, &system));
  if (has("-shell")) PetscCall(make_shell(matrix, &system));
  PetscCall(KSPCreate(PETSC_COMM_WORLD, solver));
  if (has("-prefixed")) PetscCall(KSPSetOptionsPrefix(*solver, "heat_"));
  PetscCall(
      KSPSetOperators(*solver, system ? system : matrix, has("-no_entries") ? system : matrix));
  PetscCall(KSPSetTolerances(*solver, 1e-7, PETSC_DEFAULT, PETSC_DEFAULT, PETSC_DEFAULT));
  PetscCall(PetscOptionsGetString(NULL, NULL, "-method", method, sizeof(method), NULL));
  if (method[0]) PetscCall(KSPSetType(*solver, method));
  if (has("-tune_early")) PetscCall(tune_method(*solver));
  if (has("-modify_pc_early")) PetscCall(modify_pc(*solver));
  PetscCall(KSPSetComputeSingularValues(*solver, has("-spectrum")));
  PetscCall(KSPSetFromOptions(*solver));
  if (has("-tune_late")) PetscCall(tune_method(*solver));
  if (has("-modify_pc_late")) PetscCall(modify_pc(*solver));
  if (has("-rare_settings")) PetscCall(set_rare_settings(*solver));
  if (has("-tune_levels")) PetscCall(tune_levels(*solver));
  if (has("-in_code")) PetscCall(set_pc_in_code(*solver));
  if (has("-tune_mumps")) PetscCall(tune_mumps(*solver));
  if (has("-own_test")) PetscCall(KSPSetConvergenceTest(*solver, test_length, &longest, NULL));
  return MatDestroy(&system);
}

/* A program may also give its solver a new matrix for each solve. */
static PetscErrorCode replace_matrix(KSP solver, Mat* matrix) {
  Mat old = *matrix;
  PetscCall(MatDuplicate(old, MAT_COPY_VALUES, matrix));
  PetscCall(MatDestroy(&old));
  return KSPSetOperators(solver, *matrix, *matrix);
}

static PetscErrorCode renew_solver(Mat matrix, KSP* solver) {
  PetscCall(KSPDestroy(solver));
  PetscCall(make_solver(matrix, solver));
  return KSPSetTolerances(*solver, 1e-3, PETSC_DEFAULT, PETSC_DEFAULT, PETSC_DEFAULT);
}

int main(int argc, char** argv) {
  Mat matrix = NULL;
  Vec b = NULL;
  Vec x = NULL;
  Vec ballast = NULL;
  KSP solver = NULL;
  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  PetscCall(make_system(&matrix, &b, &x));
  PetscCall(make_solver(matrix, &solver));

  PetscCall(solve(solver, b, x));
  PetscCall(use_pc(solver, b, x));
  if (has("-change_array")) PetscCall(change_array(matrix));
  if (has("-change_device_array")) PetscCall(change_device_array(matrix));
  if (has("-change_late")) PetscCall(change_late(b, &ballast));
  PetscCall(KSPSetTolerances(solver, 1e-3, PETSC_DEFAULT, PETSC_DEFAULT, PETSC_DEFAULT));
  PetscCall(solve(solver, b, x));
  if (!has("-singular")) PetscCall(assemble(matrix, 2, 0.6));
  if (has("-end_reuse")) PetscCall(KSPSetReusePreconditioner(solver, PETSC_FALSE));
  if (has("-new_matrix")) PetscCall(replace_matrix(solver, &matrix));
  if (has("-new_solver")) PetscCall(renew_solver(matrix, &solver));
  /* Without this, PETSc holds a PC's failure against the next solve too. */
  if (has("-zero_pivot")) PetscCall(KSPSetOperators(solver, matrix, matrix));
  PetscCall(solve(solver, b, x));

  PetscCall(KSPDestroy(&solver));
  PetscCall(VecDestroy(&ballast));
  PetscCall(VecDestroy(&x));
  PetscCall(VecDestroy(&b));
  PetscCall(MatDestroy(&matrix));
  return PetscFinalize();
}
