// Public application matrices, from the Harwell-Boeing, SPARSKIT, NEP, Hamm and SuiteSparse
// collections. They are not part of Krait: KRAIT_TEST_DATA names the folder that has them.

#include <cstdlib>
#include <filesystem>
#include <string>

#include "support/backend.hpp"

namespace krait::test {
namespace {

KRAIT_ON_EACH_BACKEND(RealMatrices);

/// What PETSc 3.25 takes on one rank to reach -ksp_rtol 1e-8, from x = 0 with b = A (1, ..., 1).
struct PetscRun {
  const char* matrix;
  const char* options;
  int iterations;
  double true_residual;
};

std::vector<PetscRun> petscs_runs() {
  return {
      {"1138_bus.mtx", "-ksp_type cg -pc_type none", 2162, 9.1e-09},
      {"1138_bus.mtx", "-ksp_type cg -pc_type jacobi", 966, 5.2e-10},
      {"1138_bus.mtx", "-ksp_type cg -pc_type sor", 470, 1.4e-09},
      {"1138_bus.mtx", "-ksp_type cg -pc_type icc", 137, 3.1e-10},
      {"1138_bus.mtx", "-ksp_type minres -pc_type jacobi", 875, 2.4e-08},
      {"bcsstk13.mtx", "-ksp_type cg -pc_type jacobi", 1424, 1.1e-10},
      {"bcsstk13.mtx", "-ksp_type cg -pc_type sor", 499, 1.2e-10},
      {"bcsstk13.mtx", "-ksp_type minres -pc_type jacobi", 1357, 3.8e-09},
      {"spd_900_gr_30_30.mtx.gz", "-ksp_type cg -pc_type none", 41, 7.1e-09},
      {"spd_900_gr_30_30.mtx.gz", "-ksp_type cg -pc_type jacobi", 41, 7.1e-09},
      {"spd_900_gr_30_30.mtx.gz", "-ksp_type cg -pc_type sor", 30, 6.9e-09},
      {"spd_900_gr_30_30.mtx.gz", "-ksp_type cg -pc_type icc", 23, 3.9e-09},
      {"spd_900_gr_30_30.mtx.gz", "-ksp_type minres -pc_type jacobi", 41, 6.7e-09},
      {"bcsstm20.mtx.gz", "-ksp_type cg -pc_type jacobi", 1, 1.1e-16},
      {"bcsstm20.mtx.gz", "-ksp_type cg -pc_type sor", 1, 1.1e-16},
      {"bcsstm20.mtx.gz", "-ksp_type cg -pc_type icc", 1, 1.1e-16},
      {"bcsstm20.mtx.gz", "-ksp_type minres -pc_type jacobi", 1, 3.9e-16},
      {"sherman5.mtx", "-ksp_type gmres -pc_type jacobi", 450, 1.6e-08},
      {"sherman5.mtx", "-ksp_type gmres -pc_type ilu", 31, 5.1e-09},
      {"sherman5.mtx", "-ksp_type bcgs -pc_type jacobi", 109, 1.1e-08},
      {"sherman5.mtx", "-ksp_type bcgs -pc_type ilu", 23, 6.2e-10},
      {"sherman5.mtx", "-ksp_type fgmres -pc_type ilu", 30, 5.8e-09},
      {"sherman5.mtx", "-ksp_type gmres -pc_type ilu -pc_factor_levels 1", 21, 1.6e-09},
      {"sherman5.mtx", "-ksp_type gmres -pc_type sor", 57, 5.9e-09},
      {"sherman5.mtx", "-ksp_type tfqmr -pc_type ilu", 27, 6.2e-10},
      {"memplus.mtx", "-ksp_type gmres -pc_type none", 2834, 1.0e-08},
      {"memplus.mtx", "-ksp_type gmres -pc_type ilu", 555, 1.2e-08},
      {"memplus.mtx", "-ksp_type fgmres -pc_type ilu", 553, 9.9e-09},
      {"memplus.mtx", "-ksp_type gmres -pc_type ilu -pc_factor_levels 1", 21, 1.0e-09},
      {"memplus.mtx", "-ksp_type gmres -pc_type sor", 122, 2.5e-08},
      {"pde900.mtx", "-ksp_type gmres -pc_type none", 331, 9.2e-09},
      {"pde900.mtx", "-ksp_type gmres -pc_type jacobi", 315, 8.6e-09},
      {"pde900.mtx", "-ksp_type gmres -pc_type ilu", 31, 7.3e-09},
      {"pde900.mtx", "-ksp_type bcgs -pc_type none", 79, 3.6e-09},
      {"pde900.mtx", "-ksp_type bcgs -pc_type jacobi", 77, 6.3e-09},
      {"pde900.mtx", "-ksp_type bcgs -pc_type ilu", 20, 5.4e-09},
      {"pde900.mtx", "-ksp_type fgmres -pc_type ilu", 31, 7.9e-09},
      {"pde900.mtx", "-ksp_type gmres -pc_type ilu -pc_factor_levels 1", 17, 2.7e-09},
      {"pde900.mtx", "-ksp_type gmres -pc_type sor", 45, 6.3e-09},
      {"pde900.mtx", "-ksp_type tfqmr -pc_type ilu", 23, 1.2e-09},
      {"olm1000.mtx", "-ksp_type gmres -pc_type ilu", 23, 3.9e-10},
      {"olm1000.mtx", "-ksp_type fgmres -pc_type ilu", 21, 1.5e-09},
      {"olm1000.mtx", "-ksp_type gmres -pc_type ilu -pc_factor_levels 1", 1, 4.9e-15},
      {"e05r0000.mtx.gz", "-ksp_type minres -pc_type none", 168, 8.9e-09},
      {"e05r0000.mtx.gz", "-ksp_type gmres -pc_type none -ksp_gmres_restart 300", 150, 5.9e-09},
  };
}

/// Empty if there is none.
std::filesystem::path data_folder() {
  const char* data = std::getenv("KRAIT_TEST_DATA");
  const std::filesystem::path folder = data != nullptr ? data : "";
  return data != nullptr && is_directory(folder / "matrices") ? folder / "matrices" : folder;
}

/// With the true residual relative to b.
SolveResult solve_for_ones(const Context& context, const char* name, const std::string& options) {
  const auto matrix = read_matrix(context, data_folder() / name);
  Vector b = matrix.make_vector();
  Vector x = matrix.make_vector(1);
  matrix.apply(x, b);
  SolveResult result = LinearSolver(matrix, "-ksp_rtol 1e-8 " + options).solve(b, x);
  result.true_residual_norm /= b.norm();
  return result;
}

TEST_P(RealMatrices, TakePetscsIterations) {
  if (data_folder().empty()) GTEST_SKIP() << "KRAIT_TEST_DATA is not set";
  for (const PetscRun& petsc : petscs_runs()) {
    const std::string options = petsc.options;
    const bool differs_by_rank =
        options.find("jacobi") == std::string::npos && options.find("none") == std::string::npos;
    if (differs_by_rank && context().ranks() > 1) continue;
    SCOPED_TRACE(petsc.matrix + (' ' + options));
    const SolveResult result = solve_for_ones(context(), petsc.matrix, options);
    EXPECT_EQ(result.reason, LinearReason::converged_rtol);
    EXPECT_NEAR(result.iterations, petsc.iterations, 0.1 * petsc.iterations);
    EXPECT_LT(result.true_residual_norm, (30 * petsc.true_residual) + 1e-14);
  }
}

TEST_P(RealMatrices, TakeFewerIterationsThanPetscsGamg) {
  if (data_folder().empty()) GTEST_SKIP() << "KRAIT_TEST_DATA is not set";
  for (const auto& [name, petscs] : {std::pair("1138_bus.mtx", 54), {"bcsstk13.mtx", 460}}) {
    const SolveResult result = solve_for_ones(context(), name, "-ksp_type cg -pc_type gamg");
    EXPECT_LT(result.iterations, petscs);
    EXPECT_LT(result.true_residual_norm, 1e-7);
  }
}

TEST_P(RealMatrices, GamgSolvesOrNamesAZeroDiagonal) {
  if (data_folder().empty()) GTEST_SKIP() << "KRAIT_TEST_DATA is not set";
  for (const char* name : {"1138_bus.mtx", "spd_900_gr_30_30.mtx.gz", "pde900.mtx"}) {
    const auto matrix = read_matrix<double>(context(), data_folder() / name);
    Vector b = matrix.make_vector();
    Vector x = matrix.make_vector();
    matrix.apply(matrix.make_vector(1), b);
    LinearSolver solver(matrix, "-pc_type gamg -pc_gamg_coarse_eq_limit 50 -ksp_rtol 1e-10");
    EXPECT_GE(solver.sub_solver_names().size(), 3) << name << " has too few levels";
    EXPECT_LE(solver.solve(b, x).iterations, 40) << name;
    EXPECT_THAT(entries_of(x), near(std::vector<double>(x.layout().size(), 1), 1e-6)) << name;
  }
  EXPECT_THAT(error_of([&] {
                solve_for_ones(context(), "e05r0000.mtx.gz",
                               "-pc_type gamg -pc_gamg_coarse_eq_limit 50");
              }),
              testing::HasSubstr("zero on the diagonal"));
}

TEST_P(RealMatrices, AShiftedFactorisationPassesNoWrongAnswerOff) {
  if (data_folder().empty()) GTEST_SKIP() << "KRAIT_TEST_DATA is not set";
  const SolveResult result = solve_for_ones(
      context(), "west0479.mtx", "-pc_type ilu -pc_factor_shift_type nonzero -ksp_max_it 500");
  EXPECT_EQ(result.converged(), result.true_residual_norm < 1e-5);
}

TEST_P(RealMatrices, WithZerosOnTheDiagonalAreSolvedByAMatchingAndThresholdFill) {
  if (data_folder().empty() || context().ranks() > 1)
    GTEST_SKIP() << "it needs KRAIT_TEST_DATA, and one rank";
  for (const char* name : {"west0479.mtx", "hangGlider_2.mtx", "e05r0500.mtx.gz"}) {
    const SolveResult result = solve_for_ones(
        context(), name,
        "-pc_factor_nonzeros_along_diagonal -pc_factor_drop_tolerance 1e-4 -ksp_pc_side right");
    EXPECT_LE(result.iterations, 150) << name;
    EXPECT_LT(result.true_residual_norm, 2e-8) << name;
  }
}

TEST_P(RealMatrices, AreSolvedByAutoAndBySparseLu) {
  if (data_folder().empty()) GTEST_SKIP() << "KRAIT_TEST_DATA is not set";
  for (const char* name :
       {"1138_bus.mtx", "bcsstk13.mtx", "bcsstm20.mtx.gz", "e05r0000.mtx.gz", "e05r0500.mtx.gz",
        "hangGlider_2.mtx", "memplus.mtx", "olm1000.mtx", "pde900.mtx", "sherman5.mtx",
        "spd_900_gr_30_30.mtx.gz", "west0479.mtx"}) {
    for (const char* options : {"-pc_type auto", "-ksp_type preonly -pc_type lu"}) {
      const SolveResult result = solve_for_ones(context(), name, options);
      EXPECT_TRUE(result.converged()) << name << ' ' << options;
      EXPECT_LT(result.true_residual_norm, 1e-8) << name << ' ' << options;
    }
  }
}

#if KRAIT_WITH_COMPLEX
TEST_P(RealMatrices, ComplexOnesAreSolved) {
  if (data_folder().empty()) GTEST_SKIP() << "KRAIT_TEST_DATA is not set";
  for (const char* name : {"young1c.mtx", "petsc/nh-complex-int32-float64"}) {
    const auto matrix = read_matrix<Complex<double>>(context(), data_folder() / name);
    const Vector ones = matrix.make_vector(1);
    Vector b = matrix.make_vector();
    matrix.apply(ones, b);
    for (const std::string options :
         {"-pc_type lu", "-pc_type auto", "-ksp_type bcgs -pc_type jacobi"}) {
      Vector x = matrix.make_vector();
      LinearSolver(matrix, options + " -ksp_rtol 1e-10").solve(b, x);
      x.axpy(-1, ones);
      EXPECT_LT(x.norm(), 1e-6 * ones.norm()) << name << ' ' << options;
    }
  }
}
#endif

}  // namespace
}  // namespace krait::test
