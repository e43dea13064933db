#pragma once

#include <span>
#include <vector>

#include "backend/kernels.hpp"
#include "matrix/remote_rows.hpp"

namespace krait::detail {

/// This rank's rows of a matrix, followed by some rows of other ranks, on the device. Columns are
/// numbered and sorted as in a Pattern. All ranks must call the constructor and with_values().
template <class T>
class StackedRows {
 public:
  /// `others` is in rising order. The pattern must outlive this.
  StackedRows(const Pattern& pattern, std::vector<GlobalIndex> others)
      : StackedRows(pattern, fetch_rows(pattern, std::move(others))) {}

  /// The columns that are not this rank's own.
  const std::vector<GlobalIndex>& ghosts() const { return ghosts_; }

  SparseRows<T> without_values() const;

  /// `own` has the values of this rank's rows, and must outlive the result.
  SparseRows<T> with_values(const T* own);

 private:
  StackedRows(const Pattern& pattern, const RemoteRows& fetched);

  const Pattern* pattern_;
  std::vector<GlobalIndex> ghosts_;
  Halo<T> halo_;

  // All empty if there are no other rows, and the matrix's own arrays serve.
  Buffer<Index> offsets_;
  Buffer<Index> columns_;
  Buffer<Index> sources_;  // of the other rows' entries, among the values received
  Buffer<T> values_;
};

}  // namespace krait::detail
