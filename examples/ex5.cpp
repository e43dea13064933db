// Bratu's equation, -Δu - λ exp(u) = f on the unit square with u = 0 on its edge, with the options
// and the residuals of PETSc's ex5. As there, f is manufactured unless -mms 0 is given. Try -help.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>

#include <fmt/core.h>

#include <krait/grid.hpp>
#include <krait/krait.hpp>

#include "outcome.hpp"

namespace {

/// A manufactured solution. The differences are exact for the first, and of second order for the
/// second.
struct Solution {
  int number;

  KRAIT_HOST_DEVICE std::array<double, 1> operator()(const krait::GridPoint& p) const {
    return {along(p.i * p.hx()) * along(p.j * p.hy())};
  }

  KRAIT_HOST_DEVICE double laplacian(const krait::GridPoint& p) const {
    const double of_x = along(p.i * p.hx());
    const double of_y = along(p.j * p.hy());
    return number == 1 ? -2 * (of_x + of_y) : -2 * pi * pi * of_x * of_y;
  }

 private:
  static constexpr double pi = std::numbers::pi;

  KRAIT_HOST_DEVICE double along(double t) const {
    return number == 1 ? t * (1 - t) : std::sin(pi * t);
  }
};

struct Bratu {
  static constexpr int fields = 1;
  static constexpr int flops = 11;
  static constexpr std::array field_names{"u"};

  double lambda;
  Solution exact;

  /// The first guess grows as the root of the distance from the edge.
  KRAIT_HOST_DEVICE std::array<double, 1> operator()(const krait::GridPoint& p) const {
    const double distance =
        std::min(std::min(p.i, p.mx - 1 - p.i) * p.hx(), std::min(p.j, p.my - 1 - p.j) * p.hy());
    return {lambda / (lambda + 1) * std::sqrt(distance)};
  }

  /// The residual, times the area of a cell.
  template <class Scalar>
  KRAIT_HOST_DEVICE std::array<Scalar, 1> operator()(const krait::GridPoint& p,
                                                     const krait::Stencil<Scalar, 1>& u) const {
    using std::exp;
    const auto on_edge = [&](int di, int dj) {
      return p.i + di == 0 || p.i + di == p.mx - 1 || p.j + dj == 0 || p.j + dj == p.my - 1;
    };
    const double aspect = p.hy() / p.hx();
    const Scalar centre = u(0, 0)[0];
    if (on_edge(0, 0)) return {2 * (aspect + (1 / aspect)) * centre};

    // Taking the edge's known zero, and not its unknown, keeps the Jacobian symmetric.
    const auto at = [&](int di, int dj) { return on_edge(di, dj) ? Scalar(0) : u(di, dj)[0]; };
    const Scalar diffusion = (((2 * centre) - at(-1, 0) - at(1, 0)) * aspect) +
                             (((2 * centre) - at(0, -1) - at(0, 1)) / aspect);
    const double f = exact.number == 0 ? 0 : -exact.laplacian(p) - (lambda * exp(exact(p)[0]));
    return {diffusion - (p.hx() * p.hy() * ((lambda * exp(centre)) + f))};
  }
};

Bratu read_bratu(const krait::Options& options) {
  return {.lambda = options.real("-par", 6, "Bratu's lambda", {.least = 0, .most = 6.81}),
          .exact = {options.integer("-mms", 1,
                                    "The solution: 1 is x(1-x) y(1-y), 2 is sin(pi x) sin(pi y), "
                                    "and 0 is Bratu's own, with no source",
                                    {.least = 0, .most = 2})}};
}

int solve_bratu(krait::Context& context) {
  std::optional<krait::ScopedStage> stage(std::in_place, context, "SetUp");
  const krait::Grid grid(context, {4, 4}, Bratu::fields);
  const Bratu bratu = read_bratu(context.options());
  krait::NonlinearSolver solver(krait::discretize(grid, bratu), "-snes_jacobian ad");
  if (context.wants_help()) return 0;
  krait::Vector u = krait::sample(grid, bratu);

  stage.emplace(context, "Solve");
  const krait::NonlinearResult result = solver.solve(u);
  stage.reset();

  context.print_line(fmt::format("Number of SNES iterations = {}", result.iterations));
  if (bratu.exact.number != 0) print_error(context, u, krait::sample(grid, bratu.exact));
  return conclude(context, result);
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, solve_bratu); }
