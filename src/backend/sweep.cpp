#include "backend/sweep.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "backend/indices.hpp"

namespace krait::detail {
namespace {

/// A node's level is one more than the highest among the nodes that it needs.
void find_levels(Device& device, const Triangle& triangle, const SweepOrder& order,
                 std::uint64_t* levels, Index* nodes, Index node_count) {
  for_each(device, node_count, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index node : range) {
      levels[node] = 0;
      nodes[node] = node;
    }
  });
  const int node_rows = order.node_rows;
  sweep(device, triangle, order, [=] KRAIT_HOST_DEVICE(Index row, Team team) {
    if (team.member != 0) return;
    const Index node = row / node_rows;
    std::uint64_t level = levels[node];
    for (Index p = triangle.begins[row]; p < triangle.ends[row]; ++p) {
      const Index needed = triangle.columns[p] / node_rows;
      if (needed != node) level = std::max(level, levels[needed] + 1);
    }
    levels[node] = level;
  });
}

std::vector<Index> find_level_starts(Device& device, const std::uint64_t* sorted_levels,
                                     Index count) {
  const Buffer<Index> starts = select(device, count + 1, [=] KRAIT_HOST_DEVICE(Index i) {
    return i == 0 || i == count || sorted_levels[i] != sorted_levels[i - 1];
  });
  return starts.to_host();
}

/// The most rows that divide a block and that the kernels can take as a node.
int node_rows_for(int block_size) {
  int rows = SweepOrder::most_node_rows;
  while (block_size % rows != 0) --rows;
  return rows;
}

}  // namespace

SweepPlan::SweepPlan(Device& device, const Triangle& triangle, bool downward, int block_size)
    : order_{.downward = downward, .node_rows = node_rows_for(block_size)} {
  if (!device.is_cuda() || triangle.rows == 0) return;

  const Index count = triangle.rows / order_.node_rows;
  const Buffer<std::uint64_t> levels(device, count);
  nodes_ = Buffer<Index>(device, count);
  find_levels(device, triangle, order_, levels.data(), nodes_.data(), count);
  run(device, SortByKey{.keys = levels.data(),
                        .positions = nodes_.data(),
                        .count = count,
                        .key_bits = static_cast<int>(std::bit_width<unsigned>(count))});
  order_.nodes = nodes_.data();
  order_.levels = static_cast<Index>(fetch(device, levels.data() + count - 1)) + 1;

  constexpr Index wide_level = 4096;  // nodes; one warp each would take longer than a launch
  if (count / order_.levels < wide_level) return;
  level_starts_ = find_level_starts(device, levels.data(), count);
  order_.level_starts = level_starts_.data();
}

}  // namespace krait::detail
