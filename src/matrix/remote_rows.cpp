#include "matrix/remote_rows.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "backend/indices.hpp"
#include "vector/layout.hpp"

namespace krait::detail {

std::vector<GlobalIndex> with_remote_columns(std::vector<GlobalIndex> indices,
                                             const RowLayout& layout, const RemoteRows& remote) {
  for (const GlobalIndex column : remote.columns) {
    if (!owns(layout, column)) indices.push_back(column);
  }
  sort_distinct(indices);
  return indices;
}

RemoteRows fetch_rows(const Pattern& pattern, std::vector<GlobalIndex> rows) {
  Runtime& runtime = runtime_of(pattern.shape.rows);
  const auto read = [&](const Index* array, const std::vector<Index>& places) {
    return pick<Index>(*runtime.device, array, Buffer<Index>(*runtime.device, places)).to_host();
  };
  // The rows that each other rank wants from this one.
  ByRank<Index> lengths;
  ByRank<Index> positions;
  ByRank<GlobalIndex> columns;
  for (const auto& [rank, wanted] : ask_owners(pattern.shape.rows, rows)) {
    const std::vector<Index> begins = read(reading(pattern.offsets), wanted);
    const std::vector<Index> ends = read(reading(pattern.offsets) + 1, wanted);
    std::vector<Index>& places = positions[rank];
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      lengths[rank].push_back(ends[i] - begins[i]);
      for (Index p = begins[i]; p < ends[i]; ++p) places.push_back(p);
    }
    std::ranges::transform(read(reading(pattern.columns), places),
                           std::back_inserter(columns[rank]),
                           [&](Index column) { return pattern.global_column(column); });
  }
  lengths = runtime.communicator->deliver(std::move(lengths));
  columns = runtime.communicator->deliver(std::move(columns));

  std::map<int, Index> incoming;
  for (const auto& [rank, list] : columns) incoming[rank] = static_cast<Index>(list.size());
  RemoteRows remote{.rows = std::move(rows),
                    .offsets = {0},
                    .columns = concatenated(columns),
                    .values = std::make_shared<HaloPlan>(runtime, positions, incoming)};
  for (const Index length : concatenated(lengths))
    remote.offsets.push_back(remote.offsets.back() + length);
  return remote;
}

RemoteRows fetch_overlap(const Pattern& pattern, int steps) {
  Communicator& communicator = *runtime_of(pattern.shape.rows).communicator;
  RemoteRows remote = fetch_rows(pattern, steps > 0 ? pattern.ghosts : std::vector<GlobalIndex>());
  for (int step = 1; step < steps; ++step) {
    std::vector<GlobalIndex> rows = with_remote_columns(remote.rows, pattern.shape.rows, remote);
    if (!communicator.any(rows.size() > remote.rows.size())) break;
    remote = fetch_rows(pattern, std::move(rows));
  }
  return remote;
}

}  // namespace krait::detail
