// Times PETSc's set-up and solve of the application system in the folder of -system, and prints the
// line of application.hpp.

#include <petscksp.h>

static void check(PetscErrorCode status) {
  if (status != 0) MPI_Abort(PETSC_COMM_WORLD, 2);
}

/// Null if there is no such file.
static PetscViewer open_in(const char* folder, const char* name) {
  char path[PETSC_MAX_PATH_LEN];
  PetscBool exists = PETSC_FALSE;
  PetscViewer viewer = NULL;
  check(PetscSNPrintf(path, sizeof(path), "%s/%s", folder, name));
  check(PetscTestFile(path, 'r', &exists));
  if (exists) check(PetscViewerBinaryOpen(PETSC_COMM_SELF, path, FILE_MODE_READ, &viewer));
  return viewer;
}

static Vec next_vector(Mat a, PetscViewer viewer) {
  Vec vector = NULL;
  check(MatCreateVecs(a, &vector, NULL));
  check(VecLoad(vector, viewer));
  return vector;
}

/// Of `count` vectors, which it makes orthonormal. Null without the file.
static MatNullSpace space_in(Mat a, PetscViewer viewer, int count) {
  Vec vectors[6];
  MatNullSpace space = NULL;
  if (viewer == NULL) return NULL;
  for (int j = 0; j < count; ++j) {
    vectors[j] = next_vector(a, viewer);
    for (int k = 0; k < j; ++k) {
      PetscScalar part = 0;
      check(VecDot(vectors[j], vectors[k], &part));
      check(VecAXPY(vectors[j], -part, vectors[k]));
    }
    check(VecNormalize(vectors[j], NULL));
  }
  check(MatNullSpaceCreate(PETSC_COMM_SELF, PETSC_FALSE, count, vectors, &space));
  return space;
}

int main(int argc, char** argv) {
  char folder[PETSC_MAX_PATH_LEN] = "";
  Mat a = NULL;
  Vec x = NULL;
  Vec residual = NULL;
  KSP solver = NULL;
  check(PetscInitialize(&argc, &argv, NULL, NULL));
  check(PetscOptionsGetString(NULL, NULL, "-system", folder, sizeof(folder), NULL));
  PetscViewer system = open_in(folder, "system.bin");
  check(MatCreate(PETSC_COMM_SELF, &a));
  check(MatLoad(a, system));
  Vec b = next_vector(a, system);
  check(MatCreateVecs(a, &x, &residual));
  check(MatSetNullSpace(a, space_in(a, open_in(folder, "null_space.bin"), 1)));
  check(MatSetNearNullSpace(a, space_in(a, open_in(folder, "near_null_space.bin"), 6)));

  Mat to_precondition = a;
  PetscViewer second = open_in(folder, "pmat.bin");
  if (second != NULL) {
    check(MatCreate(PETSC_COMM_SELF, &to_precondition));
    check(MatLoad(to_precondition, second));
  }
  PetscBool is_saddle_point = PETSC_FALSE;
  check(PetscOptionsHasName(NULL, NULL, "-pc_fieldsplit_type", &is_saddle_point));

  const double start = MPI_Wtime();
  check(KSPCreate(PETSC_COMM_SELF, &solver));
  check(KSPSetOperators(solver, a, to_precondition));
  check(KSPSetFromOptions(solver));
  if (is_saddle_point) {  // PETSc's own detection would look at the second matrix
    PC split = NULL;
    IS pressures = NULL;
    IS velocities = NULL;
    PetscInt rows = 0;
    check(MatGetSize(a, &rows, NULL));
    check(MatFindZeroDiagonals(a, &pressures));
    check(ISComplement(pressures, 0, rows, &velocities));
    check(KSPGetPC(solver, &split));
    check(PCFieldSplitSetIS(split, "0", velocities));
    check(PCFieldSplitSetIS(split, "1", pressures));
  }
  check(KSPSolve(solver, b, x));
  const double seconds = MPI_Wtime() - start;

  PetscInt iterations = 0;
  PetscReal left = 0;
  PetscReal size = 0;
  check(KSPGetIterationNumber(solver, &iterations));
  check(MatMult(a, x, residual));
  check(VecAXPY(residual, -1, b));
  check(VecNorm(residual, NORM_2, &left));
  check(VecNorm(b, NORM_2, &size));
  check(PetscPrintf(PETSC_COMM_SELF, "%g %d %g PETSc %d.%d\n", seconds, (int)iterations,
                    left / size, PETSC_VERSION_MAJOR, PETSC_VERSION_MINOR));
  return PetscFinalize();
}
