#include "backend/sweep.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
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
    const Index node = row / node_rows;
    Index level = 0;
    for (Index p = triangle.begins[row] + team.member; p < triangle.ends[row]; p += team.size) {
      const Index needed = triangle.columns[p] / node_rows;
      if (needed != node) level = std::max(level, levels[needed] + 1);
    }
    level = team.most(level);
    if (team.member == 0 && level > levels[node]) levels[node] = level;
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

/// Where the steps start among the sorted keys, and the end of the last.
Buffer<Index> cut_into_steps(Device& device, const Buffer<std::uint64_t>& keys, Index most_nodes) {
  const std::uint64_t* key = keys.data();
  const Index count = keys.count();
  return select(device, count + 1, [=] KRAIT_HOST_DEVICE(Index i) {
    return i == count || (i - lower_bound(key, 0, i, key[i])) % most_nodes == 0;
  });
}

Buffer<Index> first_step_of_each_band(Device& device, const Buffer<Index>& step_starts, Index nodes,
                                      Index band_size) {
  Buffer<Index> firsts(device, ((nodes - 1) / band_size) + 2);
  Index* first = firsts.data();
  const Index* starts = step_starts.data();
  const Index steps = step_starts.count() - 1;
  for_each(device, firsts.count(), [=] KRAIT_HOST_DEVICE(IndexRange bands) {
    for (const Index band : bands) first[band] = lower_bound(starts, 0, steps, band * band_size);
  });
  return firsts;
}

struct RowLengths {
  GlobalIndex total = 0;
  Index longest = 0;

  KRAIT_HOST_DEVICE RowLengths operator+(RowLengths other) const {
    return {total + other.total, std::max(longest, other.longest)};
  }
};

RowLengths measure_rows(Device& device, const Triangle& triangle) {
  return reduce<RowLengths>(device, triangle.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    RowLengths all;
    for (const Index row : rows) {
      const Index length = triangle.ends[row] - triangle.begins[row];
      all = all + RowLengths{length, length};
    }
    return all;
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

  // A launch for each level is best where levels are few and wide, or fill the GPU many times over.
  // Without bands it is so sooner, since the warps that poll hold up those that work.
  constexpr Index few_levels = 64;
  constexpr Index wide_for_bands = 1 << 16;
  constexpr Index wide_for_polling = 768;
  const Index width = count / order_.levels;
  if constexpr (built_with_cuda) {
    if (width < (order_.levels > few_levels ? wide_for_bands : wide_for_polling))
      try_bands(device, as_cuda(device).multiprocessors(), triangle, scalar_bytes);
  }
  if (order_.bands.size > 0 || width < wide_for_polling) return;
  level_starts_ = find_level_starts(device, levels.data(), count);
  order_.level_starts = level_starts_.data();
}

/// A band for each multiprocessor, as far as they fit. A row has the lanes to hold a long one's
/// entries, and none may be so much longer that the whole band waits for it.
void SweepPlan::try_bands(Device& device, int multiprocessors, const Triangle& triangle,
                          int scalar_bytes) {
  constexpr Index smallest_band = 256;
  const int node_rows = order_.node_rows;
  const int most_lanes = Team::largest / (node_rows == 1 ? 1 : SweepOrder::most_node_rows);
  const auto [total, longest] = measure_rows(device, triangle);
  const double held =
      std::min<double>(longest - (node_rows - 1), 2.0 * static_cast<double>(total) / triangle.rows);
  const int lanes = std::min(team_size(device, std::ceil(held / Bands::lane_entries)), most_lanes);
  if (longest > 16 * Bands::lane_entries * lanes) return;

  const Index count = nodes_.count();
  const Index size = std::clamp(((count - 1) / multiprocessors) + 1, smallest_band,
                                Bands::bytes / (scalar_bytes * node_rows));
  banded_nodes_ = counting(device, count);
  const Buffer<std::uint64_t> keys = band_keys(device, level_of_node_, order_, size);
  const auto last_key = static_cast<std::uint64_t>((count / size) + 1) * order_.levels;
  run(device, SortByKey<>{keys.data(), banded_nodes_.data(), count,
                          static_cast<int>(std::bit_width(last_key))});
  step_starts_ = cut_into_steps(device, keys, most_lanes / lanes);
  first_steps_ = first_step_of_each_band(device, step_starts_, count, size);
  order_.bands = Bands{size, lanes, banded_nodes_.data(), step_starts_.data(), first_steps_.data()};
}

}  // namespace krait::detail
