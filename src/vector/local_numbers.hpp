#pragma once

#include "backend/indices.hpp"

#include "vector/layout.hpp"

namespace krait::detail {

/// The rows of a layout that this rank owns, for kernels.
struct OwnedRange {
  explicit OwnedRange(const RowLayout& layout)
      : first(layout.first_row()), count(layout.local_size()) {}

  KRAIT_HOST_DEVICE bool has(GlobalIndex i) const { return i >= first && i < first + count; }

  GlobalIndex first;
  Index count;
};

/// Turns global indices into local ones: the rank's own from 0, and after them its ghosts.
struct LocalNumbers {
  OwnedRange own;
  const GlobalIndex* ghosts;  // in rising order
  Index ghost_count;

  KRAIT_HOST_DEVICE Index operator()(GlobalIndex i) const {
    if (own.has(i)) return static_cast<Index>(i - own.first);
    return own.count + lower_bound(ghosts, 0, ghost_count, i);
  }
};

}  // namespace krait::detail
