// -ksp_residual_norm and set_residual_scale(), against norms that are recomputed on the host.

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <string>
#include <utility>

#include "support/full.hpp"
#include "support/link.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;

KRAIT_ON_EACH_BACKEND(OtherNorms);

double norm_by_kind(const Full& v, const std::string& kind) {
  if (kind == "2") return v.norm();
  double norm = 0;
  for (const Number entry : v.entries)
    norm = kind == "1" ? norm + std::abs(entry) : std::max(norm, std::abs(entry));
  return norm;
}

std::vector<std::string> methods_with_a_residual() {
  std::vector<std::string> methods = all_methods();
  std::erase(methods, "minres");
  methods.emplace_back("lsqr");
  return methods;
}

/// A Hermitian definite system, whose couplings have a phase if T is complex.
template <class T>
struct Simulated {
  explicit Simulated(const Context& context)
      : rows(context, 36), matrix(sparse_of<T>(Shape(rows), a)) {}

  static Full entries() {
    Full a = Full::of(convection_diffusion(6, 0));
    for (int j = 0; j < a.width; ++j) {
      a(j, j) += 1 + (j % 3);
      for (int i = 0; i < j && is_complex<T>; ++i)
        a(j, i) = std::conj(a(i, j) *= std::polar(1.0, std::sin(i + j)));
    }
    return a;
  }

  double residual(const Vector<T>& x, const std::string& kind) const {
    return norm_by_kind(b - (a * full_of(x)), kind);
  }

  Random random{27};
  Full a = entries();
  Full b = Full::random(random, 36, 1, is_complex<T>);
  Full guess = Full::random(random, 36, 1, is_complex<T>);
  RowLayout rows;
  CsrMatrix<T> matrix;
};

/// OpenFOAM's test, at a scale that changes from solve to solve.
template <class T>
void expect_openfoams_test(const Context& context, const std::string& solver_options,
                           const std::string& kind) {
  SCOPED_TRACE(solver_options + kind);
  const Simulated<T> system(context);
  const Vector<T> b = column_of<T>(system.rows, system.b);
  const double slack = epsilon<T> > 1e-10 ? 1e-2 : 1e-8;
  LinearSolver<T> solver(system.matrix,
                         solver_options +
                             " -ksp_gmres_restart 3 -ksp_initial_guess_nonzero -ksp_atol 1e-4 "
                             "-ksp_converged_use_initial_residual_norm -ksp_rtol 1e-3 "
                             "-ksp_residual_norm " +
                             kind);
  for (const double scale : {0.5, 4e3, 1e9}) {  // which end by rtol, by atol, and at once
    solver.set_residual_scale(scale);
    std::vector<double> recomputed;
    std::vector<double> shown;
    solver.set_iterate_monitor([&](int /*iteration*/, const Vector<T>& iterate) {
      recomputed.push_back(system.residual(iterate, kind) / scale);
    });
    solver.set_monitor([&](int /*iteration*/, double norm) { shown.push_back(norm); });
    Vector<T> x = column_of<T>(system.rows, system.guess);
    solver.solve(b, x);
    ASSERT_EQ(shown.size(), recomputed.size());
    for (std::size_t k = 0; k < shown.size(); ++k)
      EXPECT_NEAR(shown[k], recomputed[k], slack * (recomputed[k] + (recomputed[0] / 1000)));
    const double enough = std::max(1e-4, 1e-3 * recomputed.front());
    const auto first_good =
        std::ranges::find_if(recomputed, [&](double norm) { return norm < enough; });

    // With no monitor the host may run ahead.
    solver.set_iterate_monitor({});
    solver.set_monitor({});
    x = column_of<T>(system.rows, system.guess);
    const SolveResult result = solver.solve(b, x);
    EXPECT_TRUE(result.converged());
    EXPECT_EQ(result.iterations, first_good - recomputed.begin());
    EXPECT_EQ(result.iterations == 0, scale == 1e9);
    EXPECT_NEAR(result.first_residual_norm, recomputed.front(), slack * recomputed.front());
    EXPECT_NEAR(result.residual_norm, system.residual(x, kind) / scale, slack * enough);
    EXPECT_NEAR(result.true_residual_norm, system.residual(x, "2"), slack * enough * scale);
  }
}

TEST_P(OtherNorms, EachMethodStopsAtTheFirstIterationThatMeetsTheTest) {
  detail::Runtime& runtime = detail::state_of(context());
  const auto own = runtime.link;
  if (!own) runtime.link = std::make_shared<LinkOverMpi>(runtime);
  for (const std::string& method : methods_with_a_residual()) {
    const std::string options = options_for(method, method == "lsqr" ? "none" : "sor");
    for (const std::string kind : {"1", "max"}) {
      expect_openfoams_test<double>(context(), options, kind);
#if KRAIT_WITH_COMPLEX
      expect_openfoams_test<Complex<double>>(context(), options, kind);
#endif
    }
  }
  runtime.link = own;
}

