// Poisson's equation in a cube, from host arrays, as a simulator on many ranks would pass it.

#include <optional>
#include <vector>

#include <krait/krait.hpp>

namespace {

int solve_from_host(krait::Context& context) {
  const krait::GlobalIndex side = context.options().integer("-side", 128, "Points along an edge");
  const krait::RowLayout layout(context, side * side * side);
  std::vector<int> offsets{0};
  std::vector<krait::GlobalIndex> columns;
  std::vector<double> values;
  for (krait::Index own = 0; own < layout.local_size(); ++own) {
    const krait::GlobalIndex row = layout.first_row() + own;
    const auto add = [&](krait::GlobalIndex column, double value) {
      columns.push_back(column);
      values.push_back(value);
    };
    for (const krait::GlobalIndex stride : {side * side, side, krait::GlobalIndex{1}}) {
      if (row / stride % side > 0) add(row - stride, -1);
    }
    add(row, 6);
    for (const krait::GlobalIndex stride : {krait::GlobalIndex{1}, side, side * side}) {
      if (row / stride % side < side - 1) add(row + stride, -1);
    }
    offsets.push_back(static_cast<int>(columns.size()));
  }
  const std::vector<double> b(layout.local_size(), 1);
  std::vector<double> x(layout.local_size());

  std::optional<krait::ScopedStage> stage(std::in_place, context, "Assemble");
  const auto matrix = krait::CsrMatrix<double>::from_csr(layout, offsets, columns, values);
  krait::LinearSolver solver(
      matrix, "-ksp_type cg -pc_type gamg -ksp_rtol 1e-8 -ksp_norm_type unpreconditioned");
  stage.emplace(context, "Solve");
  return solver.solve(b, x).converged() ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, solve_from_host); }
