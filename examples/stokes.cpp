// Stokes flow, -Δu + ∇p = f and ∇·u = 0, on the unit square with u = 0 on its edge. The grid is
// staggered: a cell has its pressure at its centre, and a velocity on each face. The force f is
// manufactured, so that the exact solution is known. See tutorials/12-stokes.md.

#include <cmath>
#include <functional>
#include <numbers>
#include <string>
#include <vector>

#include <fmt/core.h>

#include <krait/krait.hpp>

#include "outcome.hpp"

namespace {

using krait::GlobalIndex;
using std::numbers::pi;

constexpr const char* schur_options = R"(
    -ksp_type fgmres -pc_type fieldsplit -pc_fieldsplit_type schur
    -pc_fieldsplit_schur_fact_type upper -pc_fieldsplit_schur_precondition selfp
    -fieldsplit_0_ksp_type preonly -fieldsplit_0_pc_type gamg
    -fieldsplit_1_ksp_type preonly -fieldsplit_1_pc_type jacobi)";

/// An inner face. Its velocity points along `axis`. It lies between cells i - 1 and i along that
/// axis, and in cell j across it.
struct Face {
  int axis;
  GlobalIndex i;
  GlobalIndex j;
};

struct StaggeredGrid {
  GlobalIndex n;  // cells along a side

  double h() const { return 1 / static_cast<double>(n); }
  double at(GlobalIndex index, double shift) const {
    return (static_cast<double>(index) + shift) * h();
  }

  GlobalIndex faces() const { return 2 * (n - 1) * n; }
  Face face(GlobalIndex row) const {
    return {static_cast<int>(row % 2), 1 + (row / 2 % (n - 1)), row / 2 / (n - 1)};
  }
  GlobalIndex row_of(Face f) const { return (2 * ((f.j * (n - 1)) + f.i - 1)) + f.axis; }
  GlobalIndex cell_after(Face f) const { return f.axis == 0 ? (f.j * n) + f.i : (f.i * n) + f.j; }

  // The exact solution is a vortex, whose two components mirror each other.

  double velocity(Face f) const {
    return (f.axis == 0 ? 1 : -1) * std::pow(std::sin(pi * at(f.i, 0)), 2) *
           std::sin(2 * pi * at(f.j, 0.5));
  }

  double pressure(GlobalIndex cell) const {
    return std::cos(pi * at(cell % n, 0.5)) * std::cos(pi * at(cell / n, 0.5));
  }

  double force(Face f) const {
    const double along = pi * at(f.i, 0);
    const double across = pi * at(f.j, 0.5);
    const double laplacian = 2 * pi * pi * ((2 * std::cos(2 * along)) - 1) * std::sin(2 * across);
    return (f.axis == 0 ? -laplacian : laplacian) - (pi * std::sin(along) * std::cos(across));
  }
};

struct Entries {
  void add(GlobalIndex row, GlobalIndex column, double value) {
    rows.push_back(row);
    columns.push_back(column);
    values.push_back(value);
  }

  krait::CsrMatrix<double> assemble(const krait::Shape& shape) const {
    return krait::CsrMatrix<double>::from_coo(shape, rows, columns, values);
  }

  std::vector<GlobalIndex> rows;
  std::vector<GlobalIndex> columns;
  std::vector<double> values;
};

/// [F G; G' 0], with each equation times the area of a cell.
krait::CsrMatrix<double> stokes_matrix(const krait::Context& context, const StaggeredGrid& grid) {
  const krait::RowLayout faces(context, grid.faces());
  const krait::RowLayout cells(context, grid.n * grid.n);
  Entries friction;
  Entries gradient;
  for (GlobalIndex row = faces.first_row(); row < faces.first_row() + faces.local_size(); ++row) {
    const auto [axis, i, j] = grid.face(row);
    friction.add(row, row, 4);
    for (const int step : {-1, 1}) {
      if (i + step > 0 && i + step < grid.n)
        friction.add(row, grid.row_of({axis, i + step, j}), -1);
      const bool is_inside = j + step >= 0 && j + step < grid.n;  // beyond a wall, u is mirrored
      friction.add(row, is_inside ? grid.row_of({axis, i, j + step}) : row, is_inside ? -1 : 1);
    }
    gradient.add(row, grid.cell_after({axis, i, j}), grid.h());
    gradient.add(row, grid.cell_after({axis, i - 1, j}), -grid.h());
  }
  const krait::CsrMatrix f = friction.assemble(faces);
  const krait::CsrMatrix g = gradient.assemble({faces, cells});
  const krait::CsrMatrix g_transposed = g.transposed();
  return krait::CsrMatrix<double>::from_blocks({{&f, &g}, {&g_transposed, nullptr}});
}

krait::Vector<double> sampled(const krait::IndexSet& field,
                              const std::function<double(GlobalIndex)>& value) {
  krait::Vector<double> vector(field.layout());
  for (GlobalIndex row = field.layout().first_row(); double& entry : vector.write())
    entry = value(row++);
  return vector;
}

/// The root mean square of a field's error.
double error_in(const krait::IndexSet& field, const krait::Vector<double>& x,
                krait::Vector<double> exact) {
  krait::Vector<double> found(field.layout());
  field.gather(x, found);
  exact.axpy(-1, found);
  return exact.norm() / std::sqrt(field.layout().size());
}

int solve_stokes(krait::Context& context) {
  const StaggeredGrid grid{
      context.options().integer("-n", 32, "Cells along each side", {.least = 2})};
  const krait::CsrMatrix matrix = stokes_matrix(context, grid);
  const auto velocities = krait::IndexSet::of_block(matrix.shape().rows, 0);
  const auto pressures = krait::IndexSet::of_block(matrix.shape().rows, 1);

  // Under another -pc_type, the split's options would go unread, and be warned of.
  const bool splits =
      context.options().text("-pc_type", "fieldsplit", "The preconditioner") == "fieldsplit";
  krait::LinearSolver solver(matrix,
                             std::string("-ksp_rtol 1e-8 ") + (splits ? schur_options : ""));
  if (context.wants_help()) return 0;

  // The pressure is fixed only up to a constant.
  std::vector null_space{matrix.make_vector()};
  pressures.scatter(krait::Vector<double>(pressures.layout(), 1), null_space.front());
  solver.set_null_space(null_space);

  krait::Vector b = matrix.make_vector();
  krait::Vector x = matrix.make_vector();
  velocities.scatter(
      sampled(velocities,
              [&](GlobalIndex row) { return grid.h() * grid.h() * grid.force(grid.face(row)); }),
      b);
  const krait::SolveResult result = solver.solve(b, x);

  context.print_line(fmt::format("{} unknowns: {} after {} iterations", matrix.shape().rows.size(),
                                 to_string(result.reason), result.iterations));
  const double of_velocity =
      error_in(velocities, x,
               sampled(velocities, [&](GlobalIndex row) { return grid.velocity(grid.face(row)); }));
  const double of_pressure = error_in(
      pressures, x, sampled(pressures, [&](GlobalIndex cell) { return grid.pressure(cell); }));
  context.print_line(
      fmt::format("Velocity error = {:.4e}, pressure error = {:.4e}", of_velocity, of_pressure));
  return conclude(context, result);
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, solve_stokes); }
