// GMRES in one pass over its basis, and with that basis in single precision.

#include <algorithm>
#include <array>
#include <string>

#include "support/solve.hpp"

namespace krait::test {
namespace {

using Reals = std::vector<double>;

KRAIT_ON_EACH_BACKEND(OnePass);

const char* const single = " -ksp_gmres_basis_precision single";

/// Three entries a row, one of them `reach` away, with a diagonal that barely outweighs them.
Triplets banded(Random& random, int order, int reach, double scale = 1) {
  Triplets a{.height = order, .width = order};
  for (int row = 0; row < order; ++row) {
    a.add(row, row, scale * (2.5 + (0.4 * random.real())));
    a.add(row, row > 0 ? row - 1 : 0, -scale);
    const int far = row % 2 == 0 ? row + reach : row - reach;
    a.add(row, std::clamp(far, 0, order - 1), scale * random.real());
  }
  return a;
}

TEST_P(OnePass, TakesTheStepsOfTwoPassesAtAnySizeReachAndRestart) {
  Random random(21);
  const std::vector<std::array<int, 3>> cases{
      {33, 40, 3},     {1000, 7, 1},      {5001, 2500, 9},      {9000, 100, 50},
      {20'011, 3, 64}, {150'001, 900, 7}, {140'000, 30'000, 4}, {300'007, 2000, 8}};
  for (const auto [order, reach, restart] : cases) {
    const Triplets a = banded(random, order, reach);
    const Reals b = random.reals(order);
    const std::string options = std::string(reach % 3 == 0 ? "-pc_type jacobi" : "-pc_type none") +
                                " -ksp_rtol 1e-7 -ksp_max_it " + (order > 50'000 ? "9" : "60") +
                                " -ksp_gmres_restart " + std::to_string(restart);
    SCOPED_TRACE(std::to_string(order) + " rows, " + options);
    const Solved one = solve(context(), a, b, options);
    const Solved two = solve(context(), a, b, options + " -ksp_gmres_one_pass off");
    EXPECT_EQ(one.reason, two.reason);
    EXPECT_EQ(one.iterations, two.iterations);
    EXPECT_NEAR(one.residual_norm, two.residual_norm, 1e-4 * two.residual_norm);
    EXPECT_NEAR(a.relative_residual(b, one.x), a.relative_residual(b, two.x), 1e-10);
    EXPECT_EQ(one.x, solve(context(), a, b, options).x);
  }
}

TEST_P(OnePass, KeepsALongBasisOrthogonal) {
  const Triplets a = convection_diffusion(40, 0.2);
  const Reals b = Random(22).reals(a.height);
  const std::string options = "-pc_type none -ksp_rtol 1e-6 -ksp_gmres_restart 64";
  const Solved one = solve(context(), a, b, options);
  EXPECT_GT(one.iterations, 80);
  EXPECT_NEAR(one.iterations,
              solve(context(), a, b, options + " -ksp_gmres_modifiedgramschmidt").iterations, 1);
  EXPECT_LT(a.relative_residual(b, one.x), 1.1e-6);
}

TEST_P(OnePass, DoesNotDependOnTheMatrixsScale) {
  const Reals b = Random(23).reals(500);
  const auto iterations = [&](double scale, const std::string& options) {
    Random random(24);
    const Solved solved =
        solve(context(), banded(random, 500, 20, scale), b, "-pc_type none" + options);
    return solved.converged() ? solved.iterations : -1;
  };
  for (const std::string options : {"", single}) {
    EXPECT_GT(iterations(1, options), 5);
    EXPECT_EQ(iterations(1e200, options), iterations(1, options));
    EXPECT_EQ(iterations(1e-200, options), iterations(1, options));
  }
}

TEST_P(OnePass, ASingleBasisReachesDoubleAccuracy) {
  const Triplets a = convection_diffusion(20, 0.7);
  const Reals b = Random(25).reals(a.height);
  for (const std::string choice :
       {"none", "jacobi", "ilu", "ilu -ksp_pc_side right", "gamg", "none -ksp_gmres_restart 150"}) {
    SCOPED_TRACE(choice);
    const std::string options = "-ksp_rtol 1e-13 -pc_type " + choice;
    const Solved solved = solve(context(), a, b, options + single);
    EXPECT_EQ(solved.reason, LinearReason::converged_rtol);
    EXPECT_LT(a.relative_residual(b, solved.x), 1e-12);
    EXPECT_LE(solved.iterations, (1.25 * solve(context(), a, b, options).iterations) + 3);
  }
}

TEST_P(OnePass, ASingleBasisEndsOnAResidualComputedAfresh) {
  // One iteration leaves an estimate of 0, and a residual of single precision's rounding.
  const Triplets a = tridiagonal(300, 0, 3, 0);
  const Reals b = Random(26).reals(a.height);
  const Solved solved =
      solve(context(), a, b, std::string("-pc_type none -ksp_rtol 1e-12") + single);
  EXPECT_TRUE(solved.converged());
  EXPECT_GT(solved.iterations, 1);
  EXPECT_LT(a.relative_residual(b, solved.x), 1e-12);
  EXPECT_NEAR(solved.residual_norm, solved.true_residual_norm, 1e-14);
}

TEST_P(OnePass, ASingleBasisStopsAtTheLastIterationAllowed) {
  const Triplets a = convection_diffusion(20, 0.7);
  const Reals b = Random(27).reals(a.height);
  for (const std::string limit : {"1", "30", "37"}) {
    const std::string options = "-pc_type none -ksp_rtol 1e-14 -ksp_max_it " + limit;
    const Solved solved = solve(context(), a, b, options + single);
    EXPECT_EQ(solved.reason, LinearReason::diverged_its);
    EXPECT_EQ(solved.iterations, std::stoi(limit));
    EXPECT_THAT(solved.x, near(solve(context(), a, b, options).x, 1e-4));
  }
}

}  // namespace
}  // namespace krait::test
