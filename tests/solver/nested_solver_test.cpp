// Nested solvers that are set in code, against the same settings as options.

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Reals = std::vector<double>;

class Nested : public BackendTest {
 protected:
  static constexpr const char* three_levels =
      "-pc_type gamg -pc_gamg_coarse_eq_limit 4 -pc_mg_levels 3 ";

  Solved solve_with(LinearSolver<double>& solver) const {
    Vector x = solver.make_vector();
    SolveResult result = solver.solve(vector_of(solver.shape().rows, b), x);
    return {std::move(result), entries_of(x)};
  }

  Reals x_under(const std::string& options) { return solve(context(), a, b, options).x; }

  const Triplets a = convection_diffusion(30, 0.1);
  const Reals b = Random(91).reals(a.height);
};

KRAIT_RUN_ON_EACH_BACKEND(Nested);

TEST_P(Nested, ConfigureOutranksDefaultsButNotTheContext) {
  const Context given(with_device("-ksp_type bcgs"));
  LinearSolver solver(a.assemble(given), "-pc_type jacobi -ksp_rtol 1e-9");
  solve_with(solver);
  solver.configure("-pc_type sor -ksp_type tfqmr");
  const Reals expected = x_under("-ksp_type bcgs -pc_type sor -ksp_rtol 1e-9");
  EXPECT_EQ(solve_with(solver).x, expected);

  EXPECT_THAT(error_of([&] { solver.configure("-ksp_rtol 0.5 -pc_type nonsense"); }),
              HasSubstr("nonsense"));
  EXPECT_EQ(solve_with(solver).x, expected);
}

TEST_P(Nested, ARefusedConfigureKeepsTheEarlierSolutions) {
  LinearSolver solver(a.assemble(context()), "-pc_type jacobi -ksp_guess_type fischer");
  const int first = solve_with(solver).iterations;
  EXPECT_THAT(error_of([&] { solver.configure("-ksp_type nonsense"); }), HasSubstr("nonsense"));
  EXPECT_LT(solve_with(solver).iterations, first / 10);
}

TEST_P(Nested, ABlockIsConfiguredBeforeOrAfterSetUp) {
  LinearSolver solver(a.assemble(context()), "-pc_type asm -sub_pc_type icc");
  LinearSolver<double>& block = solver.sub_solver("sub");
  block.configure("-pc_type sor");
  EXPECT_EQ(solve_with(solver).x, x_under("-pc_type asm -sub_pc_type sor"));
  EXPECT_GE(block.shape().rows.size(), solver.shape().rows.local_size());

  block.configure("-ksp_type richardson -ksp_norm_type none");
  block.set_tolerances({.max_iterations = 3});
  EXPECT_EQ(solve_with(solver).x, x_under("-pc_type asm -sub_pc_type sor -sub_ksp_type richardson "
                                          "-sub_ksp_norm_type none -sub_ksp_max_it 3"));
  EXPECT_THAT(solver.sub_solver_names(), ElementsAre("sub"));
}

TEST_P(Nested, EachRankMayConfigureItsBlockInItsOwnWay) {
  LinearSolver solver(a.assemble(context()), "-pc_type bjacobi -ksp_rtol 1e-11");
  solver.set_up();
  solver.sub_solver("sub").configure(context().rank() == 0 ? "-pc_precision single"
                                                           : "-pc_type lu");
  EXPECT_LT(a.relative_residual(b, solve_with(solver).x), 1e-9);
}

TEST_P(Nested, ABlockTakesAnOperatorOnceItHasAShape) {
  LinearSolver solver(a.assemble(context()), "-pc_type bjacobi");
  LinearSolver<double>& block = solver.sub_solver("sub");
  const auto identity = [&] {
    return make_operator(block.shape(), [](const auto& x, auto& y) { y = x; });
  };
  EXPECT_THAT(error_of([&] { block.set_preconditioner(identity()); }), HasSubstr("call set_up()"));
  solver.set_up();
  block.set_preconditioner(identity());
  EXPECT_EQ(solve_with(solver).x, x_under("-pc_type bjacobi -sub_pc_type none"));
}

TEST_P(Nested, LevelsAreNumberedFromTheCoarsest) {
  LinearSolver solver(
      a.assemble(context()),
      three_levels +
          std::string(
              "-mg_levels_ksp_max_it 3 -mg_levels_2_ksp_max_it 5 -mg_levels_0_ksp_max_it 7"));
  EXPECT_THAT(solver.sub_solver_names(), ElementsAre("mg_coarse", "mg_levels_1", "mg_levels_2"));
  EXPECT_EQ(solver.sub_solver("mg_levels_2").shape().rows.size(), a.height);
  EXPECT_EQ(solver.sub_solver("mg_levels_2").tolerances().max_iterations, 5);
  EXPECT_EQ(solver.sub_solver("mg_levels_1").tolerances().max_iterations, 3);
  EXPECT_EQ(solver.sub_solver("mg_coarse").tolerances().max_iterations, 7);
  EXPECT_EQ(&solver.sub_solver("mg_levels_0"), &solver.sub_solver("mg_coarse_"));
  const Description description = solver.describe();
  EXPECT_EQ(description.number("pc/level/2/rows"), 900);
  EXPECT_EQ(description.number("pc/level/2/nonzeros"), 4380);
  EXPECT_EQ(description.at("pc/level/2/prefix"), "mg_levels_2_");
  EXPECT_EQ(description.at("pc/level/1/prefix"), "mg_levels_1_");
  EXPECT_EQ(description.at("pc/level/0/prefix"), "mg_coarse_");
  EXPECT_THAT(context().options().unused(), testing::IsEmpty());
}

