#include <krait/grid.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "support/backend.hpp"
#include "support/program.hpp"
#include "support/reference.hpp"

namespace krait::test {
namespace {

KRAIT_HOST_DEVICE inline bool on_wall(const GridPoint& p) {
  const auto at_end = [](int i, int m) { return m > 1 && (i == 0 || i == m - 1); };
  return at_end(p.i, p.mx) || at_end(p.j, p.my) || at_end(p.k, p.mz);
}

/// Each point's place in natural order, and its negative.
struct NaturalNumber {
  KRAIT_HOST_DEVICE std::array<double, 2> operator()(const GridPoint& p) const {
    const double number = p.i + (p.mx * (p.j + (p.my * p.k)));
    return {number, -number};
  }
};

/// A linear function with another weight for each arm of the star, and a product of two fields.
struct Mixture {
  static constexpr int fields = 2;

  template <class Scalar>
  KRAIT_HOST_DEVICE std::array<Scalar, 2> operator()(const GridPoint& p,
                                                     const Stencil<Scalar, 2>& x) const {
    Scalar sum = x(0)[0];
    if (p.i > 0) sum += 2 * x(-1)[0];
    if (p.i < p.mx - 1) sum += 3 * x(1)[0];
    if (p.j > 0) sum += 5 * x(0, -1)[0];
    if (p.j < p.my - 1) sum += 7 * x(0, 1)[0];
    if (p.k > 0) sum += 11 * x(0, 0, -1)[0];
    if (p.k < p.mz - 1) sum += 13 * x(0, 0, 1)[1];
    return {sum, x(0)[0] * x(0)[1]};
  }
};

/// -u'' + u^3 = f on the unit interval, where u = sin(pi x).
struct Cubic {
  static constexpr int fields = 1;

  template <class Scalar>
  KRAIT_HOST_DEVICE std::array<Scalar, 1> operator()(const GridPoint& p,
                                                     const Stencil<Scalar, 1>& x) const {
    const Scalar u = x(0)[0];
    if (on_wall(p)) return {u};
    constexpr double pi = std::numbers::pi;
    const double s = std::sin(pi * p.i * p.hx());
    const auto source = (u * u * u) - (pi * pi * s) - (s * s * s);
    return {(2 * u) - x(-1)[0] - x(1)[0] + static_cast<Scalar>(p.hx() * p.hx() * source)};
  }
};

struct ReadsOffTheGrid {
  static constexpr int fields = 1;

