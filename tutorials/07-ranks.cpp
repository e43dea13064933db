// The string of the first solve, in a program that runs MPI itself. Each rank has 50 rows.

#include <iostream>
#include <vector>

#include <krait/krait.hpp>
#include <krait/mpi.hpp>

namespace {

void solve_on(MPI_Comm communicator) {
  const krait::Context context = krait::make_context(communicator);
  const auto layout = krait::RowLayout::from_local_size(context, 50);
  const double h = 1 / static_cast<double>(layout.size() + 1);

  std::vector<krait::GlobalIndex> offsets{0};
  std::vector<krait::GlobalIndex> columns;
  std::vector<double> values;
  for (int local = 0; local < layout.local_size(); ++local) {
    const krait::GlobalIndex i = layout.first_row() + local;
    for (const krait::GlobalIndex j : {i - 1, i, i + 1}) {
      if (j < 0 || j == layout.size()) continue;
      columns.push_back(j);
      values.push_back((i == j ? 2 : -1) / (h * h));
    }
    offsets.push_back(std::ssize(columns));
  }

  const auto matrix = krait::CsrMatrix<double>::from_csr(layout, offsets, columns, values);
  const std::vector<double> b(layout.local_size(), 8);
  std::vector<double> x(layout.local_size());
  const krait::SolveResult result =
      krait::LinearSolver(matrix, "-ksp_type cg -ksp_rtol 1e-10").solve(b, x);
  if (context.rank() == 0) {
    std::cout << to_string(result.reason) << " on " << context.ranks() << " ranks; "
              << "u(h) / (h (1 - h)) = " << x[0] / (h * (1 - h)) << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  try {
    solve_on(MPI_COMM_WORLD);
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  MPI_Finalize();
}
