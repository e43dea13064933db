// Multigrid on grids.

#include <array>
#include <string>
#include <vector>

#include <fmt/core.h>
#include <fmt/ranges.h>

#include "../../../benchmarks/diffusion.hpp"
#include "grid/transfer.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;
using Size = std::vector<int>;

KRAIT_ON_EACH_BACKEND(Multigrid);

struct Trilinear {
  KRAIT_HOST_DEVICE std::array<double, 2> operator()(const GridPoint& p) const {
    const double x = p.i * p.hx();
    const double y = p.j * p.hy();
    const double z = p.k * p.hz();
    return {1 + (2 * x) + (3 * y) + (5 * z), (1 + x) * (2 - y) * (3 + z)};
  }
};

/// A symmetric Laplacian whose walls are points of the grid, with rows of the identity.
struct Walled {
  static constexpr int fields = 1;

  template <class Scalar>
  KRAIT_HOST_DEVICE std::array<Scalar, 1> operator()(const GridPoint& p,
                                                     const Stencil<Scalar, 1>& u) const {
    const auto is_wall = [&](int i, int j) {
      return i == 0 || j == 0 || i == p.mx - 1 || j == p.my - 1;
    };
    const auto inner = [&](int di, int dj) {
      return is_wall(p.i + di, p.j + dj) ? Scalar{} : u(di, dj)[0];
    };
    if (is_wall(p.i, p.j)) return u(0);
    return {(4 * u(0)[0]) - inner(-1, 0) - inner(1, 0) - inner(0, -1) - inner(0, 1)};
  }
};

/// Poisson's equation as a textbook has it: over h squared, and not times the cell's volume.
struct Unweighted {
  static constexpr int fields = 1;

  KRAIT_HOST_DEVICE std::array<double, 1> operator()(const GridPoint& p,
                                                     const Stencil<double, 1>& u) const {
    return {(Walled{}(p, u)[0] / (p.hx() * p.hx())) - 1};
  }
};

/// With no flux through the walls, so a constant is in its null space.
struct Insulated {
  static constexpr int fields = 1;

  KRAIT_HOST_DEVICE std::array<float, 1> operator()(const GridPoint& p,
                                                    const Stencil<float, 1>& u) const {
    const auto flux = [&](bool exists, int di, int dj) {
      return exists ? u(0)[0] - u(di, dj)[0] : 0;
    };
    return {flux(p.i > 0, -1, 0) + flux(p.i < p.mx - 1, 1, 0) + flux(p.j > 0, 0, -1) +
            flux(p.j < p.my - 1, 0, 1)};
  }
};

/// Checks the residual, and returns CG's iterations.
int iterations_for(const CsrMatrix<double>& matrix, const std::string& options) {
  const Vector b = matrix.make_vector(1);
  Vector x = matrix.make_vector();
  const SolveResult result =
      LinearSolver(matrix, "-ksp_type cg -ksp_rtol 1e-8 -ksp_norm_type unpreconditioned " + options)
          .solve(b, x);
  Vector residual = matrix.make_vector();
  matrix.apply(x, residual);
  residual.axpy(-1, b);
  EXPECT_LT(residual.norm() / b.norm(), 1e-6) << options;
  return result.iterations;
}

TEST_P(Multigrid, InterpolationIsExactForTrilinearFields) {
  Random random(61);
  for (int round = 0; round < 12; ++round) {
    std::array<Size, 2> sizes;
    for (Size& size : sizes) {
      for (int axis = 0; axis <= round % 3; ++axis) size.push_back(2 + random.below(9));
    }
    const Grid from(context(), sizes[0], 2);
    const Grid to(context(), sizes[1], 2);
    Vector<double> values(to.layout());
    detail::interpolation<double>(from, to)->apply(sample(from, Trilinear{}), values);
    EXPECT_THAT(entries_of(values), near(entries_of(sample(to, Trilinear{})), 1e-13));
  }
}

/// Of a solver that must take few iterations.
Description description_for(const CsrMatrix<double>& matrix, const std::string& options) {
  EXPECT_LE(iterations_for(matrix, options), 12) << options;
  return LinearSolver(matrix, "-ksp_type cg " + options).describe();
}

TEST_P(Multigrid, GeometricTakesFewIterationsOnAnySize) {
  for (const Size& size :
       {Size{2, 2}, {3000}, {64, 64}, {97, 50}, {900, 2}, {3, 700}, {20, 17, 22}, {2, 40, 30}}) {
    const CsrMatrix matrix = Diffusion{}.matrix_on(Grid(context(), size, 1));
    EXPECT_LE(iterations_for(matrix, "-pc_type mg"), 12) << fmt::format("{}", size);
  }
}

TEST_P(Multigrid, GeometricCoarsensOnlyTheStrongAxes) {
  const CsrMatrix matrix = Diffusion{.anisotropy = 1e-3}.matrix_on(Grid(context(), {65, 65}, 1));
  const Description description = description_for(matrix, "-pc_type mg");
  const std::string third_finest = fmt::format("pc/level/{}/", description.number("pc/levels") - 3);
  EXPECT_EQ(description.number(third_finest + "rows"), 1105);
  EXPECT_EQ(description.number(third_finest + "nonzeros"), 9457);
  EXPECT_EQ(description.at(third_finest + "grid"), "[17,65,1]");
}

