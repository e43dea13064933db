#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <stdexcept>
#include <string>

#include "newton/forcing.hpp"
#include "newton/line_search.hpp"
#include "support/backend.hpp"
#include "support/reference.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;
using Function = std::function<double(double)>;

KRAIT_ON_EACH_BACKEND(Newton);

struct Root : NonlinearResult {
  double x;
};

void apply_to_each(const Function& function, const Vector<double>& x, const View<double>& out) {
  for (std::size_t i = 0; const double value : x.read()) out[i++] = function(value);
}

/// For f(x) = 0 in four unknowns that are not coupled, with callbacks on the host.
NonlinearSolver<double> root_finder(const Context& context, const Function& f,
                                    const Function& slope, const std::string& options = "") {
  Triplets diagonal{.height = 4, .width = 4};
  for (int i = 0; i < 4; ++i) diagonal.add(i, i, 0);
  return {diagonal.assemble(context),
          [=](const Vector<double>& x, Vector<double>& out) { apply_to_each(f, x, out.write()); },
          [=](const Vector<double>& x, CsrMatrix<double>& matrix) {
            apply_to_each(slope, x, matrix.write_values());
          },
          "-pc_type none " + options};
}

Root find_root(const Context& context, const Function& f, const Function& slope, double guess,
               const std::string& options = "") {
  Vector x(RowLayout(context, 4), guess);
  NonlinearResult result = root_finder(context, f, slope, options).solve(x);
  return {std::move(result), entries_of(x).front()};
}

double square_less_two(double x) { return (x * x) - 2; }
double twice(double x) { return 2 * x; }
double arctangent(double x) { return std::atan(x); }
double arctangent_slope(double x) { return 1 / (1 + (x * x)); }

TEST_P(Newton, TakesHeronsStepsToTheRootOfTwo) {
  const Root root = find_root(context(), square_less_two, twice, 1);
  EXPECT_EQ(root.reason, NonlinearReason::converged_fnorm_relative);
  EXPECT_EQ(root.iterations, 4);
  EXPECT_EQ(root.linear_solves.size(), 4);
  EXPECT_NEAR(root.x, 665857.0 / 470832, 1e-15);
  EXPECT_THAT(root.residual_norms, near({2, 2.0 / 4, 2.0 / 144, 2.0 / 166464, 0}, 1e-10));
}

TEST_P(Newton, BacktracksWhereFullStepsDiverge) {
  EXPECT_NEAR(find_root(context(), arctangent, arctangent_slope, 10).x, 0, 1e-7);
  EXPECT_FALSE(find_root(context(), arctangent, arctangent_slope, 10, "-snes_linesearch_type basic")
                   .converged());
}

TEST_P(Newton, BacktracksIntoTheFunctionsDomain) {
  const Root root = find_root(
      context(), [](double x) { return std::log(x); }, [](double x) { return 1 / x; }, 20);
  EXPECT_TRUE(root.converged());
  EXPECT_NEAR(root.x, 1, 1e-7);
}

TEST_P(Newton, GivesEachReason) {
  using enum NonlinearReason;
  const auto reason = [&](const Function& slope, double guess, const std::string& options = "") {
    return find_root(context(), square_less_two, slope, guess, options).reason;
  };
  EXPECT_EQ(reason(twice, 1, "-snes_atol 0.1"), converged_fnorm_abs);
  EXPECT_EQ(reason(twice, 1, "-snes_stol 0.1"), converged_snorm_relative);
  EXPECT_EQ(reason(twice, 1, "-snes_max_it 2"), diverged_max_it);
  EXPECT_EQ(reason(twice, 1, "-snes_max_funcs 2"), diverged_function_count);
  EXPECT_EQ(reason(twice, 1e-4, "-snes_linesearch_type basic"), diverged_dtol);
  EXPECT_EQ(reason(twice, std::nan("")), diverged_fnorm_nan);
  EXPECT_EQ(reason(twice, 0), diverged_linear_solve);
  EXPECT_EQ(reason([](double x) { return -x; }, 1), diverged_line_search);
}

