/* Curl-curl, or with -faces grad-div, plus a lumped mass, on a cube of bricks. The program chooses
 * hypre's ams or ads, before any option is read. */

#include "report.h"

enum { side = 7, vertices = side * side * side }; /* vertices along a side, and in all */

static const int stride[3] = {1, side, side* side};

/* A vertex, an edge, a face or a brick reaches from a vertex along the axes of a mask. */
static PetscInt number[8][vertices];
static PetscInt count[4];

static int dimension_of(int mask) { return (mask & 1) + (mask >> 1 & 1) + (mask >> 2); }

static void number_cells(void) {
  for (int vertex = 0; vertex < vertices; ++vertex) {
    for (int mask = 0; mask < 8; ++mask) {
      int fits = 1;
      for (int axis = 0; axis < 3; ++axis)
        fits = fits && (vertex / stride[axis] % side) + (mask >> axis & 1) < side;
      number[mask][vertex] = fits ? count[dimension_of(mask)]++ : -1;
    }
  }
}

static PetscErrorCode add_sides(Mat derivative, int mask, int vertex) {
  PetscScalar sign = 1;
  for (int axis = 0; axis < 3; ++axis) {
    if ((mask >> axis & 1) == 0) continue;
    const PetscInt* sides = number[mask - (1 << axis)] + vertex;
    PetscCall(MatSetValue(derivative, number[mask][vertex], sides[0], -sign, INSERT_VALUES));
    PetscCall(
        MatSetValue(derivative, number[mask][vertex], sides[stride[axis]], sign, INSERT_VALUES));
    sign = -sign;
  }
  return 0;
}

/* The gradient for 0, the curl for 1, and the divergence for 2. Each rank sets all entries. */
static PetscErrorCode make_derivative(int from, Mat* derivative) {
  PetscCall(MatCreateAIJ(PETSC_COMM_WORLD, PETSC_DECIDE, PETSC_DECIDE, count[from + 1], count[from],
                         6, NULL, 6, NULL, derivative));
  for (int cell = 0; cell < 8 * vertices; ++cell) {
    if (dimension_of(cell % 8) == from + 1 && number[cell % 8][cell / 8] >= 0)
      PetscCall(add_sides(*derivative, cell % 8, cell / 8));
  }
  PetscCall(MatAssemblyBegin(*derivative, MAT_FINAL_ASSEMBLY));
  return MatAssemblyEnd(*derivative, MAT_FINAL_ASSEMBLY);
}

static PetscErrorCode give_coordinates(PC pc, Mat gradient) {
  static PetscReal points[3 * vertices];
  PetscInt first = 0;
  PetscInt last = 0;
  for (int k = 0; k < 3 * vertices; ++k) points[k] = (k / 3 / stride[k % 3]) % side;
  PetscCall(MatGetOwnershipRangeColumn(gradient, &first, &last));
  return PCSetCoordinates(pc, 3, last - first, points + (3L * first));
}

static PetscErrorCode make_solver(Mat matrix, const Mat* derivatives, KSP* solver) {
  PC pc = NULL;
  PetscCall(KSPCreate(PETSC_COMM_WORLD, solver));
  PetscCall(KSPSetOperators(*solver, matrix, matrix));
  PetscCall(KSPSetType(*solver, KSPCG));
  PetscCall(KSPGetPC(*solver, &pc));
  PetscCall(PCSetType(pc, PCHYPRE));
  PetscCall(PCHYPRESetType(pc, has("-faces") ? "ads" : "ams"));
  if (has("-options_first")) PetscCall(KSPSetFromOptions(*solver));
  PetscCall(PCHYPRESetDiscreteGradient(pc, derivatives[0]));
  if (has("-faces")) PetscCall(PCHYPRESetDiscreteCurl(pc, derivatives[1]));
  PetscCall(give_coordinates(pc, derivatives[0]));
  return KSPSetFromOptions(*solver);
}

int main(int argc, char** argv) {
  Mat derivatives[3] = {NULL};
  Mat matrix = NULL;
  Vec b = NULL;
  Vec x = NULL;
  KSP solver = NULL;
  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  number_cells();
  for (int from = 0; from < 3; ++from) PetscCall(make_derivative(from, &derivatives[from]));
  Mat last = derivatives[has("-faces") ? 2 : 1];
  PetscCall(MatTransposeMatMult(last, last, MAT_INITIAL_MATRIX, PETSC_DEFAULT, &matrix));
  PetscCall(MatCreateVecs(matrix, &x, &b));
  PetscCall(VecSetRandom(b, NULL));
  PetscCall(make_solver(matrix, derivatives, &solver));
  for (int step = 0; step < 3; ++step) {
    PetscCall(MatShift(matrix, 0.01));
    PetscCall(solve(solver, b, x));
  }

  PetscCall(KSPDestroy(&solver));
  PetscCall(VecDestroy(&x));
  PetscCall(VecDestroy(&b));
  PetscCall(MatDestroy(&matrix));
  for (int from = 0; from < 3; ++from) PetscCall(MatDestroy(&derivatives[from]));
  return PetscFinalize();
}
