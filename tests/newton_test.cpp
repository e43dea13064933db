#include <algorithm>
#include <cmath>
#include <functional>
#include <stdexcept>
#include <string>

#include "solver/forcing.hpp"
#include "solver/line_search.hpp"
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

/// Solves f(x) = 0 in four unknowns that are not coupled, with callbacks on the host.
Root find_root(const Context& context, const Function& f, const Function& slope, double guess,
               const std::string& options = "") {
  Triplets diagonal{.height = 4, .width = 4};
  for (int i = 0; i < 4; ++i) diagonal.add(i, i, 0);
  NonlinearSolver solver(
      diagonal.assemble(context),
      [&](const Vector<double>& x, Vector<double>& out) { apply_to_each(f, x, out.write()); },
      [&](const Vector<double>& x, CsrMatrix<double>& matrix) {
        apply_to_each(slope, x, matrix.write_values());
      },
      "-pc_type none " + options);
  Vector x(RowLayout(context, 4), guess);
  NonlinearResult result = solver.solve(x);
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

}  // namespace
}  // namespace krait::test
