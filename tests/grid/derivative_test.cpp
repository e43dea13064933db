#include <array>
#include <cmath>
#include <numbers>
#include <string>
#include <vector>

#include <krait/grid.hpp>

#include "support/backend.hpp"
#include "support/program.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;

KRAIT_ON_EACH_BACKEND(Derivatives);

/// Each field is a function of the point's first.
struct Elementary {
  static constexpr int fields = 13;

  template <class Scalar>
  KRAIT_HOST_DEVICE std::array<Scalar, fields> operator()(const GridPoint& /*p*/,
                                                          const Stencil<Scalar, fields>& u) const {
    using std::abs, std::atan, std::cosh, std::exp, std::fmax, std::fmin, std::log, std::pow;
    using std::acos, std::asin, std::atan2, std::cbrt, std::erf, std::expm1, std::hypot, std::log10,
        std::log1p;
    using std::sinh, std::sqrt, std::tan, std::tanh;
    const Scalar x = u(0)[0];
    return {exp(2 * x),
            log(x) / x,
            sqrt(x) + sqrt(0 * x),
            tan(x),
            atan(x) - tanh(x),
            sinh(x) * cosh(x),
            pow(x, x),
            pow(-x, 3),
            abs(1 - (4 * x)) + fmax(x, 1.0) + fmin(x, 1.0),
            (2 * asin(x)) + acos(x),
            log1p(expm1(x)) + log10(x),
            erf(x) + cbrt(x * x * x),
            hypot(3 * x, 4 * x) + atan2(x, 1 - x)};
  }
};

struct DoublesOnly {
  static constexpr int fields = 2;
  static constexpr std::array field_names{"a<b", "\"c\" & \x01\xE4 \xC3\xA4"};

  KRAIT_HOST_DEVICE std::array<double, 2> operator()(const GridPoint& p,
                                                     const Stencil<double, 2>& u) const {
    return {u(0)[0] - p.i, u(0)[1] + p.j};
  }
};

TEST_P(Derivatives, OfElementaryFunctionsAreExact) {
  const auto equations = discretize(Grid(context(), {2}, Elementary::fields), Elementary{});
  CsrMatrix jacobian = equations.make_matrix();
  const double x = 0.5;
  equations.jacobian(jacobian.make_vector(x), jacobian, Differentiation::automatic);
  Vector row_sums = jacobian.make_vector();
  jacobian.apply(jacobian.make_vector(1), row_sums);

  std::vector<double> slopes = entries_of(row_sums);
  slopes.resize(Elementary::fields);
  EXPECT_THAT(slopes,
              near({2 * std::exp(2 * x), (1 - std::log(x)) / (x * x), 0.5 / std::sqrt(x),
                    std::pow(std::cos(x), -2), (1 / (1 + (x * x))) - std::pow(std::cosh(x), -2),
                    std::cosh(2 * x), std::pow(x, x) * (std::log(x) + 1), -3 * x * x, 5,
                    1 / std::sqrt(1 - (x * x)), 1 + (1 / (x * std::numbers::ln10)),
                    (2 * std::numbers::inv_sqrtpi * std::exp(-x * x)) + 1, 7},
                   1e-14));
}

TEST_P(Derivatives, NeedATemplate) {
  const auto equations = discretize(Grid(context(), {3, 2}, 2), DoublesOnly{});
  EXPECT_THAT(error_of([&] { NonlinearSolver(equations, "-snes_jacobian ad"); }),
              HasSubstr("a template on its scalar type"));
}

TEST_P(Derivatives, OfAPlainFunctionGiveASolutionWithItsNamesEscaped) {
  const Scratch scratch;
  const std::string path = from_first_rank(context(), scratch.path("x.vts"));
  const Grid grid(context(), {3, 2}, 2);
  Vector<double> x(grid.layout());
  NonlinearSolver(discretize(grid, DoublesOnly{}), "-pc_type none -snes_view_solution vtk:" + path)
      .solve(x);
  if (context().rank() != 0) return;
  EXPECT_THAT(contents_of(path),
              HasSubstr("Name=\"a&lt;b\" format=\"ascii\">\n0\n1\n2\n0\n1\n2\n<"));
  EXPECT_THAT(contents_of(path), HasSubstr("Name=\"&quot;c&quot; &amp;  \xC3\xA4\""));
  EXPECT_THAT(contents_of(path), HasSubstr(">\n0 0 0\n0.5 0 0\n1 0 0\n0 1 0\n0.5 1 0\n1 1 0\n<"));
}

}  // namespace
}  // namespace krait::test
