// -ksp_type lsqr

#include <cmath>
#include <string>
#include <vector>

#include "support/full.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;

KRAIT_ON_EACH_BACKEND(Lsqr);

template <class T>
CsrMatrix<T> rectangular(const Context& context, const Full& a) {
  return sparse_of<T>({RowLayout(context, a.height), RowLayout(context, a.width)}, a);
}

template <class T>
FullySolved fit(const Context& context, const Full& a, const Full& b, const std::string& options) {
  const CsrMatrix<T> matrix = rectangular<T>(context, a);
  LinearSolver solver(matrix, options);
  Vector<T> x = solver.make_vector();
  SolveResult result = solver.solve(column_of<T>(matrix.shape().rows, b), x);
  return {std::move(result), full_of(x)};
}

Full stacked(const Full& top, const Full& bottom) {
  Full both(top.height + bottom.height, top.width);
  for (int j = 0; j < both.width; ++j) {
    for (int i = 0; i < both.height; ++i)
      both(i, j) = i < top.height ? top(i, j) : bottom(i - top.height, j);
  }
  return both;
}

// Two measurements of M x that differ by opposite errors have x for their best fit.
TEST_P(Lsqr, FitsMoreEquationsThanUnknownsWithEachScalar) {
  for_each_scalar([&]<class T>(T) {
    Random random(170);
    const Full m = Full::random(random, 30, 20, is_complex<T>);
    const Full x = Full::random(random, 20, 1, is_complex<T>);
    const Full noise = Full::random(random, 30, 1, is_complex<T>);
    for (const std::string type : {"none", "jacobi", "icc", "cholesky", "auto"}) {
      const std::string options =
          options_for("lsqr", type) + (epsilon<T> < 1e-10 ? "-ksp_rtol 1e-11" : "");
      const FullySolved solved =
          fit<T>(context(), stacked(m, m), stacked((m * x) + noise, (m * x) - noise), options);
      EXPECT_EQ(solved.reason, LinearReason::converged_rtol_normal) << type;
      EXPECT_LT(distance(solved.x, x), epsilon<T> < 1e-10 ? 1e-9 : 1e-3) << type;
      EXPECT_NEAR(solved.true_residual_norm / noise.norm(), std::sqrt(2), 1e-4);
      EXPECT_LE(solved.iterations, type == "cholesky" ? 2 : 40) << type;
    }
  });
}

TEST_P(Lsqr, FindsTheShortestSolutionOfFewerEquations) {
  Random random(171);
  const Full a = Full::random(random, 12, 31, false);
  const Full x = a.adjoint() * Full::random(random, 12, 1, false);
  for (const std::string options : {"-ksp_type lsqr", "-pc_type auto"}) {
    const FullySolved solved = fit<double>(context(), a, a * x, options + " -ksp_rtol 1e-12");
    EXPECT_EQ(solved.reason, LinearReason::converged_rtol);
    EXPECT_LT(distance(solved.x, x), 1e-10);
  }
}

TEST_P(Lsqr, DoesNotLetLargeColumnsHideSmallOnes) {
  Random random(172);
  Full m = Full::random(random, 30, 8, false);
  Full x = Full::random(random, 8, 1, false);
  for (int i = 0; i < 30; ++i) m(i, 7) *= 1e-7;
  x(7, 0) = 1e7;
  const Full noise = Full::random(random, 30, 1, false);
  const FullySolved solved = fit<double>(
      context(), stacked(m, m), stacked((m * x) + noise, (m * x) - noise), "-ksp_type lsqr");
  EXPECT_TRUE(solved.converged());
  EXPECT_LT(distance(solved.x, x), 1e-3);
}

