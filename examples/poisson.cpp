// Poisson's equation with a source of 1 and walls at 0: in 2-D, or in 3-D with -da_grid_z.
// The grid has the inner points only, and the matrix is not scaled by the spacing.

#include <array>
#include <optional>
#include <vector>

#include <fmt/core.h>

#include <krait/grid.hpp>
#include <krait/krait.hpp>

#include "outcome.hpp"

namespace {

/// 4 or 6 on the diagonal, and -1 for each neighbour.
struct Laplacian {
  static constexpr int fields = 1;

  template <class Scalar>
  KRAIT_HOST_DEVICE std::array<Scalar, 1> operator()(const krait::GridPoint& p,
                                                     const krait::Stencil<Scalar, 1>& u) const {
    Scalar sum = (p.mz > 1 ? 6 : 4) * u(0)[0];
    if (p.i > 0) sum -= u(-1)[0];
    if (p.i < p.mx - 1) sum -= u(1)[0];
    if (p.j > 0) sum -= u(0, -1)[0];
    if (p.j < p.my - 1) sum -= u(0, 1)[0];
    if (p.k > 0) sum -= u(0, 0, -1)[0];
    if (p.k < p.mz - 1) sum -= u(0, 0, 1)[0];
    return {sum};
  }
};

int solve_poisson(krait::Context& context) {
  std::optional<krait::ScopedStage> stage(std::in_place, context, "SetUp");
  const int layers =
      context.options().integer("-da_grid_z", 1, "Grid points along z; 1 is 2-D", {.least = 1});
  const krait::Grid grid(context, layers > 1 ? std::vector{32, 32, layers} : std::vector{32, 32},
                         1);
  const auto equations = krait::discretize(grid, Laplacian{});
  krait::CsrMatrix matrix = equations.make_matrix();
  krait::LinearSolver solver(matrix, "-ksp_type cg -pc_type jacobi");
  if (context.wants_help()) return 0;

  // At zero the differences take a step that is a power of two, so the entries come out exact.
  krait::Vector x = matrix.make_vector(0);
  const krait::Vector b = matrix.make_vector(1);
  equations.jacobian(x, matrix);
  solver.set_up();

  stage.emplace(context, "Solve");
  const krait::SolveResult result = solver.solve(b, x);
  context.print_line(fmt::format("{} unknowns: {} after {} iterations", grid.layout().size(),
                                 to_string(result.reason), result.iterations));
  context.print_line(fmt::format("True relative residual = {:.3e}, norm of x = {:.10e}",
                                 result.true_residual_norm / b.norm(), x.norm()));
  return conclude(context, result);
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, solve_poisson); }
