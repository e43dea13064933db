// Convection and diffusion, w·∇u - εΔu = f on the unit square with u = 0 on its edge. The source f
// is manufactured, so that u = sin(πx) sin(2πy). Try -help.

#include <array>
#include <cmath>
#include <numbers>
#include <optional>

#include <fmt/core.h>

#include <krait/grid.hpp>
#include <krait/krait.hpp>

#include "outcome.hpp"

namespace {

struct Transport {
  static constexpr int fields = 1;
  static constexpr std::array field_names{"u"};
  static constexpr double kx = std::numbers::pi;
  static constexpr double ky = 2 * std::numbers::pi;

  double wind_x;
  double wind_y;
  double diffusion;
  bool central;

  /// The exact solution.
  KRAIT_HOST_DEVICE std::array<double, 1> operator()(const krait::GridPoint& p) const {
    return {std::sin(kx * p.i * p.hx()) * std::sin(ky * p.j * p.hy())};
  }

  KRAIT_HOST_DEVICE double source(double x, double y) const {
    return (wind_x * kx * std::cos(kx * x) * std::sin(ky * y)) +
           (wind_y * ky * std::sin(kx * x) * std::cos(ky * y)) +
           (diffusion * ((kx * kx) + (ky * ky)) * std::sin(kx * x) * std::sin(ky * y));
  }

  /// The residual, times the area of a cell, as multigrid needs.
  template <class Scalar>
  KRAIT_HOST_DEVICE std::array<Scalar, 1> operator()(const krait::GridPoint& p,
                                                     const krait::Stencil<Scalar, 1>& u) const {
    const Scalar centre = u(0, 0)[0];
    if (p.i == 0 || p.i == p.mx - 1 || p.j == 0 || p.j == p.my - 1) return {centre};

    const auto along = [&](double wind, double h, Scalar before, Scalar after) {
      const Scalar upwind = wind > 0 ? centre - before : after - centre;
      const Scalar slope = (central ? (after - before) / 2 : upwind) / h;
      return (wind * slope) - (diffusion * (before - (2 * centre) + after) / (h * h));
    };
    const Scalar transport = along(wind_x, p.hx(), u(-1, 0)[0], u(1, 0)[0]) +
                             along(wind_y, p.hy(), u(0, -1)[0], u(0, 1)[0]);
    return {(transport - source(p.i * p.hx(), p.j * p.hy())) * p.hx() * p.hy()};
  }
};

Transport read_transport(const krait::Options& options) {
  return {.wind_x = options.real("-wind_x", 1, "The wind along x"),
          .wind_y = options.real("-wind_y", 0.5, "The wind along y"),
          .diffusion = options.real("-diffusion", 0.1, "The diffusion coefficient", {.least = 0}),
          .central = options.flag("-central", false,
                                  "Central differences, of second order, in place of upwind ones")};
}

int solve_transport(krait::Context& context) {
  std::optional<krait::ScopedStage> stage(std::in_place, context, "SetUp");
  const krait::Grid grid(context, {33, 33}, Transport::fields);
  const Transport transport = read_transport(context.options());
  // The equations are linear, but under Newton's method multigrid discretizes each coarse grid
  // afresh, which keeps it upwinded.
  krait::NonlinearSolver solver(krait::discretize(grid, transport),
                                "-snes_jacobian ad -ksp_rtol 1e-9 -ksp_pc_side right -pc_type mg");
  if (context.wants_help()) return 0;
  krait::Vector<double> u(grid.layout());

  stage.emplace(context, "Solve");
  const krait::NonlinearResult result = solver.solve(u);
  stage.reset();

  int iterations = 0;
  for (const krait::SolveResult& linear : result.linear_solves) iterations += linear.iterations;
  context.print_line(fmt::format("Number of KSP iterations = {}", iterations));
  print_error(context, u, krait::sample(grid, transport));
  return conclude(context, result);
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, solve_transport); }
