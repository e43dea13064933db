#pragma once

// Smoothing gives a node a block of weights for each aggregate that it touches. Many are tiny, and
// yet couple their aggregates on the next level. All ranks must call each function together.

#include <memory>

#include "matrix/submatrix.hpp"
#include "precond/multigrid/aggregates.hpp"

namespace krait::detail {

/// Drops the small blocks of a smoothed prolongator. A node's own aggregate takes over their part
/// of each mode, so the prolongator still gives the same near-null space.
template <class T>
class ProlongatorFilter {
 public:
  /// Keeps the blocks of `block_size` rows that reach `fraction` of their own aggregate's. Null if
  /// that would drop too few to pay.
  static std::unique_ptr<ProlongatorFilter> for_values_of(const SparseMatrix<T>& smoothed,
                                                          const TentativeProlongator<T>& tentative,
                                                          int block_size, double fraction);

  const std::shared_ptr<const Pattern>& pattern() const { return kept_.pattern; }

  /// Sets the values of `filtered` from any values on the pattern that the filter was made for.
  void apply(const SparseMatrix<T>& smoothed, SparseMatrix<T>& filtered) const;

 private:
  int modes_ = 0;
  Buffer<T> coarse_modes_;     // a row of them for each column of the prolongator
  Buffer<Index> own_columns_;  // the first of each row's aggregate; -1 if it is in none
  Extraction kept_;
};

}  // namespace krait::detail