TEST_P(OtherNorms, HoldWithEachKindOfPreconditionerAndInSinglePrecision) {
  for (const std::string kind : {"1", "2", "max"}) {
    for (const std::string options :
         {"-pc_type auto", "-ksp_type cg -pc_type jacobi", "-ksp_type cg -pc_type none",
          "-pc_type none", "-ksp_type bcgs -pc_type jacobi"})
      expect_openfoams_test<double>(context(), options, kind);
    expect_openfoams_test<float>(context(), "-ksp_type cg -pc_type sor", kind);
  }
  expect_openfoams_test<double>(context(), "-ksp_type tfqmr -pc_type none", "1");
}

TEST_P(OtherNorms, AreRelativeToBByDefaultInAnyUnitsAndForManyRightHandSides) {
  const Simulated<double> system(context());
  for (const std::string kind : {"1", "2", "max"}) {
    for (const std::string method : {"cg", "gmres"}) {
      LinearSolver solver(
          system.matrix,
          options_for(method, "sor") + "-ksp_initial_guess_nonzero -ksp_residual_norm " + kind);
      std::vector b(6, column_of<double>(system.rows, system.b));
      std::vector x(6, column_of<double>(system.rows, system.guess));
      const double first = system.residual(x[0], kind);
      b[5].scale(0x1p300);
      x[5].scale(0x1p300);
      const std::vector results = solver.solve_many(b, x);
      x[5].scale(0x1p-300);
      const double wanted = 1e-5 * norm_by_kind(system.b, kind);
      EXPECT_LE(system.residual(x[0], kind), wanted);
      EXPECT_LE(system.residual(x[5], kind), wanted);
      EXPECT_NEAR(results[0].first_residual_norm, first, 1e-12 * first);
      EXPECT_NEAR(results[5].first_residual_norm * 0x1p-300, first, 1e-12 * first);
      EXPECT_EQ(results[5].iterations, results[0].iterations);

      solver.set_tolerances({.max_iterations = results[0].iterations - 1});
      x[0] = column_of<double>(system.rows, system.guess);
      solver.solve(b[0], x[0]);
      EXPECT_GT(system.residual(x[0], kind), wanted);
    }
  }
}

/// In its first product the operator is off by a little in every row, so CG's residual is wrong by
/// 5 times the tolerance in the 1-norm, but by only half the tolerance in the 2-norm.
TEST_P(OtherNorms, TheTrueResidualIsJudgedInTheSameNorm) {
  const Triplets a = tridiagonal(100, -1, 4, -1);
  const CsrMatrix matrix = a.assemble(context());
  const RowLayout& rows = matrix.shape().rows;
  const Vector b = vector_of(rows, sines(100));
  bool is_off = false;
  LinearSolver<double> solver(
      make_operator<double>(rows,
                            [&](const Vector<double>& v, Vector<double>& w) {
                              matrix.apply(v, w);
                              if (std::exchange(is_off, false)) w.axpy(5e-8, Vector(rows, 1.0));
                            }),
      "-ksp_type cg -ksp_residual_norm 1 -ksp_rtol 0 -ksp_atol 1e-7 -ksp_initial_guess_nonzero");
  solver.set_residual_scale(10);
  Vector x = matrix.make_vector();
  solver.solve(b, x);  // which also weighs the rows
  x.fill(0);
  is_off = true;
  const SolveResult result = solver.solve(b, x);
  EXPECT_TRUE(result.converged());
  EXPECT_THAT(result.warning, HasSubstr("went on"));
  const Full left = full_of(b) - (Full::of(a) * full_of(x));
  EXPECT_LE(norm_by_kind(left, "1"), 1e-6);
}

TEST_P(OtherNorms, TheLeastIterationsHoldAndANanIsNotLostInAMaximum) {
  const Triplets a = convection_diffusion(6, 0);
  const std::string options = "-ksp_type richardson -pc_type jacobi -ksp_residual_norm max ";
  EXPECT_EQ(solve(context(), a, sines(36), options + "-ksp_atol 9 -ksp_min_it 3").iterations, 3);
  std::vector<double> guess(36);
  guess[20] = std::nan("");
  const Solved solved = solve(context(), a, sines(36), options, guess);
  EXPECT_EQ(solved.reason, LinearReason::diverged_nanorinf);
  EXPECT_EQ(solved.iterations, 0);
}

TEST_P(OtherNorms, WhatCannotBeTestedIsAnError) {
  const Triplets a = tridiagonal(9);
  const auto error = [&](const std::string& options) {
    return error_of([&] { solve(context(), a, sines(9), "-ksp_residual_norm 1 " + options); });
  };
  for (const std::string obstacle : {"-ksp_type minres", "-ksp_type preonly",
                                     "-ksp_norm_type preconditioned", "-ksp_diagonal_scale"})
    EXPECT_THAT(error(obstacle), HasSubstr("can't be tested with " + obstacle));
  EXPECT_THAT(error("-ksp_gmres_basis_precision single"), HasSubstr("single-precision basis"));
  EXPECT_THAT(error("-ksp_pc_side left"), HasSubstr("-ksp_pc_side left"));

  LinearSolver solver(a.assemble(context()));
  for (const double scale : {0.0, -1.0, std::nan(""), std::numeric_limits<double>::infinity()})
    EXPECT_THAT(error_of([&] { solver.set_residual_scale(scale); }), HasSubstr("positive"));
}

}  // namespace
}  // namespace krait::test
