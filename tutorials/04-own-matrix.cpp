// Solves in the program's own arrays on the host, and again when the matrix's values have changed.

#include <iostream>
#include <vector>

#include <krait/krait.hpp>

int main() try {
  const std::vector offsets{0, 2, 5, 7};
  const std::vector columns{0, 1, 0, 1, 2, 1, 2};
  std::vector<double> values{2, -1, -1, 2, -1, -1, 2};
  const std::vector<double> b{0, 0, 4};
  std::vector<double> x(3);

  const krait::Context context;
  auto matrix =
      krait::CsrMatrix<double>::wrap(krait::RowLayout(context, 3), offsets, columns, values);
  krait::LinearSolver solver(matrix);
  for (int step = 0; step < 2; ++step) {
    if (!solver.solve(b, x).converged()) return 1;
    std::cout << "x = " << x[0] << ' ' << x[1] << ' ' << x[2] << '\n';

    for (double& value : values) value *= 2;
    matrix.set_values(values);
  }
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 2;
}
