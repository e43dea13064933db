// GMRES in blocks of iterations, beside the plain process.

#include <string>

#include "support/solve.hpp"

namespace krait::test {
namespace {

KRAIT_ON_EACH_BACKEND(SStep);

const char* const plain = " -ksp_gmres_s_step off -ksp_gmres_modifiedgramschmidt";

TEST_P(SStep, TakesThePlainStepsAtAnySizeRestartAndLimit) {
  for (const auto& [side, restart, limit] :
       {std::array{30, 10, 500}, {45, 33, 500}, {70, 63, 189}, {150, 30, 92}, {400, 12, 31}}) {
    for (const std::string type : {"none", "jacobi"}) {
      const Triplets a = convection_diffusion(side, 0.01);
      const std::vector<double> b(a.height, 1);
      const std::string options = "-ksp_rtol 1e-7 -pc_type " + type + " -ksp_gmres_restart " +
                                  std::to_string(restart) + " -ksp_max_it " + std::to_string(limit);
      SCOPED_TRACE(options);
      const Solved blocks = solve(context(), a, b, options);
      const Solved single = solve(context(), a, b, options + plain);
      EXPECT_EQ(blocks.reason, single.reason);
      EXPECT_EQ(blocks.iterations, single.iterations);
      const double residual = a.relative_residual(b, single.x);
      EXPECT_NEAR(a.relative_residual(b, blocks.x), residual, 1e-4 * residual);
      EXPECT_NE(blocks.x, solve(context(), a, b, options + " -ksp_gmres_s_step off").x);
      EXPECT_EQ(blocks.x,
                solve(context(), a, b, options + " -ksp_monitor_true_residual :/dev/null").x);
    }
  }
}

/// A cycle all but fills the space, so its last vectors come close to depending on the others.
TEST_P(SStep, ABlockOfDependentVectorsGivesWayToThePlainProcess) {
  Triplets a = tridiagonal(12, 0, 1e-3, 1);
  a.add(11, 0, 1);
  Random random(5);
  for (int trial = 0; trial < 20; ++trial) {
    for (int i = 0; i < 12; ++i) a.add(i, i, 0.05 * random.real());
    const std::vector<double> b = random.reals(12);
    const std::string options =
        "-pc_type none -ksp_rtol 1e-9 -ksp_gmres_restart 11 -ksp_max_it 300";
    const Solved blocks = solve(context(), a, b, options);
    const Solved single = solve(context(), a, b, options + plain);
    EXPECT_EQ(blocks.reason, single.reason);
    EXPECT_LT(a.relative_residual(b, blocks.x),
              std::max(2e-9, 2 * a.relative_residual(b, single.x)));
  }
}

/// Pure upwinding: the residual vanishes at iteration 200, inside a block.
TEST_P(SStep, AnExactSolutionInsideABlockWastesNoCycle) {
  const Triplets a = tridiagonal(200, -1, 1, 0);
  const std::vector<double> b(200, 1);
  const Solved solved = solve(context(), a, b, "-pc_type none -ksp_gmres_restart 60");
  EXPECT_LE(solved.iterations, 205);
  EXPECT_LT(a.relative_residual(b, solved.x), 1e-5);
}

TEST_P(SStep, DoesNotDependOnTheMatrixsScale) {
  const auto iterations = [&](double scale) {
    Triplets a = convection_diffusion(40, 0.01);
    for (double& value : a.values) value *= scale;
    return iterations_to_solve(context(), a, "-pc_type none");
  };
  for (const double scale : {-1.0, 1e100, 1e-100}) EXPECT_NEAR(iterations(scale), iterations(1), 1);
}

}  // namespace
}  // namespace krait::test