TEST_P(Lsqr, TakesEmptyRowsAndHeavyOnes) {
  const auto expect_fit = [&](const Triplets& a, const std::vector<double>& b,
                              const std::vector<double>& x) {
    for (const char* options :
         {"-ksp_type lsqr", "-pc_type auto", "-pc_type auto -ksp_rtol 1e-8"}) {
      LinearSolver solver(a.assemble(context()), options);
      Vector found = solver.make_vector();
      const SolveResult result = solver.solve(vector_of(solver.shape().columns, b), found);
      EXPECT_TRUE(result.converged()) << options << ": " << result.warning;
      EXPECT_THAT(entries_of(found), near(x, 1e-5)) << options;
    }
  };
  expect_fit(dense({{2, 1}, {0, 0}, {0, -1}}), {1, 1, 0}, {0.5, 0});
  for (const double w : {1e4, 1e8, 1e11}) {
    SCOPED_TRACE(w);
    expect_fit(dense({{2 * w, w}, {0, 0}, {0, -1}}), {w, 1, 0}, {0.5, 0});
    expect_fit(dense({{2, 1}, {0, 0}, {0, -w}}), {1, 1, 0}, {0.5, 0});
    // The point of x + y = 1 that is nearest to (2, 1).
    expect_fit(dense({{w, w}, {1, 0}, {0, 1}}), {w, 2, 1}, {1, 0});
  }
}

TEST_P(Lsqr, ScalesTheColumnsWithoutFormingTheNormalEquations) {
  constexpr int n = 100'000;  // whose square no memory holds
  Triplets a{.height = n + 1, .width = n};
  for (int j = 0; j < n; ++j) {
    a.add(j, j, 1);
    a.add(n, j, 1);
  }
  LinearSolver solver(a.assemble(context()), "-pc_type auto -ksp_rtol 1e-10");
  Vector x = solver.make_vector();
  EXPECT_TRUE(solver.solve(Vector(solver.shape().columns, 1.0), x).converged());
  EXPECT_THAT(entries_of(x), testing::Each(testing::DoubleNear(2.0 / (n + 1), 1e-10)));
}

TEST_P(Lsqr, CallsNoSquareSystemLeastSquaresUnlessItHasNoSolution) {
  const Triplets stiff = tridiagonal(200);
  const Solved solved =
      solve(context(), stiff, std::vector<double>(200, 1), "-ksp_type lsqr -ksp_rtol 1e-3");
  EXPECT_EQ(solved.reason, LinearReason::converged_rtol);

  std::vector<double> b = free_chain(20).times(sines(20));
  for (double& entry : b) entry += 1;
  const Solved fitted = solve(context(), free_chain(20), b, "-ksp_type lsqr");
  EXPECT_EQ(fitted.reason, LinearReason::converged_rtol_normal);
  EXPECT_NEAR(fitted.true_residual_norm, std::sqrt(20), 1e-9);
  EXPECT_THAT(fitted.warning, HasSubstr("no x matches b"));
}

TEST_P(Lsqr, TakesAGuessATransposeAndAMatrixFreeOperator) {
  Random random(173);
  const Full a = Full::random(random, 25, 10, false);
  const Full x = Full::random(random, 10, 1, false);
  const CsrMatrix matrix = rectangular<double>(context(), a);
  const auto& [rows, columns] = matrix.shape();
  const auto shell = make_operator<double>(
      matrix.shape(),
      [&](const Vector<double>& from, Vector<double>& to) { matrix.apply(from, to); },
      [&](const Vector<double>& from, Vector<double>& to) { matrix.apply_transpose(from, to); });
  LinearSolver solver(shell, "-ksp_type lsqr -ksp_rtol 1e-12 -ksp_initial_guess_nonzero");
  Vector found(columns, 3.0);
  EXPECT_TRUE(solver.solve(column_of<double>(rows, a * x), found).converged());
  EXPECT_LT(distance(full_of(found), x), 1e-10);

  Vector<double> y(rows);
  EXPECT_TRUE(
      solver.solve_transpose(column_of<double>(columns, a.transposed() * (a * x)), y).converged());
  EXPECT_LT(distance(full_of(y), a * x), 1e-10);
  EXPECT_THAT(error_of([&] { solver.configure("-ksp_type gmres"); }),
              HasSubstr("For least squares, use -ksp_type lsqr"));
}

}  // namespace
}  // namespace krait::test
