// -pc_type cpr

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "support/applications.hpp"
#include "support/full.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;

KRAIT_ON_EACH_BACKEND(Cpr);

/// A matrix of cells and its solver, for a right-hand side of sines.
struct CellSolver {
  CellSolver(const Context& context, Triplets first, int unknowns, const std::string& options = "")
      : a(std::move(first)),
        matrix(a.assemble(context, RowLayout(context, a.height, unknowns))),
        solver(matrix, "-pc_type cpr -ksp_rtol 1e-8 -ksp_pc_side right " + options) {}

  void take(const Context& context, const Triplets& next) {
    a = next;
    matrix.set_values(Triplets::share<double>(context, a.values));
  }

  Solved solved() {
    Vector x = solver.make_vector();
    SolveResult result = solver.solve(vector_of(x.layout(), sines(a.height)), x);
    return {std::move(result), entries_of(x)};
  }

  int iterations() {
    const Solved result = solved();
    EXPECT_LT(a.relative_residual(sines(a.height), result.x), 2e-8);
    return result.iterations;
  }

  Triplets a;
  CsrMatrix<double> matrix;
  LinearSolver<double> solver;
};

constexpr const char* one_application = "-ksp_type preonly ";

TEST_P(Cpr, TakesAboutAsManyIterationsOnAnyGrid) {
  for (const std::string weights : {"true_impes", "quasi_impes", "sum"}) {
    for (const int side : {20, 60}) {
      const Triplets a = pressure_and_saturation(side);
      EXPECT_LE(CellSolver(context(), a, 2, "-pc_cpr_weights " + weights).iterations(), 20)
          << weights << side;
    }
  }
}

TEST_P(Cpr, FindsThePressureInAnyPlaceAndAnyUnits) {
  for (const double drive : {0.0, 5.0}) {
    const Triplets a = black_oil(24, drive, 100);
    const int when_told = CellSolver(context(), a, 3, "-pc_cpr_pressure_field 1").iterations();
    EXPECT_LE(when_told, 25);
    std::vector<int> places{0, 1, 2};
    std::vector<double> units{1e-6, 1e5, 1};
    do {
      std::ranges::next_permutation(units);
      CellSolver cpr(context(), with_other_unknowns(a, places, units), 3);
      EXPECT_NEAR(cpr.iterations(), when_told, 1);
      EXPECT_EQ(cpr.solver.describe().number("pc/pressure_field"), places[1]);
      EXPECT_THAT(cpr.solver.describe().text(), HasSubstr("is the pressure, since"));
    } while (std::ranges::next_permutation(places).found);
  }
}

// In these units, what a cell stores of one phase it loses of the others, so the true weights are
// ones. The fluxes do not cancel in that way.
TEST_P(Cpr, FindsTrueImpesWeightsFromTheMatrix) {
  Triplets a = black_oil(12, 5, 144);
  const std::vector<double> volumes{1, 0.5, 0.005};
  for (std::size_t p = 0; p < a.values.size(); ++p) a.values[p] *= volumes[a.rows[p] % 3];
  const auto applied_with = [&](const std::string& weights) {
    return CellSolver(context(), a, 3, one_application + ("-pc_cpr_weights " + weights)).solved().x;
  };
  const std::vector<double> by_sum = applied_with("sum");
  EXPECT_THAT(applied_with("true_impes"), near(by_sum, 1e-9 * norm_of(by_sum)));
  EXPECT_THAT(applied_with("quasi_impes"), testing::Not(near(by_sum, 1e-4 * norm_of(by_sum))));
}

TEST_P(Cpr, TakesTrueImpesOnlyForConservativeEquations) {
  Triplets a = black_oil(12, 1, 50);
  const auto weights = [&] {
    CellSolver cpr(context(), a, 3);
    cpr.iterations();
    return cpr.solver.describe().at("pc/weights");
  };
  EXPECT_EQ(weights(), "true_impes");
  for (std::size_t p = 0; p < a.values.size(); ++p) a.values[p] *= 1 + (a.rows[p] / 3 % 5);
  EXPECT_EQ(weights(), "quasi_impes");
}

