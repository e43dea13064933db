/* A PETSc program with two fields, which solves three times: a strip of springs that is held at one
   end, and a pressure at each node that resists a change of area. */

#include "report.h"

enum { width = 40, height = 6, nodes = width * height };

typedef struct {
  PetscInt first, last; /* this rank's nodes */
  Mat springs, divergence, gradient, compliance, mass;
  Mat whole;
  IS fields[2];
} Strip;

static PetscErrorCode assemble(Mat matrix) {
  PetscCall(MatAssemblyBegin(matrix, MAT_FINAL_ASSEMBLY));
  return MatAssemblyEnd(matrix, MAT_FINAL_ASSEMBLY);
}

/* With that many rows and columns for each node. */
static PetscErrorCode make_block(const Strip* strip, PetscInt rows, PetscInt columns, Mat* block) {
  const PetscInt own = strip->last - strip->first;
  PetscCall(MatCreate(PETSC_COMM_WORLD, block));
  PetscCall(MatSetSizes(*block, rows * own, columns * own, rows * nodes, columns * nodes));
  PetscCall(MatSetBlockSizes(*block, rows, columns));
  PetscCall(MatSetFromOptions(*block));
  PetscCall(MatSetUp(*block));
  return MatSetOption(*block, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE);
}

/* The spring to the node that is (dx, dy) away, and its share of the area. */
static PetscErrorCode add_spring(const Strip* strip, PetscInt node, PetscInt dx, PetscInt dy) {
  const PetscInt i = (node / height) + dx;
  const PetscInt j = (node % height) + dy;
  const PetscInt other = (i * height) + j;
  const PetscScalar own[] = {dx * dx, dx * dy, dx * dy, dy * dy};
  const PetscScalar tie[] = {-own[0], -own[1], -own[2], -own[3]};
  const PetscScalar flux[] = {0.02 * dx, 0.02 * dy};
  if (i >= width || j < 0 || j >= height) return 0;
  PetscCall(MatSetValuesBlocked(strip->springs, 1, &node, 1, &node, own, ADD_VALUES));
  if (i < 0) return 0; /* the wall */
  PetscCall(MatSetValuesBlocked(strip->springs, 1, &node, 1, &other, tie, ADD_VALUES));
  return MatSetValuesBlocked(strip->divergence, 1, &node, 1, &other, flux, ADD_VALUES);
}

static PetscErrorCode make_blocks(Strip* strip) {
  PetscCall(make_block(strip, 2, 2, &strip->springs));
  PetscCall(make_block(strip, 1, 2, &strip->divergence));
  PetscCall(make_block(strip, 1, 1, &strip->compliance));
  PetscCall(make_block(strip, 1, 1, &strip->mass));
  for (PetscInt node = strip->first; node < strip->last; ++node) {
    for (PetscInt k = 0; k < 9; ++k) PetscCall(add_spring(strip, node, (k % 3) - 1, (k / 3) - 1));
    PetscCall(MatSetValue(strip->compliance, node, node, has("-rigid") ? 0 : -0.05, ADD_VALUES));
    PetscCall(MatSetValue(strip->mass, node, node, -0.1 - (0.02 * (node % 3)), ADD_VALUES));
  }
  PetscCall(assemble(strip->springs));
  PetscCall(assemble(strip->divergence));
  PetscCall(assemble(strip->compliance));
  PetscCall(assemble(strip->mass));
  return has("-lazy_transpose")
             ? MatCreateTranspose(strip->divergence, &strip->gradient)
             : MatTranspose(strip->divergence, MAT_INITIAL_MATRIX, &strip->gradient);
}

/* Either field after field on each rank, or node after node. */
static PetscErrorCode make_fields(Strip* strip) {
  const PetscInt own = strip->last - strip->first;
  const PetscInt start = 3 * strip->first;
  PetscInt rows[3 * nodes];
  for (PetscInt k = 0; k < 3 * own; ++k) {
    const PetscInt interleaved = k < 2 * own ? k + (k / 2) : (3 * (k - (2 * own))) + 2;
    rows[k] = start + (has("-interleave") ? interleaved : k);
  }
  PetscCall(ISCreateGeneral(PETSC_COMM_WORLD, 2 * own, rows, PETSC_COPY_VALUES, &strip->fields[0]));
  return ISCreateGeneral(PETSC_COMM_WORLD, own, rows + (2 * own), PETSC_COPY_VALUES,
                         &strip->fields[1]);
}

