#pragma once

#include <memory>
#include <vector>

#include <krait/layout.hpp>

#include "backend/buffer.hpp"
#include "backend/mirror.hpp"
#include "vector/halo.hpp"

namespace krait::detail {

inline constexpr CopyEvents matrix_copies{.to_device = "MatCUSPARSCopyTo",
                                          .to_host = "MatCUSPARSCopyFr"};

/// Where this rank's rows of a matrix have entries, as CSR with sorted, distinct columns.
///
/// Columns are local: the rank's own from 0, then the ghosts. So each row starts with its part of
/// the local block and ends with its part of the off-process block.
class Pattern {
 public:
  /// The caller fills `offsets` and `columns`, then calls complete(). Ghosts are in rising order.
  Pattern(Shape matrix_shape, Index entries, std::vector<GlobalIndex> ghost_columns);

  /// All ranks must call it.
  void complete();

  Index rows() const { return shape.rows.local_size(); }
  Index entries() const { return static_cast<Index>(columns.size()); }

  GlobalIndex global_column(Index column) const {
    const Index own = shape.columns.local_size();
    return column < own ? shape.columns.first_row() + column : ghosts[column - own];
  }

  /// Where each row's part of the local block ends, on the device.
  const Index* local_ends() const {
    return ghosts.empty() ? reading(offsets) + 1 : local_ends_.data();
  }

  Shape shape;  // first, since it keeps the device alive
  Mirrored<Index> offsets;
  Mirrored<Index> columns;
  std::vector<GlobalIndex> ghosts;
  std::shared_ptr<const HaloPlan> halo;
  Buffer<Index> boundary_rows;  // those with off-process entries
  Index nonempty_rows = 0;
  GlobalIndex total_entries = 0;  // of all ranks

 private:
  Buffer<Index> local_ends_;
};

/// Throws, before anything is allocated, if one rank can't number that many entries.
void require_entries_fit(GlobalIndex entries);

}  // namespace krait::detail
