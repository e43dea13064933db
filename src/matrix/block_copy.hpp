#pragma once

#include <cstdint>
#include <memory>

#include "matrix/sparse_matrix.hpp"

namespace krait::detail {

/// A layout with a row for each `block_size` rows.
RowLayout node_layout(const RowLayout& rows, int block_size);

/// A square matrix's copy that is made of whole blocks, with zeros in their gaps. All ranks must
/// call each function together.
template <class T>
class BlockCopy {
 public:
  /// The copy gets the layout `rows`, which may differ from the source's in its block size.
  BlockCopy(const Pattern& source, const RowLayout& rows, int size);

  /// Takes the present values of a matrix with the source's pattern.
  void load(const SparseMatrix<T>& source);

  SparseMatrix<T>& matrix() const { return *matrix_; }

 private:
  std::shared_ptr<SparseMatrix<T>> matrix_;
  Buffer<Index> ghost_columns_;  // in the copy, of the source's ghosts
  std::uint64_t version_ = 0;
};

}  // namespace krait::detail