TEST_P(Newton, KeepsTheLastGoodIterate) {
  EXPECT_EQ(find_root(context(), square_less_two, [](double x) { return -x; }, 1).x, 1);
}

TEST_P(Newton, PassesOnACallbacksException) {
  const auto refuse = [](double) -> double { throw std::domain_error("no slope"); };
  EXPECT_THROW(find_root(context(), square_less_two, refuse, 1), std::domain_error);
  EXPECT_THAT(
      error_of([&] { NonlinearSolver<double>(tridiagonal(2).assemble(context()), {}, {}); }),
      HasSubstr("needs both"));
}

TEST_P(Newton, TakesANewMatrixFromTheJacobianFunction) {
  const Triplets a = tridiagonal(3);
  const auto matrix = a.assemble(context());
  const Vector b = vector_of(matrix.shape().rows, {0, 0, 4});
  NonlinearSolver solver(
      dense({{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}).assemble(context()),
      [&](const Vector<double>& x, Vector<double>& f) {
        matrix.apply(x, f);
        f.axpy(-1, b);
      },
      [&](const Vector<double>& /*x*/, CsrMatrix<double>& j) { j = a.assemble(context()); });
  Vector x = matrix.make_vector();
  EXPECT_EQ(solver.solve(x).iterations, 1);
  EXPECT_THAT(entries_of(x), near({1, 2, 3}, 1e-12));
}

TEST_P(Newton, LagsTheJacobian) {
  const auto slopes_taken_at = [&](const std::string& lag) {
    std::vector<double> places;
    const auto slope = [&](double x) { return places.push_back(x), 2 * x; };
    find_root(context(), square_less_two, slope, 1, "-snes_max_it 3 -snes_lag_jacobian " + lag);
    places.erase(std::ranges::unique(places).begin(), places.end());
    return places;
  };
  // With the slope at 1, the iterates are 1.5 and 1.375.
  EXPECT_THAT(slopes_taken_at("2"), near({1, 1.375}, 1e-15));
  EXPECT_THAT(slopes_taken_at("-2"), near({1}, 0));
  EXPECT_THAT(error_of([&] { slopes_taken_at("-1"); }), HasSubstr("-2 to make the Jacobian once"));
}

TEST_P(Newton, LagsThePreconditioner) {
  // With preonly, a step is F over the slope that Jacobi was last set up for: 2, 2, then 2.75.
  const Root root =
      find_root(context(), square_less_two, twice, 1,
                "-snes_max_it 3 -ksp_type preonly -pc_type jacobi -snes_lag_preconditioner 2");
  EXPECT_NEAR(root.x, 1.375 - (square_less_two(1.375) / 2.75), 1e-15);
}

TEST_P(Newton, AMatrixFreeOperatorNeedsNoTrueJacobian) {
  const Root root = find_root(
      context(), square_less_two, [](double) { return 100; }, 1,
      "-snes_mf_operator -pc_type jacobi");
  EXPECT_THAT(root.residual_norms, near({2, 2.0 / 4, 2.0 / 144, 2.0 / 166464, 0}, 1e-6));
}

TEST_P(Newton, RefusesWhatNeedsAGrid) {
  for (const char* options :
       {"-snes_jacobian ad", "-snes_grid_sequence 1", "-snes_view_solution vtk:x.vts"}) {
    EXPECT_THAT(error_of([&] { find_root(context(), square_less_two, twice, 1, options); }),
                testing::ContainsRegex("needs a .* [Gg]rid"));
  }
}

TEST(Forcing, FollowsEisenstatAndWalker) {
  const Context context("-snes_ksp_ew_alpha 2 -snes_ksp_ew_rtol0 0.5");
  detail::Forcing forcing(context.options());
  const std::vector<double> norms{1, 0.1, 0.01, 0.02};
  std::vector<double> tolerances;
  for (std::size_t known = 1; known <= norms.size(); ++known) {
    tolerances.push_back(forcing.next(std::span(norms).first(known)));
  }
  EXPECT_THAT(tolerances, near({0.5, 0.25, 0.01, 0.9}, 1e-15));
}

TEST(LineSearch, FindsTheMinimumOfAQuadratic) {
  // |F|^2 / 2 = 1/2 - t + 2 t^2, which is least at 1/4.
  const Context context;
  const auto part = detail::LineSearch(context.options()).search(1, -1, [](double t) {
    return std::sqrt(1 - (2 * t) + (4 * t * t));
  });
  EXPECT_NEAR(part.value_or(0), 0.25, 1e-14);
}

TEST_P(Newton, TakesTolerancesAndAMonitorInCode) {
  NonlinearSolver solver =
      root_finder(context(), square_less_two, [](double x) { return 2 * x; }, "-snes_rtol 0.25");
  EXPECT_EQ(solver.tolerances().relative, 0.25);
  solver.set_tolerances({.max_iterations = 2});
  std::vector<double> norms;
  solver.set_monitor([&](int step, double norm) {
    EXPECT_EQ(step, norms.size());
    norms.push_back(norm);
  });
  Vector x(RowLayout(context(), 4), 1.0);
  EXPECT_EQ(solver.solve(x).reason, NonlinearReason::diverged_max_it);
  EXPECT_THAT(norms, near({2, 0.5, 1.0 / 72}, 1e-14));  // at x = 1, 3/2 and 17/12
  EXPECT_EQ(solver.describe().number("snes/max_it"), 2);
  EXPECT_EQ(solver.describe().number("snes/linear_iterations"), 2);
  EXPECT_THAT(error_of([&] { solver.set_tolerances({.step = -1}); }), HasSubstr("step tolerance"));
}

TEST_P(Newton, DescribesItselfItsLastSolveAndItsLinearSolver) {
  int evaluations = 0;
  const auto counted = [&](double x) {
    ++evaluations;
    return square_less_two(x);
  };
  NonlinearSolver solver = root_finder(context(), counted, twice,
                                       "-snes_rtol 1e-6 -snes_linesearch_alpha 0.01 -snes_view");
  EXPECT_EQ(solver.describe().number("snes/evaluations"), 0);
  Vector x(RowLayout(context(), 4), 1.0);
  const std::string printed = output_of(context(), [&] { solver.solve(x); });

  const Description description = solver.describe();
  EXPECT_EQ(printed, from_first_rank(context(), description.text()));
  EXPECT_EQ(description.at("snes/type"), "newtonls");
  EXPECT_EQ(description.number("snes/rtol"), 1e-6);
  EXPECT_EQ(description.number("snes/linear_iterations"), 4);  // one for each step
  EXPECT_EQ(description.number("snes/evaluations") * x.layout().local_size(), evaluations);
  EXPECT_EQ(description.at("snes/line_search/type"), "bt");
  EXPECT_EQ(description.number("snes/line_search/alpha"), 0.01);
  EXPECT_EQ(description.at("ksp"), solver.linear_solver().describe().at("ksp"));
  EXPECT_EQ(description.at("pc/type"), "none");
}

TEST_P(Newton, ItsLinearSolverIsConfiguredInCode) {
  NonlinearSolver solver = root_finder(context(), square_less_two, [](double x) { return 2 * x; });
  LinearSolver<double>& linear = solver.linear_solver();
  linear.configure("-ksp_type cg -pc_type bjacobi");
  linear.sub_solver("sub").configure("-pc_type sor");
  EXPECT_EQ(solver.describe().at("ksp/type"), "cg");
  EXPECT_EQ(solver.describe().at("pc/solver/pc/type"), "sor");
  int first_tests = 0;
  linear.set_monitor([&](int iteration, double) { first_tests += iteration == 0 ? 1 : 0; });
  Vector x(RowLayout(context(), 4), 1.0);
  const int steps = solver.solve(x).iterations;
  EXPECT_EQ(first_tests, steps);

  // The last Jacobian stays, as for an adjoint problem.
  Vector<double> y(x.layout());
  linear.solve_transpose(x, y);
  EXPECT_THAT(entries_of(y), near(std::vector(4, 0.5), 1e-5));
}

TEST_P(Newton, ADifferencedJacobianEndsWithTheSolve) {
  NonlinearSolver solver =
      root_finder(context(), square_less_two, [](double x) { return 2 * x; }, "-snes_mf_operator");
  Vector x(RowLayout(context(), 4), 1.0);
  Vector y = x;
  EXPECT_TRUE(solver.solve(x).converged());
  EXPECT_THAT(error_of([&] { solver.linear_solver().solve(x, y); }),
              HasSubstr("only within Newton's"));
}

TEST_P(Newton, ASmallStepIsNoConvergenceWhileFIsLarge) {
  for (const char* options : {"-ksp_atol 1e-3", "-ksp_rtol 1", "-snes_linesearch_maxstep 1e-9"}) {
    EXPECT_EQ(find_root(context(), square_less_two, twice, 1.414, options).reason,
              NonlinearReason::diverged_stalled)
        << options;
  }
  const Root root = find_root(context(), square_less_two, twice, 1, "-snes_rtol 0 -snes_atol 0");
  EXPECT_EQ(root.reason, NonlinearReason::converged_snorm_relative);
  EXPECT_NEAR(root.x, std::numbers::sqrt2, 1e-15);
}

/// F = (p (x0 - 1), q (x1^3 + c x1 - (8 + 2 c) x0)), whose root is (1, 2).
std::vector<double> root_beside_penalty(const Context& context, double p, double q, double c,
                                        const std::vector<double>& guess,
                                        const std::string& options) {
  const RowLayout layout(context, 2);
  NonlinearSolver solver(
      dense({{1, 0}, {1, 1}}).assemble(context),
      [&](const Vector<double>& at, Vector<double>& f) {
        const std::vector x = entries_of(at);
        f = vector_of(layout, {p * (x[0] - 1),
                               q * (std::pow(x[1], 3) + (c * x[1]) - ((8 + (2 * c)) * x[0]))});
      },
      [&](const Vector<double>& at, CsrMatrix<double>& j) {
        const double x = entries_of(at)[1];
        j = dense({{p, 0}, {-(8 + (2 * c)) * q, q * ((3 * x * x) + c)}}).assemble(context);
      },
      options);
  Vector x = vector_of(layout, guess);
  EXPECT_TRUE(solver.solve(x).converged());
  return entries_of(x);
}

TEST_P(Newton, PenaltyRowsHideNoOthers) {
  for (const char* options : {"", "-pc_type jacobi -ksp_pc_side right", "-snes_ksp_ew",
                              "-snes_linesearch_type basic", "-snes_mf_operator"}) {
    for (const auto& [p, q] : {std::pair(1e12, 1.0), {1e30, 1}, {1, 1e-30}, {1e-60, 1e-60}}) {
      SCOPED_TRACE(testing::Message() << options << ' ' << p << ' ' << q);
      if (p < 1e-50 && *options != 0) continue;
      EXPECT_THAT(root_beside_penalty(context(), p, q, 1, {0.99, 0}, options), near({1, 2}, 1e-6));
    }
  }
}

TEST_P(Newton, NorDoThoseBesideARowThatStartsNearlySingular) {
  for (const double p : {1e12, 1e30}) {
    for (const double start : {1e-3, 1e-2, 0.1}) {
      EXPECT_THAT(root_beside_penalty(context(), p, 1, 0, {0.99, start}, ""), near({1, 2}, 1e-6))
          << p << ' ' << start;
    }
  }
}

}  // namespace
}  // namespace krait::test
