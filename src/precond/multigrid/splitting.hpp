#pragma once

#include <cstdint>

#include "matrix/filter.hpp"

namespace krait::detail {

enum class CoarseningKind : std::uint8_t {
  pmis,   // few C-points, so that an F-point may have to interpolate from two steps away
  dense,  // more, until any two strongly connected F-points share one
};

/// The rows of a level as C-points, which the next level has too, and F-points.
struct Splitting {
  static constexpr GlobalIndex fine = -1;

  RowLayout coarse_rows;
  Buffer<GlobalIndex> numbers;  // of each row on the next level, or `fine`
};

/// Each row of `strong` has the others that it depends on strongly. All ranks must call it.
Splitting split(const Pattern& strong, CoarseningKind kind);

/// The rows that are C-points.
Buffer<Index> coarse_points(const RowLayout& rows, const Splitting& splitting);

/// The kept entries of a square pattern, whose columns must be C-points, numbered as on the next
/// level. All ranks must call it.
Extraction in_coarse_columns(const Pattern& pattern, const EntryFlags& kept,
                             const Splitting& splitting);

}  // namespace krait::detail
