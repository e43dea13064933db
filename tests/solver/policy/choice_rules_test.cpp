// What -pc_type auto takes for the matrices of simulators.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "solver/policy/choice_rules.hpp"
#include "support/applications.hpp"
#include "support/solve.hpp"
#include "vector/layout.hpp"

namespace krait::test {
namespace {

KRAIT_ON_EACH_BACKEND(ChoiceRules);

/// Solves to `tolerance`, and names the method and the preconditioner, after any that was given up.
std::string choice_for(const Context& context, const Triplets& a, double tolerance,
                       int block_size = 1) {
  LinearSolver solver(a.assemble(context, RowLayout(context, a.height, block_size)),
                      "-pc_type auto -pc_auto_direct off");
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

TEST_P(ChoiceRules, SoonLeaveCgWhenAFlowAtRestBeginsToMove) {
  CsrMatrix matrix = under_relaxed(convection_diffusion(50, 0), 0.9).assemble(context());
  LinearSolver solver(matrix, "-pc_type auto -ksp_rtol 1e-6");
  const Vector b = vector_of(matrix.shape().rows, sines(2500));
  Vector x = solver.make_vector();
  ASSERT_TRUE(solver.solve(b, x).converged());
  ASSERT_EQ(solver.describe().at("ksp/type"), "cg");

  const Triplets moving = under_relaxed(convection_diffusion(50, 3), 0.9);
  matrix.set_values(Triplets::share<double>(context(), moving.values));
  EXPECT_LT(solver.solve(b, x).iterations, 150);  // CG's usual patience alone is 200
  EXPECT_LT(moving.relative_residual(sines(2500), entries_of(x)), 1e-6);
  EXPECT_EQ(solver.describe().at("ksp/type"), "bcgs");
}

TEST_P(ChoiceRules, FollowJacobiWithMultigrid) {
  // Unlike CG, Richardson's method needs 767 iterations a digit for the smoothest error.
  const Triplets a = under_relaxed(convection_diffusion(50, 0), 0.997);
  LinearSolver solver(a.assemble(context()),
                      "-pc_type auto -pc_auto_direct off -ksp_type richardson -ksp_rtol 1e-2");
  Vector x = solver.make_vector();
  EXPECT_TRUE(solver.solve(solver.make_vector(1), x).converged());
  EXPECT_EQ(solver.describe().at("pc/auto/given_up/0/type"), "jacobi");
  EXPECT_EQ(solver.describe().at("pc/type"), "gamg");
}

TEST_P(ChoiceRules, TakeMultigridForANegativeMatrixWithFixedHeads) {
  EXPECT_EQ(choice_for(context(), aquifer(50, true), 1e-8), "cg gamg");
  EXPECT_EQ(choice_for(context(), aquifer(50, false), 1e-8), "gmres gamg");
}

/// Diffusion on a square whose first row of cells has `fixing` added to its diagonal. Each cell in
/// the middle conducts `contrast` times better.
Triplets diffusion_with_island(int side, double fixing, double contrast) {
  Triplets a{.height = side * side, .width = side * side};
  const auto is_inside = [&](int i) { return i > side / 3 && i < side / 2; };
  const auto conduction = [&](int cell) {
    return is_inside(cell / side) && is_inside(cell % side) ? contrast : 1;
  };
  for (int cell = 0; cell < a.height; ++cell) {
    if (cell < side) a.add(cell, cell, fixing);
    for (const int next : {(cell % side) + 1 < side ? cell + 1 : a.height, cell + side}) {
      if (next >= a.height) continue;
      const double coupling = std::min(conduction(cell), conduction(next));
      for (const auto& [from, to] : {std::pair(cell, next), {next, cell}}) {
        a.add(from, from, coupling);
        a.add(from, to, -coupling);
      }
    }
  }
  return a;
}

TEST_P(ChoiceRules, RoundOnlyAMatrixThatKeepsItsSmallestEigenvalues) {
  const bool is_cpu = !detail::device_of(RowLayout(context(), 1)).is_cuda();
  const auto bears_rounding = [&](const Triplets& a) {
    const CsrMatrix matrix = a.assemble(context());
    return detail::survey<double>(detail::state_of(matrix), 1).bears_single_precision;
  };
  EXPECT_EQ(bears_rounding(diffusion_with_island(30, 1, 1e3)), is_cpu);
  EXPECT_FALSE(bears_rounding(diffusion_with_island(30, 1e-5, 1)));
  EXPECT_FALSE(bears_rounding(diffusion_with_island(30, 1e6, 1e6)));
}

TEST_P(ChoiceRules, SmoothTwiceOnACpuAndRoundOnlyALargeMatrix) {
  const bool is_cpu = !detail::device_of(RowLayout(context(), 1)).is_cuda();
  for (const int side : {50, 560}) {
    const Triplets a = convection_diffusion(side, 0);
    LinearSolver solver(a.assemble(context()), "-pc_type auto -ksp_rtol 1e-2");
    Vector x = solver.make_vector();
    EXPECT_LE(solver.solve(vector_of(x.layout(), sines(a.height)), x).iterations, 10);
    EXPECT_LT(a.relative_residual(sines(a.height), entries_of(x)), 1e-2);
    const Description found = solver.describe();
    EXPECT_EQ(found.has("pc/precision"), is_cpu && side == 560);
    EXPECT_THAT(found.at("pc/auto/options"),
                testing::HasSubstr(is_cpu ? "levels_ksp_max_it 2" : "levels_ksp_max_it 1"));
  }
}

TEST(ChoiceRule, DoublePrecisionFollowsSoonIfSingleStalls) {
  const std::vector recipes =
      detail::recipes_for({.system = {.rows = 1'000'000,
                                      .columns = 1'000'000,
                                      .storage = detail::Storage::sparse,
                                      .entries = 7'000'000,
                                      .is_hermitian = true,
                                      .bears_single_precision = true,
                                      .diagonal = {.positive = 1'000'000, .jacobi_bound = 1},
                                      .skewness = {0},
                                      .contrast = 1},
                           .second = {},
                           .method = {},
                           .is_inner = false,
                           .tolerance = 1e-2,
                           .is_on_gpu = false});
  detail::SolverDefaults first = recipes.at(0).solver;
  EXPECT_TRUE(std::exchange(first.preconditioner.is_single, false));
  EXPECT_TRUE(first == recipes.at(1).solver);
  EXPECT_LT(5 * recipes.at(0).patience, recipes.at(1).patience);
}

}  // namespace
}  // namespace krait::test
