#include "backend/sweep.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "backend/indices.hpp"

namespace krait::detail {
namespace {

/// A node's level is one more than the highest among the nodes that it needs.
void find_levels(Device& device, const Triangle& triangle, const SweepOrder& order, Index* levels,
                 Index node_count) {
  for_each(device, node_count, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index node : range) levels[node] = 0;
  });
  const int node_rows = order.node_rows;
  sweep(device, triangle, order, [=] KRAIT_HOST_DEVICE(Index row, Team team) {
    if (team.member != 0) return;
    const Index node = row / node_rows;
    Index level = levels[node];
    for (Index p = triangle.begins[row]; p < triangle.ends[row]; ++p) {
      const Index needed = triangle.columns[p] / node_rows;
      if (needed != node) level = std::max(level, levels[needed] + 1);
    }
    levels[node] = level;
  });
}

/// Takes the `count` levels of the transpose backwards. Returns whether they are in order here.
bool mirror_levels(Device& device, const Triangle& triangle, int node_rows, const Index* mirrored,
                   Index count, Index* levels) {
  const First wrong = find_first(device, triangle.rows, [=] KRAIT_HOST_DEVICE(Index row) {
    const Index node = row / node_rows;
    if (row % node_rows == 0) levels[node] = count - 1 - mirrored[node];
    for (Index p = triangle.begins[row]; p < triangle.ends[row]; ++p) {
      const Index needed = triangle.columns[p] / node_rows;
      if (needed != node && mirrored[needed] <= mirrored[node]) return true;
    }
    return false;
  });
  return !wrong.found();
}

std::vector<Index> find_level_starts(Device& device, const std::uint64_t* sorted_levels,
                                     Index count) {
  const Buffer<Index> starts = select(device, count + 1, [=] KRAIT_HOST_DEVICE(Index i) {
    return i == 0 || i == count || sorted_levels[i] != sorted_levels[i - 1];
  });
  return starts.to_host();
}

/// Keys that sort the nodes by band, in the order of the sweep, and then by level.
Buffer<std::uint64_t> band_keys(Device& device, const Buffer<Index>& level_of_node,
                                const SweepOrder& order, Index band_size) {
  const Index count = level_of_node.count();
  const Index* level = level_of_node.data();
  Buffer<std::uint64_t> keys(device, count);
  std::uint64_t* key = keys.data();
  for_each(device, count, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index node : range) {
      const std::uint64_t band = (order.downward ? node : count - 1 - node) / band_size;
      key[node] = (band * order.levels) + level[node];
    }
  });
  return keys;
}

Index count_distinct(Device& device, const Buffer<std::uint64_t>& sorted) {
  const std::uint64_t* key = sorted.data();
  return reduce<Index>(device, sorted.count(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    Index count = 0;
    for (const Index i : range) count += i == 0 || key[i] != key[i - 1] ? 1 : 0;
    return count;
  });
}

/// The most rows that divide a block and that the kernels can take as a node.
int node_rows_for(int block_size) {
  int rows = SweepOrder::most_node_rows;
  while (block_size % rows != 0) --rows;
  return rows;
}

}  // namespace

SweepPlan::SweepPlan(Device& device, const Triangle& triangle, bool downward, int block_size,
                     const SweepPlan* mirror, int scalar_bytes)
    : order_{.downward = downward, .node_rows = node_rows_for(block_size)} {
  if (triangle.rows == 0) return;
  if (!device.is_cuda()) {
    if (as_cpu(device).threads() == 1) return;
    const auto [rows, begins, ends, columns] = triangle;
    runs_ = std::make_unique<RowRuns>(RowPattern{rows, begins, ends, columns, nullptr}, downward);
    if (runs_->suits_threads()) order_.runs = runs_.get();
    return;
  }

  const Index count = triangle.rows / order_.node_rows;
  level_of_node_ = Buffer<Index>(device, count);
  if (mirror == nullptr ||
      !mirror_levels(device, triangle, order_.node_rows, mirror->level_of_node_.data(),
                     mirror->order_.levels, level_of_node_.data())) {
    find_levels(device, triangle, order_, level_of_node_.data(), count);
  }
  nodes_ = counting(device, count);
  const Buffer<std::uint64_t> levels = pick<std::uint64_t>(device, level_of_node_.data(), nodes_);
  run(device, SortByKey<>{.keys = levels.data(),
                          .positions = nodes_.data(),
                          .count = count,
                          .key_bits = static_cast<int>(std::bit_width<unsigned>(count))});
  order_.nodes = nodes_.data();
  order_.levels = static_cast<Index>(fetch(device, levels.data() + count - 1)) + 1;

  // With more nodes than this, the warps that poll hold up those that work for longer than a
  // launch.
  constexpr Index wide_level = 768;
  if constexpr (built_with_cuda) try_bands(device, as_cuda(device).multiprocessors(), scalar_bytes);
  if (order_.band_size > 0 || count / order_.levels < wide_level) return;
  level_starts_ = find_level_starts(device, levels.data(), count);
  order_.level_starts = level_starts_.data();
}

/// A band for each multiprocessor, as far as they fit.
void SweepPlan::try_bands(Device& device, int multiprocessors, int scalar_bytes) {
  constexpr Index smallest_band = 256;
  const Index widest_level =
      std::getenv("WIDEST") ? std::atoi(std::getenv("WIDEST")) : 8;  // of a band, on average
  const Index count = nodes_.count();
  const Index size = std::clamp(((count - 1) / multiprocessors) + 1, smallest_band,
                                SweepOrder::band_bytes / (scalar_bytes * order_.node_rows));
  Buffer<Index> nodes = counting(device, count);
  const Buffer<std::uint64_t> keys = band_keys(device, level_of_node_, order_, size);
  const auto last_key = static_cast<std::uint64_t>((count / size) + 1) * order_.levels;
  run(device,
      SortByKey<>{keys.data(), nodes.data(), count, static_cast<int>(std::bit_width(last_key))});
  if (GlobalIndex{count_distinct(device, keys)} * widest_level < count) return;
  banded_nodes_ = std::move(nodes);
  order_.banded_nodes = banded_nodes_.data();
  order_.band_size = size;
}

}  // namespace krait::detail
