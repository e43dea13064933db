#pragma once

#include <memory>
#include <vector>

#include "matrix/pattern.hpp"
#include "vector/halo.hpp"

namespace krait::detail {

/// The pattern of some rows of other ranks, on the host.
struct RemoteRows {
  std::vector<GlobalIndex> rows;     // in rising order
  std::vector<Index> offsets;        // of each row in `columns`
  std::vector<GlobalIndex> columns;  // in the order that `values` brings their values
  std::shared_ptr<const HaloPlan> values;
};

/// `indices`, and the columns of `remote` that other ranks own in `layout`; sorted and distinct.
std::vector<GlobalIndex> with_remote_columns(std::vector<GlobalIndex> indices,
                                             const RowLayout& layout, const RemoteRows& remote);

/// All ranks must call it.
RemoteRows fetch_rows(const Pattern& pattern, std::vector<GlobalIndex> rows);

/// Those that are at most `steps` entries away in a square matrix. All ranks must call it.
RemoteRows fetch_overlap(const Pattern& pattern, int steps);

}  // namespace krait::detail