TEST_P(Multigrid, GeometricServesCgWhenWallsHaveRows) {
  for (const int side : {65, 70}) {
    const auto equations = discretize(Grid(context(), {side, side}, 1), Walled{});
    CsrMatrix matrix = equations.make_matrix();
    equations.jacobian(matrix.make_vector(), matrix);
    EXPECT_LE(iterations_for(matrix, "-pc_type mg"), 12);
  }
}

TEST_P(Multigrid, GeometricTakesTheLevelsAskedFor) {
  const CsrMatrix matrix = Diffusion{}.matrix_on(Grid(context(), {100, 100}, 1));
  const Description usual = description_for(matrix, "-pc_type mg");
  EXPECT_EQ(usual.number("pc/levels"), 4);
  EXPECT_EQ(usual.at("pc/cycle"), "v");
  const Description five = description_for(matrix, "-dmmg_nlevels 5 -pc_mg_cycle_type w");
  EXPECT_EQ(five.number("pc/levels"), 5);
  EXPECT_EQ(five.at("pc/cycle"), "w");
  const Description all =
      description_for(matrix, "-pc_type mg -pc_mg_levels 99 -pc_mg_galerkin both");
  EXPECT_EQ(all.at("pc/level/0/grid"), "[3,3,1]");
  const Description two = description_for(matrix, "-pc_type mg -pc_mg_levels 2");
  EXPECT_EQ(two.number("pc/levels"), 2);
  EXPECT_EQ(two.at("pc/level/0/pc/level/1/prefix"), "mg_coarse_mg_levels_1_");
}

TEST_P(Multigrid, GeometricTurnsToGalerkinForUnweightedEquations) {
  const Grid grid(context(), {70, 70}, 1);
  const auto origin_for = [&](const auto& function) {
    Vector x(grid.layout(), 1.0);
    NonlinearSolver solver(discretize(grid, function), "-pc_type mg");
    EXPECT_LE(solver.solve(x).linear_solves.at(0).iterations, 8);
    return solver.describe().at("pc/level/0/origin");
  };
  EXPECT_EQ(origin_for(Walled{}), "the equations");
  EXPECT_EQ(origin_for(Unweighted{}), "the Galerkin product");
}

TEST_P(Multigrid, GeometricSolvesASingularSystemInSinglePrecision) {
  const auto equations = discretize<float>(Grid(context(), {100, 100}, 1), Insulated{});
  CsrMatrix matrix = equations.make_matrix();
  equations.jacobian(matrix.make_vector(), matrix);
  Vector x = vector_of<float>(matrix.shape().rows, Random(62).reals(100 * 100));
  Vector b = matrix.make_vector();
  matrix.apply(x, b);
  const SolveResult result =
      LinearSolver(matrix, "-ksp_type cg -pc_type mg -ksp_constant_null_space").solve(b, x);
  EXPECT_TRUE(result.converged());
  EXPECT_LT(result.true_residual_norm / b.norm(), 1e-4);
}

TEST_P(Multigrid, GeometricNeedsAGrid) {
  const Triplets a = tridiagonal(5);
  EXPECT_THAT(error_of([&] { solve(context(), a, {1, 1, 1, 1, 1}, "-pc_type mg"); }),
              HasSubstr("use -pc_type gamg"));
  const CsrMatrix matrix = Diffusion{}.matrix_on(Grid(context(), {9, 9}, 1));
  EXPECT_THAT(error_of([&] { iterations_for(matrix, "-pc_type mg -pc_mg_galerkin none"); }),
              HasSubstr("under a NonlinearSolver"));
}

TEST_P(Multigrid, BothWorkInSinglePrecision) {
  const CsrMatrix matrix = Diffusion{}.matrix_on<float>(Grid(context(), {40, 50}, 1));
  const Vector b = matrix.make_vector(1);
  Vector x = matrix.make_vector();
  for (const char* type : {"-ksp_type cg -pc_type mg", "-ksp_type cg -pc_type gamg"}) {
    const SolveResult result = LinearSolver(matrix, type).solve(b, x);
    EXPECT_LE(result.iterations, 12);
    EXPECT_LT(result.true_residual_norm / b.norm(), 1e-3);
  }
}

TEST_P(Multigrid, AlgebraicCopesWithAnisotropyAndJumps) {
  for (const Size& size : {Size{96, 96}, {24, 24, 24}}) {
    const Grid grid(context(), size, 1);
    EXPECT_LE(iterations_for(Diffusion{}.matrix_on(grid), "-pc_type gamg"), 18);
    EXPECT_LE(iterations_for(Diffusion{.anisotropy = 1e-3}.matrix_on(grid), "-pc_type gamg"), 25);
    EXPECT_LE(iterations_for(Diffusion{.jump = 1e6}.matrix_on(grid), "-pc_type gamg"), 25);
  }
}

}  // namespace
}  // namespace krait::test
