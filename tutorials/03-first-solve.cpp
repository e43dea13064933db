// A string under an even load: -u'' = 8, with u = 0 at both ends. Its middle is at u = 1.

#include <iostream>
#include <vector>

#include <krait/krait.hpp>

int main(int argc, char** argv) {
  return krait::run_program(argc, argv, [](krait::Context& context) {
    const int n = 99;
    const double h = 1.0 / (n + 1);
    std::vector<int> rows;
    std::vector<int> columns;
    std::vector<double> values;
    for (int i = 0; i < n; ++i) {
      for (const int j : {i - 1, i, i + 1}) {
        if (j < 0 || j == n) continue;
        rows.push_back(i);
        columns.push_back(j);
        values.push_back((i == j ? 2 : -1) / (h * h));
      }
    }

    const krait::RowLayout layout(context, n);
    const auto matrix = krait::CsrMatrix<double>::from_coo(layout, rows, columns, values);
    const krait::Vector b = matrix.make_vector(8.0);
    krait::Vector x = matrix.make_vector();

    krait::LinearSolver solver(matrix, "-ksp_type cg -pc_type jacobi -ksp_rtol 1e-10");
    const krait::SolveResult result = solver.solve(b, x);
    std::cout << to_string(result.reason) << " after " << result.iterations << " iterations; "
              << "the middle is at " << x.read()[n / 2] << '\n';
    return result.converged() ? 0 : 1;
  });
}
