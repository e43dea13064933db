// Linear elasticity on trilinear hexahedra: a unit cube, clamped at x = 0 and free on its other
// faces, under a body force that is manufactured for a known displacement. Try -help.

#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <vector>

#include <fmt/core.h>

#include <krait/grid.hpp>
#include <krait/krait.hpp>

#include "outcome.hpp"

namespace {

using Triple = std::array<double, 3>;

/// Lamé's constants.
struct Material {
  double lambda;
  double mu;
};

struct Position {
  KRAIT_HOST_DEVICE Triple operator()(const krait::GridPoint& p) const {
    return {p.i * p.hx(), p.j * p.hy(), p.k * p.hz()};
  }
};

/// The bump sin²(πx) sin²(πy) sin²(πz), differentiated along the axes a and b if they are given.
KRAIT_HOST_DEVICE double bump(const krait::GridPoint& p, int a = -1, int b = -1) {
  constexpr double k = 2 * std::numbers::pi;
  double product = 1;
  for (int axis = 0; axis < 3; ++axis) {
    const double t = k * Position{}(p)[axis];
    const Triple derivatives{1 - std::cos(t), k * std::sin(t), k * k * std::cos(t)};
    product *= derivatives[(a == axis ? 1 : 0) + (b == axis ? 1 : 0)] / 2;
  }
  return product;
}

/// The exact displacement. It vanishes with its gradient on every face, clamped or free.
struct Displacement {
  KRAIT_HOST_DEVICE Triple operator()(const krait::GridPoint& p) const {
    return {bump(p), bump(p), bump(p)};
  }
};

/// Its body force, -μΔu - (λ + μ)∇(∇·u), times the volume that belongs to the node.
struct Load {
  Material material;

  KRAIT_HOST_DEVICE Triple operator()(const krait::GridPoint& p) const {
    Triple force{};
    if (p.i == 0) return force;
    const auto width = [](int i, int points) {
      return (i == 0 || i == points - 1 ? 0.5 : 1) / (points - 1);
    };
    const double volume = width(p.i, p.mx) * width(p.j, p.my) * width(p.k, p.mz);
    const auto [lambda, mu] = material;
    for (int a = 0; a < 3; ++a) {
      for (int b = 0; b < 3; ++b) {
        force[a] -= volume * ((mu * bump(p, b, b)) + ((lambda + mu) * bump(p, a, b)));
      }
    }
    return force;
  }
};

/// An element has 8 corners, numbered by a bit for each axis, with 3 unknowns at each.
constexpr int element_size = 24;
using ElementMatrix = std::array<std::array<double, element_size>, element_size>;

int side(int corner, int axis) { return (corner >> axis) & 1; }

/// The integral of ∂φ/∂a ∂ψ/∂b over an element of size h, where φ and ψ are the shape functions
/// of two corners. It is a product of three integrals of straight lines.
double integral(const Triple& h, int phi, int a, int psi, int b) {
  double product = 1;
  for (int axis = 0; axis < 3; ++axis) {
    const auto mean = [&](int corner, int along) {
      return along == axis ? ((2 * side(corner, axis)) - 1) / h[axis] : 0.5;
    };
    if (a == axis || b == axis) {
      product *= h[axis] * mean(phi, a) * mean(psi, b);
    } else {
      product *= h[axis] / (side(phi, axis) == side(psi, axis) ? 3 : 6);
    }
  }
  return product;
}

ElementMatrix element_matrix(const Triple& h, const Material& material) {
  ElementMatrix matrix{};
  for (int row = 0; row < element_size; ++row) {
    for (int column = 0; column <= row; ++column) {
      const auto term = [&](int a, int b) { return integral(h, row / 3, a, column / 3, b); };
      const int a = row % 3;
      const int b = column % 3;
      const double laplacian = a == b ? term(0, 0) + term(1, 1) + term(2, 2) : 0;
      matrix[row][column] = matrix[column][row] =
          (material.lambda * term(a, b)) + (material.mu * (term(b, a) + laplacian));
    }
  }
  return matrix;
}

/// Each rank adds the elements whose lowest corner it owns; Krait sends on the others' rows.
krait::CsrMatrix<double> assemble(const krait::Grid& grid, const Material& material) {
  const Triple h{1.0 / (grid.size(0) - 1), 1.0 / (grid.size(1) - 1), 1.0 / (grid.size(2) - 1)};
  const ElementMatrix element = element_matrix(h, material);
  std::vector<krait::GlobalIndex> rows;
  std::vector<krait::GlobalIndex> columns;
  std::vector<double> values;
  for (krait::Index node = 0; node < grid.layout().local_size() / 3; ++node) {
    const krait::GridPoint p = grid.point(node);
    if (p.i == p.mx - 1 || p.j == p.my - 1 || p.k == p.mz - 1) continue;

    std::array<krait::GlobalIndex, element_size> global{};
    for (int n = 0; n < element_size; ++n) {
      const int corner = n / 3;
      global[n] = (n % 3) + grid.first_row_of(p.i + side(corner, 0), p.j + side(corner, 1),
                                              p.k + side(corner, 2));
    }
    const auto clamped = [&](int n) { return p.i + side(n / 3, 0) == 0; };
    for (int row = 0; row < element_size; ++row) {
      for (int column = 0; column < element_size; ++column) {
        // A clamped unknown loses its column as well as its row, so the matrix stays symmetric.
        if (row != column && (clamped(row) || clamped(column))) continue;
        rows.push_back(global[row]);
        columns.push_back(global[column]);
        values.push_back(element[row][column]);
      }
    }
  }
  return krait::CsrMatrix<double>::from_coo(grid.layout(), rows, columns, values);
}

/// Young's modulus is 1.
Material read_material(const krait::Options& options) {
  const double nu =
      options.real("-poisson_ratio", 0.3, "Poisson's ratio", {.least = 0, .most = 0.499});
  return {.lambda = nu / ((1 + nu) * (1 - (2 * nu))), .mu = 1 / (2 * (1 + nu))};
}

int solve_elasticity(krait::Context& context) {
  std::optional<krait::ScopedStage> stage(std::in_place, context, "SetUp");
  const krait::Grid grid(context, {9, 9, 9}, 3);
  const Material material = read_material(context.options());
  krait::CsrMatrix matrix = assemble(grid, material);
  if (context.options().flag("-rigid_body_modes", true, "Give gamg the cube's rotations too")) {
    matrix.set_near_null_space(krait::rigid_body_modes(krait::sample(grid, Position{})));
  }
  krait::LinearSolver solver(matrix, "-ksp_type cg -pc_type gamg -ksp_rtol 1e-8");
  if (context.wants_help()) return 0;
  const krait::Vector load = krait::sample(grid, Load{material});
  krait::Vector u = matrix.make_vector();
  solver.set_up();

  stage.emplace(context, "Solve");
  const krait::SolveResult result = solver.solve(load, u);
  stage.reset();

  context.print_line(fmt::format("Number of KSP iterations = {}", result.iterations));
  print_error(context, u, krait::sample(grid, Displacement{}));
  return conclude(context, result);
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, solve_elasticity); }