static PetscErrorCode make_whole(Strip* strip) {
  Mat blocks[] = {strip->springs, strip->gradient, strip->divergence, strip->compliance};
  VecType type = NULL;
  if (has("-springs_alone")) {
    strip->whole = strip->springs;
    return PetscObjectReference((PetscObject)strip->whole);
  }
  PetscCall(
      MatCreateNest(PETSC_COMM_WORLD, 2, strip->fields, 2, strip->fields, blocks, &strip->whole));
  if (has("-nest")) return 0;
  PetscCall(MatConvert(strip->whole, MATAIJ, MAT_INPLACE_MATRIX, &strip->whole));
  PetscCall(MatGetType(strip->springs, &type));
  return MatConvert(strip->whole, type, MAT_INPLACE_MATRIX, &strip->whole);
}

static void find_coordinates(const Strip* strip, PetscReal* coordinates) {
  for (PetscInt node = strip->first; node < strip->last; ++node) {
    const PetscInt column = node / height;
    *coordinates++ = (PetscReal)column;
    *coordinates++ = (PetscReal)(node % height);
  }
}

static PetscErrorCode give_coordinates(const Strip* strip, PC pc) {
  PetscReal coordinates[2 * nodes];
  find_coordinates(strip, coordinates);
  return PCSetCoordinates(pc, 2, strip->last - strip->first, coordinates);
}

static PetscErrorCode attach_modes(const Strip* strip) {
  PetscReal coordinates[2 * nodes];
  Vec positions = NULL;
  PetscScalar* entries = NULL;
  MatNullSpace modes = NULL;
  find_coordinates(strip, coordinates);
  PetscCall(MatCreateVecs(strip->springs, &positions, NULL));
  PetscCall(VecGetArray(positions, &entries));
  for (PetscInt k = 0; k < 2 * (strip->last - strip->first); ++k) entries[k] = coordinates[k];
  PetscCall(VecRestoreArray(positions, &entries));
  PetscCall(MatNullSpaceCreateRigidBody(positions, &modes));
  PetscCall(MatSetNearNullSpace(strip->springs, modes));
  PetscCall(MatNullSpaceDestroy(&modes));
  return VecDestroy(&positions);
}

/* As a program does that reads no options for its splits. */
static PetscErrorCode set_splits_in_code(const Strip* strip, KSP solver, PC pc) {
  KSP* splits = NULL;
  PC inner = NULL;
  PetscCall(PCFieldSplitSetType(pc, PC_COMPOSITE_SCHUR));
  PetscCall(PCFieldSplitSetSchurFactType(pc, PC_FIELDSPLIT_SCHUR_FACT_LOWER));
  PetscCall(PCFieldSplitSetSchurPre(pc, PC_FIELDSPLIT_SCHUR_PRE_USER, strip->mass));
  PetscCall(KSPSetUp(solver));
  PetscCall(PCFieldSplitGetSubKSP(pc, NULL, &splits));
  PetscCall(KSPSetType(splits[0], KSPPREONLY));
  PetscCall(KSPGetPC(splits[0], &inner));
  PetscCall(PCSetType(inner, PCCHOLESKY));
  PetscCall(KSPSetType(splits[1], KSPRICHARDSON));
  PetscCall(KSPRichardsonSetScale(splits[1], 0.3));
  PetscCall(KSPSetTolerances(splits[1], 1e-12, PETSC_DEFAULT, PETSC_DEFAULT, 1));
  PetscCall(KSPGetPC(splits[1], &inner));
  PetscCall(PCSetType(inner, PCJACOBI));
  return PetscFree(splits);
}