TEST_P(Nested, TheUsersOptionForAllLevelsOutranksTheProgramsForOne) {
  const Context given(with_device("-mg_levels_ksp_max_it 4 -mg_levels_9_pc_type sor"));
  LinearSolver solver(a.assemble(given), three_levels + std::string("-mg_levels_1_ksp_max_it 6"));
  solver.set_up();
  EXPECT_EQ(solver.sub_solver("mg_levels_1").tolerances().max_iterations, 4);
  EXPECT_THAT(given.options().unused(), ElementsAre("-mg_levels_9_pc_type"));
}

TEST_P(Nested, SettingsOutlastTheHierarchyAndServeTheTranspose) {
  auto matrix = a.assemble(context());
  LinearSolver solver(matrix, three_levels + std::string("-pc_gamg_reuse_aggregates off"));
  LinearSolver<double>& finest = solver.sub_solver("mg_levels_2");
  finest.configure("-pc_type bjacobi");
  finest.sub_solver("sub").configure("-pc_type sor");
  int coarse_tests = 0;
  solver.sub_solver("mg_coarse")
      .configure("-ksp_type richardson -ksp_norm_type none -ksp_max_it 1");
  solver.sub_solver("mg_coarse").set_monitor([&](int, double) { ++coarse_tests; });

  const std::string same =
      three_levels + std::string("-mg_levels_2_pc_type bjacobi -mg_levels_2_sub_pc_type sor");
  for (int round = 0; round < 2; ++round) {
    coarse_tests = 0;
    matrix.update_values();
    const Solved solved = solve_with(solver);
    EXPECT_THAT(solved.x, near(x_under(same), 1e-10));
    EXPECT_EQ(coarse_tests, 2 * (solved.iterations + 1));
    EXPECT_EQ(finest.describe().at("pc/solver/pc/type"), "sor");
  }
  EXPECT_THAT(x_under(three_levels), testing::Not(near(x_under(same), 1e-10)));

  Vector x = matrix.make_vector();
  solver.solve_transpose(vector_of(matrix.shape().rows, b), x);
  EXPECT_THAT(entries_of(x), near(solve(context(), a.transposed(), b, same).x, 1e-10));
}

TEST_P(Nested, ThoseInSinglePrecisionHaveThatScalar) {
  const std::string options = "-pc_type bjacobi -pc_precision single ";
  LinearSolver solver(a.assemble(context()), options);
  EXPECT_THAT(error_of([&] { solver.sub_solver("sub"); }), HasSubstr("sub_solver<float>()"));
  solver.sub_solver<float>("sub").configure("-pc_factor_levels 2");
  EXPECT_EQ(solve_with(solver).x, x_under(options + "-sub_pc_factor_levels 2"));
}

TEST_P(Nested, AWrongNameIsAnErrorOrAWarning) {
  const auto matrix = a.assemble(context());
  EXPECT_THAT(error_of([&] { LinearSolver(matrix, "-pc_type sor").sub_solver("sub"); }),
              HasSubstr("holds no solver"));
  LinearSolver solver(matrix, three_levels);
  EXPECT_THAT(error_of([&] { solver.sub_solver("sub"); }), HasSubstr("mg_coarse, mg_levels_N"));
  solver.sub_solver("mg_levels_7").configure("-ksp_max_it 1");
  EXPECT_THAT(solve_with(solver).warning, HasSubstr("\"mg_levels_7\") were not used"));
  EXPECT_THAT(error_of([&] { solver.sub_solver("mg_levels_3"); }),
              HasSubstr("mg_coarse, mg_levels_1, mg_levels_2"));
}

TEST_P(Nested, AFallBackToDoublePrecisionInABlockIsHeardOf) {
  constexpr int order = 9;  // of a Hilbert matrix on the last rank
  Triplets hilbert{.height = order, .width = order};
  for (int p = 0; p < order * order; ++p) {
    const int row = p / order;
    hilbert.add(row, p % order, 1.0 / (row + (p % order) + 1));
  }
  const auto layout =
      RowLayout::from_local_size(context(), context().rank() + 1 == context().ranks() ? order : 0);
  LinearSolver solver(hilbert.assemble(context(), layout),
                      "-pc_type bjacobi -sub_pc_type lu -sub_pc_precision single");
  Vector<double> x(layout);
  EXPECT_THAT(solver.solve(Vector(layout, 1.0), x).warning, HasSubstr("factored in double"));
}

TEST_P(Nested, AMonitorMayChangeItsSolversTolerancesButNothingElse) {
  LinearSolver solver(a.assemble(context()), "-pc_type jacobi");
  solver.set_monitor([&](int, double) { solver.set_tolerances({.max_iterations = 2}); });
  EXPECT_LE(solve_with(solver).iterations, on_cuda() ? 6 : 2);  // a GPU is some iterations ahead
  EXPECT_EQ(solve_with(solver).iterations, 2);
  solver.set_monitor([&](int, double) { solver.configure("-ksp_type cg"); });
  EXPECT_THAT(error_of([&] { solve_with(solver); }), HasSubstr("during its own solve"));
  solver.set_monitor([&](int, double) { solve_with(solver); });
  EXPECT_THAT(error_of([&] { solve_with(solver); }), HasSubstr("during its own solve"));
}

}  // namespace
}  // namespace krait::test
