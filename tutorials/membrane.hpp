#pragma once

// The problem that tutorials 10 and 11 solve, on any number of ranks.

#include <string>
#include <vector>

#include <krait/krait.hpp>

/// The 5-point Laplacian on a square of `side` x `side` inner points.
inline krait::CsrMatrix<double> laplacian(const krait::Context& context, int side) {
  const krait::RowLayout layout(context, side * side);
  std::vector<int> rows;
  std::vector<int> columns;
  std::vector<double> values;
  for (int i = 0; i < layout.local_size(); ++i) {
    const int row = static_cast<int>(layout.first_row()) + i;
    for (const int column : {row - side, row - 1, row, row + 1, row + side}) {
      const bool is_in_line = column / side == row / side || column % side == row % side;
      if (column < 0 || column >= side * side || !is_in_line) continue;
      rows.push_back(row);
      columns.push_back(column);
      values.push_back(column == row ? 4 : -1);
    }
  }
  return krait::CsrMatrix<double>::from_coo(layout, rows, columns, values);
}

/// Solves a system whose answer is all ones, and returns the program's exit status.
inline int solve_membrane(const krait::Context& context, const char* default_options) {
  const auto matrix = laplacian(context, 64);
  krait::LinearSolver solver(matrix, std::string("-ksp_rtol 1e-10 ") + default_options);
  if (context.wants_help()) return 0;

  const krait::Vector ones = matrix.make_vector(1.0);
  krait::Vector b = matrix.make_vector();
  krait::Vector x = matrix.make_vector();
  matrix.apply(ones, b);
  const krait::SolveResult result = solver.solve(b, x);
  x.axpy(-1, ones);
  context.print_line(std::string(to_string(result.reason)) + " after " +
                     std::to_string(result.iterations) + " iterations; the error is " +
                     (x.norm() < 1e-5 ? "below" : "above") + " 1e-5");
  return result.converged() ? 0 : 1;
}
