#pragma once

// Tells a pivot that is zero but for rounding from one that is only small. The test does not depend
// on how A is scaled, and takes a triangular solve or two only where a pivot has lost many digits.

#include <cmath>
#include <optional>
#include <vector>

#include "backend/dense_kernels.hpp"

namespace krait::detail {

/// With z the multiples of the earlier columns that cancel the top of column k, the lengths of the
/// first k + 1 rows of U diag(z, 1). They carry their rounding into pivot k. The lower half stands
/// for its transpose.
template <class T>
std::vector<double> carried_rows(Device& device, DenseBlock<const T> factors, Half half,
                                 bool has_unit_diagonal, Index k);

inline double length_of(const std::vector<double>& entries) {
  double length = 0;
  for (const double entry : entries) length = std::hypot(length, entry);
  return length;
}

/// `left` has the part of its largest term that each pivot has kept, or anything from root epsilon
/// up. over_inherited(k) is pivot k over the size of all that it has rounding from.
template <class R, class OverInherited>
std::optional<Index> find_lost_pivot(const std::vector<R>& left,
                                     const OverInherited& over_inherited) {
  constexpr R rounding = 4 * epsilon<R>;
  Index worst = 0;
  for (Index k = 0; k < std::ssize(left); ++k) {
    if (left[k] <= rounding) return k;
    if (left[k] < left[worst]) worst = k;
  }
  if (left[worst] < std::sqrt(epsilon<R>) && over_inherited(worst) <= rounding) return worst;
  return std::nullopt;
}

}  // namespace krait::detail