static PetscErrorCode make_solver(const Strip* strip, KSP* solver) {
  PC pc = NULL;
  PetscCall(KSPCreate(PETSC_COMM_WORLD, solver));
  PetscCall(KSPSetOperators(*solver, strip->whole, strip->whole));
  PetscCall(KSPSetType(*solver, KSPFGMRES));
  PetscCall(KSPSetTolerances(*solver, 1e-7, PETSC_DEFAULT, PETSC_DEFAULT, 500));
  /* Or rounding errors would set two solvers' histories apart. */
  PetscCall(PetscOptionsSetValue(NULL, "-ksp_gmres_cgs_refinement_type", "refine_always"));
  PetscCall(KSPGetPC(*solver, &pc));
  if (has("-early_coordinates")) {
    PetscCall(PCSetType(pc, PCGAMG));
    PetscCall(give_coordinates(strip, pc));
  }
  PetscCall(KSPSetFromOptions(*solver));
  if (has("-coordinates")) PetscCall(give_coordinates(strip, pc));
  if (has("-name_fields")) {
    PetscCall(PCFieldSplitSetIS(pc, "u", strip->fields[0]));
    PetscCall(PCFieldSplitSetIS(pc, "p", strip->fields[1]));
  }
  if (has("-set_scale")) PetscCall(PCFieldSplitSetSchurScale(pc, 3));
  return has("-in_code") ? set_splits_in_code(strip, *solver, pc) : 0;
}

static PetscErrorCode destroy(Strip* strip) {
  Mat* all[] = {&strip->springs,    &strip->divergence, &strip->gradient,
                &strip->compliance, &strip->mass,       &strip->whole};
  for (int k = 0; k < 6; ++k) PetscCall(MatDestroy(all[k]));
  PetscCall(ISDestroy(&strip->fields[0]));
  return ISDestroy(&strip->fields[1]);
}

/* With the solver of the first split, against a block that is extracted afresh. */
static PetscErrorCode solve_first_split(KSP solver, Mat whole) {
  PC pc = NULL;
  KSP* splits = NULL;
  IS rows = NULL;
  Mat block = NULL;
  Vec x = NULL;
  Vec b = NULL;
  Vec product = NULL;
  PetscReal left = 0;
  PetscCall(KSPGetPC(solver, &pc));
  PetscCall(PCFieldSplitGetSubKSP(pc, NULL, &splits));
  PetscCall(PCFieldSplitGetISByIndex(pc, 0, &rows));
  PetscCall(MatCreateSubMatrix(whole, rows, rows, MAT_INITIAL_MATRIX, &block));
  PetscCall(MatCreateVecs(block, &x, &b));
  PetscCall(VecDuplicate(b, &product));
  PetscCall(VecSet(b, 1));
  PetscCall(KSPSolve(splits[0], b, x));
  PetscCall(MatMult(block, x, product));
  PetscCall(VecAXPY(product, -1, b));
  PetscCall(VecNorm(product, NORM_INFINITY, &left));
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "split: %.3e\n", (double)left));
  PetscCall(VecDestroy(&product));
  PetscCall(VecDestroy(&b));
  PetscCall(VecDestroy(&x));
  PetscCall(MatDestroy(&block));
  return PetscFree(splits);
}

int main(int argc, char** argv) {
  Strip strip = {0};
  PetscMPIInt rank = 0;
  PetscMPIInt ranks = 0;
  Vec b = NULL;
  Vec x = NULL;
  KSP solver = NULL;
  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  MPI_Comm_rank(PETSC_COMM_WORLD, &rank);
  MPI_Comm_size(PETSC_COMM_WORLD, &ranks);
  strip.first = nodes * rank / ranks;
  strip.last = nodes * (rank + 1) / ranks;
  PetscCall(make_blocks(&strip));
  if (has("-modes")) PetscCall(attach_modes(&strip));
  PetscCall(make_fields(&strip));
  PetscCall(make_whole(&strip));
  PetscCall(MatCreateVecs(strip.whole, &x, &b));
  PetscCall(VecSet(b, 1));
  PetscCall(make_solver(&strip, &solver));

  PetscCall(solve(solver, b, x));
  PetscCall(VecScale(b, -2));
  PetscCall(solve(solver, b, x));
  if (has("-in_code")) PetscCall(MatScale(strip.mass, 3));
  PetscCall(MatScale(has("-nest") ? strip.springs : strip.whole, 2));
  PetscCall(assemble(strip.whole));
  PetscCall(solve(solver, b, x));
  if (has("-solve_split")) PetscCall(solve_first_split(solver, strip.whole));

  PetscCall(KSPDestroy(&solver));
  PetscCall(VecDestroy(&x));
  PetscCall(VecDestroy(&b));
  PetscCall(destroy(&strip));
  return PetscFinalize();
}