  template <class Scalar>
  KRAIT_HOST_DEVICE std::array<Scalar, 1> operator()(const GridPoint& /*p*/,
                                                     const Stencil<Scalar, 1>& x) const {
    return x(1);
  }
};

using testing::AllOf;
using testing::HasSubstr;
using Reals = std::vector<double>;

KRAIT_ON_EACH_BACKEND(Grids);

std::vector<std::vector<int>> shapes() { return {{2}, {9}, {2, 2}, {7, 3}, {3, 8}, {4, 3, 5}}; }

TEST_P(Grids, AreWrittenInNaturalOrder) {
  const Scratch scratch;
  const std::string path = from_first_rank(context(), scratch.path("x.bin"));
  for (const auto& shape : shapes()) {
    const Grid grid(context(), shape, 2);
    write_petsc_binary(path, sample(grid, NaturalNumber{}));
    if (context().rank() != 0) continue;
    Reals expected;
    for (int p = 0; p < grid.size(0) * grid.size(1) * grid.size(2); ++p) {
      expected.insert(expected.end(), {1.0 * p, -1.0 * p});
    }
    EXPECT_EQ(read_petsc_vector(path), expected);
  }
}

TEST_P(Grids, ResidualsSeeEachNeighbour) {
  for (const auto& shape : shapes()) {
    const Grid grid(context(), shape, 2);
    Vector<double> f(grid.layout());
    discretize(grid, Mixture{}).residual(sample(grid, NaturalNumber{}), f);

    Reals expected;
    for (Index local = 0; local < grid.layout().local_size() / 2; ++local) {
      const GridPoint p = grid.point(local);
      const double n = NaturalNumber{}(p)[0];
      EXPECT_EQ(grid.first_row_of(p.i, p.j, p.k), grid.layout().first_row() + (2 * local));
      const double layer = p.mx * p.my;
      const double sum = n + (p.i > 0 ? 2 * (n - 1) : 0) + (p.i < p.mx - 1 ? 3 * (n + 1) : 0) +
                         (p.j > 0 ? 5 * (n - p.mx) : 0) + (p.j < p.my - 1 ? 7 * (n + p.mx) : 0) +
                         (p.k > 0 ? 11 * (n - layer) : 0) - (p.k < p.mz - 1 ? 13 * (n + layer) : 0);
      expected.insert(expected.end(), {sum, -n * n});
    }
    EXPECT_EQ(entries_of(f), joined(grid.layout(), expected));
  }
}

TEST_P(Grids, JacobiansMatchCentralDifferences) {
  Random random(12);
  for (const auto& shape : shapes()) {
    const Grid grid(context(), shape, 2);
    const auto equations = discretize(grid, Mixture{});
    const auto size = static_cast<int>(grid.layout().size());
    Vector x = vector_of(grid.layout(), random.reals(size));
    const Vector v = vector_of(grid.layout(), random.reals(size));
    CsrMatrix jacobian = equations.make_matrix();
    equations.jacobian(x, jacobian);
    Vector product = jacobian.make_vector();
    jacobian.apply(v, product);

    // These are exact for a quadratic function.
    Vector ahead = jacobian.make_vector();
    Vector behind = jacobian.make_vector();
    x.axpy(0.5, v);
    equations.residual(x, ahead);
    x.axpy(-1, v);
    equations.residual(x, behind);
    ahead.axpy(-1, behind);
    EXPECT_THAT(entries_of(product), near(entries_of(ahead), 1e-6));

    x.axpy(0.5, v);
    equations.jacobian(x, jacobian, Differentiation::automatic);
    jacobian.apply(v, product);
    EXPECT_THAT(entries_of(product), near(entries_of(ahead), 1e-13));
  }
}

template <class T>
double cubic_error(const Context& context, int points, const char* options) {
  const Grid grid(context, {points}, 1);
  Vector<T> u(grid.layout());
  EXPECT_TRUE(NonlinearSolver(discretize<T>(grid, Cubic{}), options).solve(u).converged());
  double error = 0;
  for (int i = 0; const double value : entries_of(u)) {
    error = std::max(error, std::abs(value - std::sin(std::numbers::pi * i++ / (points - 1))));
  }
  return error;
}

TEST_P(Grids, AKnownSolutionIsApproachedAtSecondOrder) {
  EXPECT_NEAR(cubic_error<double>(context(), 17, "") / cubic_error<double>(context(), 33, ""), 4,
              0.02);
  EXPECT_LT(cubic_error<float>(context(), 17, ""), 5e-3);
}

TEST_P(Grids, ReadingOffTheGridGivesNan) {
  const Grid grid(context(), {5}, 1);
  Vector<double> x(grid.layout());
  EXPECT_EQ(NonlinearSolver(discretize(grid, ReadsOffTheGrid{})).solve(x).reason,
            NonlinearReason::diverged_fnorm_nan);
}

TEST_P(Grids, TakeTheirSizeFromOptions) {
  const Context context(with_device("-da_grid_y 5 -da_refine 2"));
  const Grid grid(context, {4, 4}, 3);
  EXPECT_EQ(grid.size(0), 13);
  EXPECT_EQ(grid.size(1), 17);
  EXPECT_EQ(grid.layout().size(), 13 * 17 * 3);
}

TEST_P(Grids, MisuseIsExplained) {
  EXPECT_THAT(error_of([&] { Grid(context(), {4, 1}, 1); }), HasSubstr("at least 2 points"));
  EXPECT_THAT(error_of([&] { Grid(context(), {}, 1); }), HasSubstr("1 to 3 dimensions"));
  EXPECT_THAT(error_of([&] { Grid(context(), {2'000'000'000, 2'000'000'000, 9}, 1); }),
              AllOf(HasSubstr("needs at least"), HasSubstr("PB")));
  const Grid grid(context(), {4}, 1);
  EXPECT_THAT(error_of([&] { discretize(grid, Mixture{}); }), HasSubstr("has 2 fields"));
  CsrMatrix foreign = tridiagonal(4).assemble(context());
  EXPECT_THAT(error_of([&] { discretize(grid, Cubic{}).jacobian(foreign.make_vector(), foreign); }),
              HasSubstr("make_matrix()"));
}

}  // namespace
}  // namespace krait::test
