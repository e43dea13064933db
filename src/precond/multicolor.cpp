// Rows of one colour don't depend on each other, so a triangular solve takes a step a colour, not
// hundreds.

#include <cstdint>

#include "backend/indices.hpp"
#include "backend/sweep.hpp"
#include "precond/graph_orderings.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

constexpr int color_bits = 6;
constexpr std::uint64_t last_color = (1U << color_bits) - 1;

/// Gives each block of rows the first colour that no earlier block in its columns has. A clash,
/// from running out of colours or from an unsymmetric pattern, costs only a longer sweep.
Buffer<std::uint64_t> color_rows(const Pattern& pattern) {
  Device& device = device_of(pattern.shape.rows);
  const int size = state_of(pattern.shape.rows).block_size;
  const Index n = pattern.rows();
  const Buffer<Index> lower_ends(device, n);
  const Buffer<std::uint64_t> taken_colors(device, n);
  Buffer<std::uint64_t> row_colors(device, n);
  const Index* begins = reading(pattern.offsets);
  const Index* columns = reading(pattern.columns);
  Index* ends = lower_ends.data();
  std::uint64_t* taken = taken_colors.data();  // by the neighbours of a block's rows up to this one
  std::uint64_t* colors = row_colors.data();
  for_each(device, n, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      ends[row] = lower_bound(columns, begins[row], begins[row + 1], row - (row % size));
    }
  });

  const SweepOrder by_blocks{.node_rows = size};
  sweep(device, Triangle{n, begins, ends, columns}, by_blocks,
        [=] KRAIT_HOST_DEVICE(Index row, Team team) {
          if (team.member != 0) return;
          taken[row] = row % size == 0 ? 0 : taken[row - 1];
          for (Index p = begins[row]; p < ends[row]; ++p)
            taken[row] |= std::uint64_t{1} << colors[columns[p]];
          if (row % size < size - 1) return;
          std::uint64_t color = 0;
          while (color < last_color && ((taken[row] >> color) & 1U) != 0) ++color;
          for (int r = 0; r < size; ++r) colors[row - r] = color;
        });
  return row_colors;
}

}  // namespace

Buffer<Index> order_by_color(const Pattern& pattern) {
  Device& device = device_of(pattern.shape.rows);
  const Buffer<std::uint64_t> colors = color_rows(pattern);
  Buffer<Index> order = counting(device, pattern.rows());
  run(device, SortByKey<>{.keys = colors.data(),
                          .positions = order.data(),
                          .count = order.count(),
                          .key_bits = color_bits});
  return order;
}

}  // namespace krait::detail
