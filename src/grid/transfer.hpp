#pragma once

// Between grids of any two sizes on the same interval, square or cube.

#include <array>
#include <memory>

#include <krait/grid.hpp>

#include "grid/grid.hpp"
#include "matrix/sparse_matrix.hpp"

namespace krait::detail {

/// About half as many points along an axis, but at least 3. An even count can't nest, so it goes to
/// an odd one, which can.
constexpr int coarser(int points) {
  if (points <= 3) return points;
  return points % 2 == 1 ? (points + 1) / 2 : (points / 2) | 1;
}

/// Where the points of the coarser of two grids lie. Equations need them evenly spaced. A Galerkin
/// product is several times sparser if they are nested: every second finer point, and the last.
struct Spacing {
  bool is_nested = false;
  /// The width of the finer grid's last cell along each axis, relative to its other cells.
  std::array<double, 3> last_cell_widths{1, 1, 1};
};

/// The `last_cell_widths` of a grid that is nested in a finer one.
std::array<double, 3> nested_last_cell_widths(const Grid& coarse, const Grid& fine,
                                              const Spacing& spacing);

/// Linear interpolation along each axis, field by field. All ranks must call it.
template <class T>
std::shared_ptr<SparseMatrix<T>> interpolation(const Grid& from, const Grid& to,
                                               const Spacing& spacing = {});

/// How strongly a matrix on a grid couples points along each axis: the sum, over inner
/// points, of its entries' sizes times their squared distances. All ranks must call it.
template <class T>
std::array<double, 3> couplings(const SparseMatrix<T>& matrix);

}  // namespace krait::detail
