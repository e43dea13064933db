// What -pc_type auto takes for the matrices of simulators.

#include <algorithm>
#include <string>
#include <vector>

#include "support/applications.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

KRAIT_ON_EACH_BACKEND(ChoiceRules);

/// Solves to `tolerance`, and names the method and the preconditioner, after any that was given up.
std::string choice_for(const Context& context, const Triplets& a, double tolerance,
                       int block_size = 1) {
  LinearSolver solver(a.assemble(context, RowLayout(context, a.height, block_size)),
                      "-pc_type auto");
  solver.set_tolerances({.relative = tolerance});
  Vector x = solver.make_vector();
  EXPECT_TRUE(solver.solve(vector_of(x.layout(), sines(a.height)), x).converged());
  EXPECT_LT(a.relative_residual(sines(a.height), entries_of(x)), 1.01 * tolerance);
  const Description found = solver.describe();
  const std::string last = found.at("ksp/type") + ' ' + found.at("pc/type");
  return found.has("pc/auto/given_up") ? found.at("pc/auto/given_up/0/type") + ", then " + last
                                       : last;
}

TEST_P(ChoiceRules, TakeCprForAReservoirAtRestOrInFlowWithAnyUnknowns) {
  for (const double drive : {0.0, 5.0}) {
    std::vector<int> places{0, 1, 2};
    std::vector<double> units{1e-6, 1e5, 1};
    do {
      std::ranges::next_permutation(units);
      const Triplets a = with_other_unknowns(black_oil(27, drive, 100), places, units);
      EXPECT_EQ(choice_for(context(), a, 1e-2, 3), "gmres cpr");
    } while (std::ranges::next_permutation(places).found);
  }
}

TEST_P(ChoiceRules, FindAReservoirsCellsFromItsDenseBlocks) {
  if (context().ranks() > 1) GTEST_SKIP() << "an even split of the rows may cut a cell";
  EXPECT_EQ(choice_for(context(), black_oil(27, 5, 100), 1e-2, 1), "gmres cpr");
}

TEST_P(ChoiceRules, DoNotTakeCprWhereSeveralFieldsDiffuse) {
  const Triplets one = convection_diffusion(34, 0.5);
  Triplets two{.height = 2 * one.height, .width = 2 * one.height};
  for (std::size_t p = 0; p < one.values.size(); ++p) {
    two.add(2 * one.rows[p], 2 * one.columns[p], one.values[p]);
    two.add((2 * one.rows[p]) + 1, (2 * one.columns[p]) + 1, 1e-6 * one.values[p]);
  }
  EXPECT_EQ(choice_for(context(), two, 1e-6, 2), "gmres gamg");
}

TEST_P(ChoiceRules, WeighADominantDiagonalAgainstTheTolerance) {
  const Triplets momentum = convection_diffusion(50, 3);
  EXPECT_EQ(choice_for(context(), under_relaxed(momentum, 0.9), 1e-12), "bcgs jacobi");
  EXPECT_EQ(choice_for(context(), under_relaxed(momentum, 0.98), 0.1), "bcgs jacobi");
  EXPECT_EQ(choice_for(context(), under_relaxed(momentum, 0.98), 1e-8), "gmres air");

  const Triplets heat = convection_diffusion(50, 0);
  EXPECT_EQ(choice_for(context(), under_relaxed(heat, 0.98), 1e-10), "cg jacobi");
  EXPECT_EQ(choice_for(context(), under_relaxed(heat, 0.997), 1e-2), "cg jacobi");
  EXPECT_EQ(choice_for(context(), under_relaxed(heat, 0.997), 1e-8), "cg gamg");
}

TEST_P(ChoiceRules, FollowJacobiWithMultigrid) {
  // Unlike CG, Richardson's method needs 767 iterations a digit for the smoothest error.
  const Triplets a = under_relaxed(convection_diffusion(50, 0), 0.997);
  LinearSolver solver(a.assemble(context()), "-pc_type auto -ksp_type richardson -ksp_rtol 1e-2");
  Vector x = solver.make_vector();
  EXPECT_TRUE(solver.solve(solver.make_vector(1), x).converged());
  EXPECT_EQ(solver.describe().at("pc/auto/given_up/0/type"), "jacobi");
  EXPECT_EQ(solver.describe().at("pc/type"), "gamg");
}

TEST_P(ChoiceRules, TakeMultigridForANegativeMatrixWithFixedHeads) {
  EXPECT_EQ(choice_for(context(), aquifer(50, true), 1e-8), "cg gamg");
  EXPECT_EQ(choice_for(context(), aquifer(50, false), 1e-8), "gmres gamg");
}

}  // namespace
}  // namespace krait::test
