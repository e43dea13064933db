// How -pc_type auto weighs iterations against a direct solve, and what it says of a slow solve.

#include <cmath>
#include <string>
#include <vector>

#include "solver/policy/stall.hpp"
#include "support/applications.hpp"
#include "support/solve.hpp"
#include "support/whitney.hpp"

namespace krait::test {
namespace {

KRAIT_ON_EACH_BACKEND(Ranking);

struct Ranked : SolveResult {
  Description description;

  bool has_given_up() const { return description.has("pc/auto/given_up"); }
  std::string type() const { return description.at("pc/type"); }
};

Ranked rank_and_solve(const Context& context, const Triplets& a, const std::string& options = "") {
  const std::vector<double> b = a.times(sines(a.width));
  LinearSolver solver(a.assemble(context), "-pc_type auto -ksp_rtol 1e-8 " + options);
  Vector x = solver.make_vector();
  const SolveResult result = solver.solve(vector_of(x.layout(), b), x);
  EXPECT_LT(a.relative_residual(b, entries_of(x)), 2e-8);
  return {result, solver.describe()};
}

/// Resistors between near nodes and a few far ones, and a voltage source at every 50th node.
Triplets circuit(int nodes) {
  Random random(29);
  Triplets a{.height = nodes, .width = nodes};
  for (int node = 1; node < nodes; ++node) {
    for (const int other : {node - 1, node % 20 == 0 ? node / 2 : std::max(node - 3, 0)}) {
      const double conductance = std::pow(1e3, random.real());
      for (const auto& [row, column] : {std::pair(node, other), {other, node}}) {
        a.add(row, row, conductance);
        a.add(row, column, -conductance);
      }
    }
    if (node % 50 > 0) continue;
    a.add(node, a.height, 1);
    a.add(a.height++, node, 1);
  }
  a.width = a.height;
  return a;
}

TEST_P(Ranking, ACpuFactorsAtOnceWhatIsCheapToFactorAndSlowToIterate) {
  if (on_cuda() || context().ranks() > 1) GTEST_SKIP() << "the prices are one CPU rank's";
  const WhitneySystem edges({.cells = 40, .dimensions = 2});
  for (const Triplets& a : {recirculation(70), circuit(20'000), edges.matrix()}) {
    const Ranked ranked = rank_and_solve(context(), a);
    EXPECT_THAT(ranked.description.at("pc/auto/reason"), testing::HasSubstr("take less work"));
    EXPECT_FALSE(ranked.has_given_up());
  }
  EXPECT_EQ(rank_and_solve(context(), convection_diffusion(70, 0)).type(), "gamg");
}

// Damping slows multigrid to 60 iterations a digit, of which the factors cost about 90 in all.
TEST_P(Ranking, ASlowSolverLosesOnlyAFewIterationsToCheapFactors) {
  if (on_cuda()) GTEST_SKIP() << "factors are dear on a GPU";
  // Several ranks cannot count the fill, and allow for three times the price.
  const int limit = context().ranks() == 1 ? 30 : 80;
  const std::vector<double> b(70 * 70, 1);
  LinearSolver solver(
      convection_diffusion(70, 0).assemble(context()),
      "-pc_type auto -ksp_rtol 1e-8 -ksp_type richardson -ksp_richardson_scale 0.04 "
      "-ksp_max_it " +
          std::to_string(limit));
  Vector x = solver.make_vector();
  solver.solve(vector_of(x.layout(), b), x);
  EXPECT_EQ(solver.describe().at("pc/auto/given_up/0/type"), "gamg");
  EXPECT_EQ(solver.describe().at("pc/type"), "cholesky");
}

TEST_P(Ranking, AStalledSolverGoesOnOnlyIfItsPaceFitsThePriceAndTheLimit) {
  const CsrMatrix matrix = convection_diffusion(70, 0).assemble(context());
  const detail::Prices prices(detail::state_of(matrix), true);
  const detail::Pace fast{.iterations_a_digit = 100, .work_a_digit = prices.of_factors() / 6};
  const auto stall = [&](double digits, int iterations) {
    return detail::Stall{fast, digits, iterations, 0, prices};
  };
  EXPECT_TRUE(stall(5, 1000).is_won_at(fast));
  EXPECT_FALSE(stall(7, 1000).is_won_at(fast));
  EXPECT_FALSE(stall(5, 400).is_won_at(fast));
}

TEST_P(Ranking, SaysOnceWhatWouldSpeedASlowSolveUp) {
  const WhitneySystem edges({.cells = 10, .walls = Walls::natural});
  LinearSolver solver(edges.matrix().assemble(context()),
                      "-pc_type auto -pc_auto_direct off -ksp_rtol 1e-8 -ksp_guess_type none");
  Vector x = solver.make_vector();
  const Vector b = vector_of(x.layout(), edges.b);
  const SolveResult slow = solver.solve(b, x);
  EXPECT_GT(slow.iterations, 80);
  EXPECT_THAT(slow.warning, testing::HasSubstr("with the discrete gradient"));
  EXPECT_THAT(solver.describe().at("pc/auto/advice"), testing::HasSubstr("discrete gradient"));
  EXPECT_EQ(solver.solve(b, x).warning, "");

  give_mesh(context(), edges, solver);
  EXPECT_LT(solver.solve(b, x).iterations, 20);
  EXPECT_FALSE(solver.describe().has("pc/auto/advice"));
  EXPECT_EQ(rank_and_solve(context(), rotated_anisotropy(70)).warning, "");
}

TEST_P(Ranking, TakesNoSlabForAPlane) {
  constexpr int side = 90;
  constexpr int rows = side * side * 6;
  Triplets a{.height = rows, .width = rows};
  for (int row = 0; row < rows; ++row) {
    a.add(row, row, 9);
    for (const int step : {1, side, side * side}) {
      if (row >= step) a.add(row, row - step, -2);
      if (row + step < rows) a.add(row, row + step, -1);
    }
  }
  EXPECT_EQ(rank_and_solve(context(), a).type(), "air");
}

// A periodic wind and no wall: the constant is null, and AIR's coarse equations are inconsistent.
TEST_P(Ranking, SolvesSingularConvectionWithoutInflatingX) {
  constexpr int side = 24;
  constexpr int rows = side * side * side;
  Triplets a{.height = rows, .width = rows};
  const auto couple = [&](int row, int other, double weight) {
    a.add(row, row, weight);
    a.add(row, other, -weight);
  };
  for (int row = 0; row < rows; ++row) {
    couple(row, (row + rows - (side * side)) % rows, 1);
    for (const int step : {1, side, side * side}) {
      if (row / step % side == 0) continue;
      couple(row, row - step, 0.1);
      couple(row - step, row, 0.1);
    }
  }
  const Ranked ranked = rank_and_solve(context(), a, "-pc_auto_direct off");
  EXPECT_EQ(ranked.type(), "air");
  EXPECT_EQ(ranked.warning, "");
}

// Each island floats in a medium that is too soft for single precision to see.
TEST_P(Ranking, StepsUpFromSinglePrecisionWhereRoundingHidesIslands) {
  const int side = on_cuda() ? 900 : 560;
  const auto stiffness = [&](int node, double contrast) {
    return node % side % 40 >= 20 && node / side % 40 >= 20 ? contrast : 1;
  };
  for (const double contrast : {10.0, 1e7}) {
    Triplets a{.height = side * side, .width = side * side};
    for (int node = 0; node < a.height; ++node) {
      if (node < side) a.add(node, node, 1);
      for (const int other : {node % side > 0 ? node - 1 : -1, node - side}) {
        if (other < 0) continue;
        const double weight = std::min(stiffness(node, contrast), stiffness(other, contrast));
        for (const auto& [row, column] : {std::pair(node, other), {other, node}}) {
          a.add(row, row, weight);
          a.add(row, column, -weight);
        }
      }
    }
    LinearSolver solver(a.assemble(context()), "-pc_type auto -pc_auto_direct off -ksp_rtol 1e-7");
    Vector x = solver.make_vector();
    std::vector<double> b(a.height);
    b.back() = 1;
    const SolveResult result = solver.solve(vector_of(x.layout(), b), x);
    EXPECT_TRUE(result.converged());
    EXPECT_LT(a.relative_residual(b, entries_of(x)), 1e-5);
    EXPECT_LT(result.iterations, 100);
    EXPECT_EQ(solver.describe().has("pc/precision"), contrast == 10);
  }
}

}  // namespace
}  // namespace krait::test
