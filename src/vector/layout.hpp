#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <krait/layout.hpp>

#include "backend/runtime.hpp"
#include "core/internals.hpp"
#include "core/partition.hpp"

namespace krait::detail {

struct LayoutState {
  std::shared_ptr<Runtime> runtime;
  Partition partition;
  int block_size = 1;  // the fields of a grid point

  /// See natural_row(). Empty if that is the row's global number.
  std::function<GlobalIndex(Index)> natural_row = {};
  std::array<int, 3> grid_size = {};  // all 0 if the rows are not a grid's
  int grid_boxes = 0;  // that it is cut into: one for each rank, unless it has been gathered

  /// If it was joined from others: a rank has its rows of the first, then of the second, and so on.
  std::vector<RowLayout> parts = {};

  /// The size of the grid whose boxes order the rows, if they are not in natural order.
  std::array<int, 3> boxed_grid() const {
    return partition.parts() > 1 && grid_size[1] > 1 ? grid_size : std::array<int, 3>{};
  }
};

/// Throws if a rank would have more rows than it can number.
RowLayout make_layout(LayoutState state);

/// A layout for this rank alone, on the device and with the block size of `whole`.
RowLayout layout_alone(const RowLayout& whole, Index size,
                       std::function<GlobalIndex(Index)> natural_row);

/// The same rows and columns on the same ranks, on the CPU back end.
Shape shape_on_host(const Shape& shape);

/// A layout on the ranks of `like`, in which this rank has that many rows. All ranks must call it.
RowLayout layout_beside(const RowLayout& like, GlobalIndex local_size, int block_size);

/// The layout with those `parts`.
RowLayout joined_layout(std::vector<RowLayout> parts);

/// Where a part starts among the rows that a rank has of a joined layout.
Index start_of_part(const RowLayout& joined, int part, int rank);

/// A layout with no rows, on the same ranks.
RowLayout empty_layout(const RowLayout& like);

/// -mat_block_size, or 0 if it is not given.
int read_block_size(const Options& options);

/// Throws unless each rank's rows are a whole number of blocks.
void require_whole_blocks(const Partition& partition, int block_size);

inline Runtime& runtime_of(const RowLayout& layout) { return *state_of(layout).runtime; }
inline Device& device_of(const RowLayout& layout) { return *runtime_of(layout).device; }

/// What `make` returns, unless it fails on any rank: see Communicator::share_errors().
template <class Make>
auto on_all_or_none(const RowLayout& layout, const Make& make) {
  std::optional<decltype(make())> made;
  runtime_of(layout).communicator->share_errors([&] { made.emplace(make()); });
  return std::move(*made);  // NOLINT(bugprone-unchecked-optional-access)
}

/// The number by which users know a local row, in files and in messages.
/// In a layout that users hold, it rises with the row.
inline GlobalIndex natural_row(const RowLayout& layout, Index row) {
  const auto& renumber = state_of(layout).natural_row;
  return renumber ? renumber(row) : layout.first_row() + row;
}

/// Whether work on such vectors can be queued before it is known to be wanted: see SkipWhen.
/// The host waits for MPI's messages, so several ranks need a Link.
inline bool can_run_ahead(const RowLayout& layout) {
  const Runtime& runtime = runtime_of(layout);
  return runtime.link || (runtime.device->is_cuda() && runtime.communicator->size() == 1);
}

/// Throws unless its two layouts belong to one context.
void require_one_context(const Shape& shape);

void require_square(const Shape& shape, std::string_view routine);

inline bool owns(const RowLayout& layout, GlobalIndex row) {
  return row >= layout.first_row() && row < layout.first_row() + layout.local_size();
}

/// Throws unless the layout of `what` is the one expected.
void require_layout(const RowLayout& actual, const RowLayout& expected, std::string_view what);

}  // namespace krait::detail