TEST_P(Cpr, EitherSecondStageIsBlockIlu) {
  const Triplets a = with_other_unknowns(black_oil(10, 2, 30), {2, 0, 1}, {1, 1e5, 1});
  const auto applied_with = [&](const std::string& type) {
    return CellSolver(context(), a, 3, one_application + ("-cpr_smoother_pc_type " + type))
        .solved()
        .x;
  };
  const std::vector<double> by_blocks = applied_with("pbilu");
  EXPECT_THAT(applied_with("bjacobi"), near(by_blocks, 1e-10 * norm_of(by_blocks)));
}

TEST_P(Cpr, EachDepthFollowsAPhaseThatAppears) {
  const Triplets before = black_oil(24, 1, 0);
  const Triplets after = black_oil(24, 2, 300);
  const int afresh = CellSolver(context(), after, 3).iterations();
  for (const std::string depth : {"keep", "smoothers", "coarse_values", "set_up", "afresh"}) {
    for (const std::string second : {"pbilu", "bjacobi"}) {
      std::string options = "-ksp_update_depth " + depth;
      options += " -cpr_smoother_pc_type " + second;
      CellSolver cpr(context(), before, 3, options);
      cpr.iterations();
      cpr.take(context(), after);
      EXPECT_LE(cpr.iterations(), 2 * afresh) << options;
    }
  }
}

// With Jacobi for the pressure there are no coarse levels to keep.
TEST_P(Cpr, AnUpdateOfTheSmoothersLeavesNothingElseStale) {
  const std::string options =
      one_application + std::string("-cpr_pressure_pc_type jacobi -ksp_update_depth smoothers");
  const Triplets after = black_oil(8, 2, 30);
  CellSolver cpr(context(), black_oil(8, 1, 0), 3, options);
  cpr.solved();
  cpr.take(context(), after);
  EXPECT_EQ(cpr.solved().x, CellSolver(context(), after, 3, options).solved().x);
}

TEST_P(Cpr, ServesEachScalarAndBlocksWithGaps) {
  for_each_scalar([&]<class T>(T) {
    for (const int unknowns : {2, 3, 4}) {
      Random random(142);
      Full a = Full::random(random, 36, 36, is_complex<T>);
      for (int i = 0; i < 36; ++i) {
        for (int j = 0; j < 36; ++j) a(i, j) *= (i + (2 * j)) % 5 == 0 ? 1.0 : 0.0;
        a(i, i) += 8.0;
      }
      const Full x = Full::random(random, 36, 1, is_complex<T>);
      LinearSolver solver(sparse_of<T>(RowLayout(context(), 36, unknowns), a),
                          "-ksp_type fgmres -pc_type cpr");
      const FullySolved solved = solve_with(solver, a * x);
      EXPECT_LT(distance(solved.x, x), 1e-4);
      EXPECT_LE(solved.iterations, 9);
    }
  });
}

TEST_P(Cpr, NamesWhatIsWrongAndRecovers) {
  const Triplets good = black_oil(6, 1, 10);
  const auto error_in = [&](int unknowns, const std::string& options) {
    return error_of([&] { CellSolver(context(), good, unknowns, options).solver.set_up(); });
  };
  EXPECT_THAT(error_in(1, ""), HasSubstr("-mat_block_size"));
  EXPECT_THAT(error_in(3, "-pc_cpr_pressure_field 3"), HasSubstr("count from 0 to 2"));

  Triplets singular = good;
  for (std::size_t p = 0; p < good.values.size(); ++p) {
    if (good.rows[p] == 7) singular.values[p] = 0;
  }
  for (const std::string second : {"pbilu", "bjacobi"}) {
    CellSolver cpr(context(), singular, 3, "-cpr_smoother_pc_type " + second);
    EXPECT_THAT(error_of([&] { cpr.solver.set_up(); }), HasSubstr("block from row 6 is singular"));
    cpr.take(context(), good);
    EXPECT_LE(cpr.iterations(), 20);
    EXPECT_EQ(cpr.solver.describe().number("pc/pressure_field"), 1);
  }
}

}  // namespace
}  // namespace krait::test
