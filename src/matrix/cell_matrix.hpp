#pragma once

// A matrix as rows of dense blocks: one block for each pair of cells that it couples.

#include <limits>
#include <memory>
#include <optional>

#include "backend/indices.hpp"
#include "matrix/block_copy.hpp"
#include "matrix/block_pattern.hpp"
#include "matrix/small_block.hpp"

namespace krait::detail {

/// The blocks where they lie, among the values of a matrix that has only whole blocks.
template <class T, class Size>
struct CellRows {
  RowPattern cells;
  const T* values;
  Size size;

  /// Where entry (i, j) of block `q` lies, which is in the row of `cell`.
  KRAIT_HOST_DEVICE Index place(Index cell, Index q, int i, int j) const {
    const Index begin = cells.begins[cell];
    return (((begin * size) + (i * (cells.ends[cell] - begin)) + (q - begin)) * size) + j;
  }

  KRAIT_HOST_DEVICE T operator()(Index cell, Index q, int i, int j) const {
    return values[place(cell, q, i, j)];
  }

  KRAIT_HOST_DEVICE void load_diagonal(Index cell, SmallBlock<T, Size> block) const {
    const Index q = find(cells.columns, cells.begins[cell], cells.ends[cell], cell);
    for (int i = 0; i < size; ++i) {
      for (int j = 0; j < size; ++j) block(i, j) = q < 0 ? T{} : (*this)(cell, q, i, j);
    }
  }
};

/// All ranks must call the constructor and update() together.
template <class T>
class CellMatrix {
 public:
  /// If some of the matrix's blocks are not whole, it keeps a copy with zeros in their gaps.
  CellMatrix(const SparseMatrix<T>& matrix, int size);

  /// Takes the matrix's present values.
  void update();

  const SparseMatrix<T>& given() const { return *given_; }
  const SparseMatrix<T>& whole() const { return copy_ ? copy_->matrix() : *given_; }
  Device& device() const { return device_of(given_->shape().rows); }
  int size() const { return size_; }
  const RowPattern& cells() const { return cells_.rows(); }
  Index blocks() const { return whole().pattern().entries() / (size_ * size_); }

  template <class Size>
  CellRows<T, Size> rows(Size size) const {
    return {cells(), reading(whole().values()), size};
  }

  /// A pattern with an entry for each block. `layout` has a row for each cell.
  std::shared_ptr<const Pattern> pattern_of_cells(const RowLayout& layout) const;

 private:
  std::shared_ptr<const SparseMatrix<T>> given_;
  int size_;
  std::optional<BlockCopy<T>> copy_;
  BlockPattern cells_;
};

/// Inverts a block for each cell, and remembers which were singular. The inverse of a singular
/// block is NaN, which a solve reports if the host has not waited to ask.
class CellInversion {
 public:
  struct OnDevice {
    Index* pivot_rows;

    template <class T, class Size>
    KRAIT_HOST_DEVICE bool operator()(Index cell, SmallBlock<T, Size> block) const {
      Index* pivots = pivot_rows + (cell * block.size);
      if (block.invert(pivots)) return true;
      block.fill(T{std::numeric_limits<Real<T>>::quiet_NaN()});
      pivots[0] = -1;
      return false;
    }
  };

  CellInversion(const RowLayout& layout, int size);

  OnDevice on_device() const { return {pivot_rows_.data()}; }

  /// Waits, and throws on all ranks if a block was singular.
  void require_regular(const char* preconditioner) const;

 private:
  RowLayout layout_;
  int size_;
  Buffer<Index> pivot_rows_;
};

}  // namespace krait::detail
