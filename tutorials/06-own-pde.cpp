// -Laplace(u) + u^3 = f on the unit square, with u = 0 on the walls. f is such that the solution is
// u = 16 x (1 - x) y (1 - y), which the five-point stencil gets exactly.

#include <array>
#include <iostream>

#include <krait/grid.hpp>
#include <krait/krait.hpp>

namespace {

struct Cubic {
  static constexpr int fields = 1;

  template <class Scalar>
  KRAIT_HOST_DEVICE std::array<Scalar, 1> operator()(const krait::GridPoint& p,
                                                     const krait::Stencil<Scalar, 1>& u) const {
    const Scalar here = u(0)[0];
    if (p.i == 0 || p.j == 0 || p.i == p.mx - 1 || p.j == p.my - 1) return {here};

    const double along_x = p.i * p.hx() * (1 - (p.i * p.hx()));
    const double along_y = p.j * p.hy() * (1 - (p.j * p.hy()));
    const double exact = 16 * along_x * along_y;
    const double f = (32 * (along_x + along_y)) + (exact * exact * exact);

    const Scalar uxx = (u(-1)[0] - (2 * here) + u(1)[0]) / (p.hx() * p.hx());
    const Scalar uyy = (u(0, -1)[0] - (2 * here) + u(0, 1)[0]) / (p.hy() * p.hy());
    return {(-uxx - uyy + (here * here * here) - f) * p.hx() * p.hy()};
  }
};

int run(krait::Context& context) {
  const krait::Grid grid(context, {65, 65}, Cubic::fields);
  krait::NonlinearSolver solver(krait::discretize(grid, Cubic{}), "-pc_type mg -snes_jacobian ad");
  krait::Vector<double> u(grid.layout(), 0);
  const krait::NonlinearResult result = solver.solve(u);

  const krait::GlobalIndex row =
      grid.first_row_of(grid.size(0) / 2, grid.size(1) / 2) - grid.layout().first_row();
  if (row >= 0 && row < grid.layout().local_size()) {
    std::cout << "The middle is at " << u.read()[row] << '\n';
  }
  return result.converged() ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, run); }
