#pragma once

#include <memory>

#include "matrix/cell_matrix.hpp"
#include "vector/halo.hpp"

namespace krait::detail {

/// The sum of the blocks in each cell's column, in a fixed order. All ranks must call each function
/// together.
template <class T>
class ColumnSums {
 public:
  /// `cells` has an entry for each block.
  ColumnSums(std::shared_ptr<const Pattern> cells, int size);

  /// A block for each of this rank's cells, on the device. It is valid until the next call.
  const T* of(const CellMatrix<T>& matrix);

 private:
  std::shared_ptr<const Pattern> cells_;
  int block_entries_;
  Buffer<Index> starts_;  // of each column, ghosts included, in the next two
  Buffer<Index> blocks_;
  Buffer<Index> rows_;
  Buffer<T> sums_;
  Halo<T> to_owners_;  // of the ghosts' sums
};

}  // namespace krait::detail
