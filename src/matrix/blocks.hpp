#pragma once

// A matrix that is put together from others. All ranks must call each function together.

#include <memory>
#include <vector>

#include "matrix/sparse_matrix.hpp"

namespace krait::detail {

/// A matrix, and the parts of joined layouts that it lies in; 0 if it spans a layout.
template <class T>
struct PlacedBlock {
  const SparseMatrix<T>* matrix;
  int row_part = 0;
  int column_part = 0;
};

/// Blocks that overlap are summed.
template <class T>
std::shared_ptr<SparseMatrix<T>> assemble_blocks(const Shape& shape,
                                                 const std::vector<PlacedBlock<T>>& blocks);

/// Takes new values from blocks with the patterns, and in the order, that it was assembled from.
template <class T>
void load_blocks(SparseMatrix<T>& whole, const std::vector<PlacedBlock<T>>& blocks);

/// The sum of two matrices, which may have new values each time, but no other patterns.
template <class T>
class MatrixSum {
 public:
  SparseMatrix<T>& of(const SparseMatrix<T>& first, const SparseMatrix<T>& second) {
    const std::vector<PlacedBlock<T>> terms{{&first}, {&second}};
    if (sum_) load_blocks(*sum_, terms);
    if (!sum_) sum_ = assemble_blocks(first.shape(), terms);
    return *sum_;
  }

 private:
  std::shared_ptr<SparseMatrix<T>> sum_;
};

}  // namespace krait::detail
