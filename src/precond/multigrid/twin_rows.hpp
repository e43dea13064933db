#pragma once

// Twins are coupled rows with the same columns, or nearly so, as the rows of a node are. A row is
// its own twin. All ranks must call each function together.

#include <vector>

#include "matrix/pattern.hpp"

namespace krait::detail {

/// False if a small sample shows that few rows have a twin beside themselves.
bool may_have_twins(const Pattern& pattern);

/// For each row, on the device.
struct Twins {
  Buffer<Index> count;
  Buffer<Index> earlier;  // the twins with a lower number
  Buffer<Index> leader;   // the column of the twin with the highest hashed priority
};

Twins find_twins(const Pattern& pattern);

/// The rows that follow one leader form a group, which belongs to the leader's rank.
struct TwinGroups {
  std::vector<GlobalIndex> counts;  // by rank
  Buffer<GlobalIndex> of_row;
};

TwinGroups group_twins(const Pattern& pattern, const Twins& twins);

}  // namespace krait::detail
