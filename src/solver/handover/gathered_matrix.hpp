#pragma once

#include <cstdint>
#include <memory>

#include "matrix/sparse_matrix.hpp"
#include "solver/handover/gathered_layout.hpp"

namespace krait::detail {

/// The owners' copy of a sparse matrix. All ranks must call each function together.
template <class T>
class GatheredMatrix {
 public:
  /// Gathers the pattern. The layouts must outlive the copy.
  GatheredMatrix(std::shared_ptr<const MatrixBase<T>> source, const GatheredLayout& rows,
                 const GatheredLayout& columns);

  /// False unless the matrix is sparse, and each owner can number its group's entries.
  static bool is_possible(const MatrixBase<T>& source);

  /// Gathers the values and the near-null space, if they have changed.
  void refresh();

  const std::shared_ptr<const MatrixBase<T>>& source() const { return source_; }

  /// Null on other ranks.
  const std::shared_ptr<SparseMatrix<T>>& on_owner() const { return on_owner_; }

 private:
  void refresh_near_null_space();

  std::shared_ptr<const MatrixBase<T>> source_;
  const GatheredLayout* columns_;
  RankGroup* group_;
  Partition shares_;  // of the entries
  std::uint64_t version_ = 0;
  std::shared_ptr<const NearNullSpace<T>> modes_;  // the source's, as last gathered

  std::shared_ptr<SparseMatrix<T>> on_owner_;
  Buffer<T> values_;  // in the order of the shares
};

}  // namespace krait::detail
