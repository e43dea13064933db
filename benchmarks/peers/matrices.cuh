#pragma once

// The matrices that the comparisons run on.

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <vector>

#include <krait/grid.hpp>
#include <krait/krait.hpp>

#include "examples/cavity.hpp"

using Matrix = krait::CsrMatrix<double>;

/// Rows in turn, on the host.
struct Rows {
  std::vector<int> offsets{0};
  std::vector<int> columns;
  std::vector<double> values;

  void add(int column, double value) {
    columns.push_back(column);
    values.push_back(value);
  }
  void end_row() { offsets.push_back(static_cast<int>(columns.size())); }

  Matrix assemble(const krait::Context& context) const {
    const krait::RowLayout layout(context, static_cast<int>(offsets.size()) - 1);
    return Matrix::from_csr(layout, offsets, columns, values);
  }
};

struct LinearSystem {
  Matrix matrix;
  krait::Vector<double> b;
};

/// The first that ex19 solves.
inline LinearSystem cavity_system(const krait::Context& context, int side) {
  const krait::Grid grid(context, {side, side}, Cavity::fields);
  const Cavity cavity{.lid_velocity = 1.0 / side / side, .prandtl = 1, .grashof = 1};
  const auto equations = krait::discretize(grid, cavity);
  const krait::Vector x = krait::sample(grid, cavity);
  LinearSystem system{equations.make_matrix(), krait::Vector<double>(grid.layout())};
  equations.jacobian(x, system.matrix);
  equations.residual(x, system.b);
  return system;
}

inline Matrix without_zeros(const krait::Context& context, const Matrix& matrix) {
  const auto offsets = matrix.read_offsets();
  const auto columns = matrix.read_columns();
  const auto values = matrix.read_values();
  Rows rows;
  for (std::size_t row = 0; row + 1 < offsets.size(); ++row) {
    for (int p = offsets[row]; p < offsets[row + 1]; ++p) {
      if (values[p] != 0) rows.add(columns[p], values[p]);
    }
    rows.end_row();
  }
  return rows.assemble(context);
}

/// A box of points, each tied by full blocks to those at most `steps` steps along the axes away.
inline Matrix stencil(const krait::Context& context, int side, int layers, int steps, int block) {
  Rows rows;
  for (int row = 0; row < side * side * layers * block; ++row) {
    const int point = row / block;
    for (int arm = 0; arm < 27; ++arm) {
      const std::array step{(arm % 3) - 1, (arm / 3 % 3) - 1, (arm / 9) - 1};
      const int i = (point % side) + step[0];
      const int j = (point / side % side) + step[1];
      const int k = (point / side / side) + step[2];
      const bool is_inside = std::min({i, j, k}) >= 0 && std::max(i, j) < side && k < layers;
      if (!is_inside || std::ranges::count(step, 0) < 3 - steps) continue;
      const int first = (i + (side * (j + (side * k)))) * block;
      for (int column = first; column < first + block; ++column) {
        rows.add(column, 1 + ((row + column) % 7));
      }
    }
    rows.end_row();
  }
  return rows.assemble(context);
}

/// Each row has `length_of(row, a number from 0 to 1)` entries, spread over a band of that `width`.
inline Matrix scattered(const krait::Context& context, int order, int width,
                        const std::function<int(int, double)>& length_of) {
  std::minstd_rand random(order);
  Rows rows;
  for (int row = 0; row < order; ++row) {
    const int length = std::min(length_of(row, std::uniform_real_distribution()(random)), order);
    const int band = std::max(width, length);
    const int first = std::clamp(row - (band / 2), 0, order - band);
    for (int k = 0; k < length; ++k) {
      const int gap = band / length;
      rows.add(first + (k * gap) + static_cast<int>(random() % gap), 1 + (k % 7));
    }
    rows.end_row();
  }
  return rows.assemble(context);
}
