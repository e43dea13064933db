#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "backend/kernels.hpp"
#include "matrix/remote_rows.hpp"
#include "vector/layout.hpp"

namespace krait::detail {

/// This rank's rows of a pattern, followed by some rows of other ranks, on the device. Columns are
/// numbered and sorted as in a Pattern.
class StackedPattern {
 public:
  /// The pattern must outlive this.
  StackedPattern(const Pattern& pattern, const RemoteRows& remote);

  RowPattern rows() const;

  /// The columns that are not this rank's own.
  const std::vector<GlobalIndex>& ghosts() const { return ghosts_; }

  /// Brings the values of the other ranks' rows.
  const std::shared_ptr<const HaloPlan>& remote_values() const { return remote_values_; }

  /// Turns places among these rows' entries into places among this rank's values, followed by those
  /// that remote_values() brings.
  void to_sources(const Buffer<Index>& places) const;

 protected:
  const Pattern* pattern_;
  std::vector<GlobalIndex> ghosts_;
  std::shared_ptr<const HaloPlan> remote_values_;

  // All empty if there are no other rows, and the matrix's own arrays serve.
  Buffer<Index> offsets_;
  Buffer<Index> columns_;
  Buffer<Index> sources_;  // of the other rows' entries, among the values received
};

/// The same with values. All ranks must call the constructor and with_values() together.
template <class T>
class StackedRows : public StackedPattern {
 public:
  /// `others` is in rising order.
  StackedRows(const Pattern& pattern, std::vector<GlobalIndex> others)
      : StackedPattern(pattern, fetch_rows(pattern, std::move(others))),
        halo_(remote_values_),
        values_(device_of(pattern.shape.rows), columns_.size()) {}

  /// `own` has the values of this rank's rows, and must outlive the result.
  SparseRows<T> with_values(const T* own);

 private:
  Halo<T> halo_;
  Buffer<T> values_;
};

}  // namespace krait::detail
