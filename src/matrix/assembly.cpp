#include "matrix/assembly.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "backend/team.hpp"
#include "vector/local_numbers.hpp"

namespace krait::detail {
namespace {

/// The rows or columns of the entries given here, followed by those of the entries received.
struct Joined {
  Indices given;
  Index given_count;
  const GlobalIndex* received;

  KRAIT_HOST_DEVICE GlobalIndex operator[](Index p) const {
    return p < given_count ? given[p] : received[p - given_count];
  }
};

/// Plans the journey of the entries in other ranks' rows.
std::shared_ptr<const HaloPlan> plan_routes(const RowLayout& layout, const Coordinates& given) {
  Runtime& runtime = runtime_of(layout);
  const Partition& partition = state_of(layout).partition;
  ByRank<Index> outgoing;
  if (partition.parts() > 1) {
    const OwnedRange owned(layout);
    const Indices rows = given.rows;
    const Buffer<Index> foreign =
        select(*runtime.device, given.count,
               [=] KRAIT_HOST_DEVICE(Index p) { return !owned.has(rows[p]); });
    const std::vector<GlobalIndex> foreign_rows =
        pick<GlobalIndex>(*runtime.device, rows, foreign).to_host();
    for (std::size_t i = 0; const Index position : foreign.to_host()) {
      outgoing[partition.owner(foreign_rows[i++])].push_back(position);
    }
  }
  return std::make_shared<HaloPlan>(runtime, outgoing);
}

Joined route(Halo<GlobalIndex>& halo, Indices given, Index count) {
  Device& device = *halo.plan().runtime->device;
  const Buffer<GlobalIndex> widened(device, halo.plan().targets.empty() ? 0 : count);
  GlobalIndex* wide = widened.data();
  for_each(device, widened.count(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index p : range) wide[p] = given[p];
  });
  return {.given = given, .given_count = count, .received = halo.exchange(wide)};
}

std::vector<GlobalIndex> find_ghosts(const Shape& shape, Joined rows, Joined columns, Index count) {
  if (shape.columns.local_size() == shape.columns.size()) return {};
  Device& device = device_of(shape.rows);
  const OwnedRange own_rows(shape.rows);
  const OwnedRange own_columns(shape.columns);
  const Buffer<Index> outside = select(device, count, [=] KRAIT_HOST_DEVICE(Index p) {
    return own_rows.has(rows[p]) && !own_columns.has(columns[p]);
  });
  std::vector<GlobalIndex> ghosts = pick<GlobalIndex>(device, columns, outside).to_host();
  sort_distinct(ghosts);
  return ghosts;
}

/// Entries that went to other ranks get a row past the last, and so sort to the end.
Buffer<std::uint64_t> make_keys(const Shape& shape, Joined rows, Joined columns, Index count,
                                std::span<const GlobalIndex> ghosts, KeyFormat format) {
  Device& device = device_of(shape.rows);
  const OwnedRange own_rows(shape.rows);
  const Buffer<GlobalIndex> ghost_list(device, ghosts);
  const LocalNumbers local_column{OwnedRange(shape.columns), ghost_list.data(), ghost_list.count()};
  Buffer<std::uint64_t> keys(device, count);
  std::uint64_t* key = keys.data();
  for_each(device, count, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index p : range) {
      if (!own_rows.has(rows[p])) {
        key[p] = format.key(own_rows.count, 0);
        continue;
      }
      key[p] = format.key(static_cast<Index>(rows[p] - own_rows.first), local_column(columns[p]));
    }
  });
  return keys;
}

/// Sorts the keys, drops all but the `kept` first, merges repeats, and records all that.
void sort_and_merge(Device& device, Buffer<std::uint64_t>& keys, KeyFormat format, int key_bits,
                    Index kept, ValueSources& sources) {
  const std::uint64_t* key = keys.data();
  const First disorder = find_first(device, keys.count(), [=] KRAIT_HOST_DEVICE(Index p) {
    return p > 0 && key[p] <= key[p - 1];
  });
  if (!disorder.found() && kept == keys.count()) return;

  // Entries that come column by column, as in most files, need sorting by row alone.
  const First column_falls = find_first(device, keys.count(), [=] KRAIT_HOST_DEVICE(Index p) {
    return p > 0 && format.column(key[p]) < format.column(key[p - 1]);
  });
  sources.positions = counting(device, keys.count());
  run(device, SortByKey<>{.keys = keys.data(),
                          .positions = sources.positions.data(),
                          .count = keys.count(),
                          .key_bits = key_bits,
                          .sorted_bits = column_falls.found() ? 0 : format.column_bits});
  sources.starts = select(device, kept + 1, [=] KRAIT_HOST_DEVICE(Index p) {
    return p == 0 || p == kept || key[p] != key[p - 1];
  });

  if (sources.starts.count() - 1 == keys.count()) {  // there were no repeats
    sources.starts = {};
    return;
  }

  Buffer<std::uint64_t> distinct(device, sources.starts.size() - 1);
  std::uint64_t* merged = distinct.data();
  const Index* starts = sources.starts.data();
  for_each(device, distinct.count(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index entry : range) merged[entry] = key[starts[entry]];
  });
  keys = std::move(distinct);
}

/// With no other rank, it is enough to sort the entries by column.
Assembly transpose_alone(const Pattern& pattern) {
  Device& device = device_of(pattern.shape.rows);
  const RowPattern a = pattern.without_values();
  const Index entries = pattern.entries();
  ValueSources sources;
  sources.given = entries;
  sources.routes = plan_routes(pattern.shape.rows, {});
  sources.positions = Buffer<Index>(device, entries);
  const Buffer<std::uint32_t> keys(device, entries);
  std::uint32_t* key = keys.data();
  Index* position = sources.positions.data();
  for_each(device, entries, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index p : range) {
      key[p] = a.columns[p];
      position[p] = p;
    }
  });
  const int key_bits = std::max(1, bits_for(pattern.shape.columns.local_size()));
  run(device, SortByKey<std::uint32_t>{key, position, entries, key_bits});

  auto transposed = std::make_shared<Pattern>(Shape(pattern.shape.columns, pattern.shape.rows),
                                              entries, std::vector<GlobalIndex>());
  Index* offsets = writing(transposed->offsets);
  Index* columns = writing(transposed->columns);
  for_each(device, transposed->rows() + 1, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index row : range) offsets[row] = lower_bound<std::uint32_t>(key, 0, entries, row);
  });
  std::uint32_t* row_of = key;  // which has served
  for_each_in_teams(device, a.rows, pattern.mean_length() / 2,
                    [=] KRAIT_HOST_DEVICE(Index row, Team team) {
                      for (Index p = a.begins[row] + team.member; p < a.ends[row]; p += team.size)
                        row_of[p] = row;
                    });
  for_each(device, entries, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index p : range) columns[p] = static_cast<Index>(row_of[position[p]]);
  });
  transposed->complete();
  return {.pattern = std::move(transposed), .sources = std::move(sources)};
}

}  // namespace

void fill_pattern(Pattern& pattern, const std::uint64_t* keys, KeyFormat format) {
  Device& device = device_of(pattern.shape.rows);
  const Index entries = pattern.entries();
  Index* offsets = writing(pattern.offsets);
  Index* columns = writing(pattern.columns);
  for_each(device, pattern.rows() + 1, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index row : range) offsets[row] = lower_bound(keys, 0, entries, format.key(row, 0));
  });
  for_each(device, entries, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index entry : range) columns[entry] = format.column(keys[entry]);
  });
  pattern.complete();
}

Assembly assemble(const Shape& shape, const Coordinates& given) {
  const Runtime& runtime = runtime_of(shape.rows);
  ValueSources sources;
  sources.given = given.count;
  sources.routes = plan_routes(shape.rows, given);
  runtime.communicator->share_errors(
      [&] { require_entries_fit(GlobalIndex{given.count} + sources.routes->received); });
  const Index count = given.count + sources.routes->received;

  Halo<GlobalIndex> routed_rows(sources.routes);
  Halo<GlobalIndex> routed_columns(sources.routes);
  const Joined rows = route(routed_rows, given.rows, given.count);
  const Joined columns = route(routed_columns, given.columns, given.count);

  std::vector<GlobalIndex> ghosts = find_ghosts(shape, rows, columns, count);
  const KeyFormat format{bits_for(shape.columns.local_size() + static_cast<Index>(ghosts.size()))};
  Buffer<std::uint64_t> keys = make_keys(shape, rows, columns, count, ghosts, format);
  sort_and_merge(*runtime.device, keys, format,
                 format.column_bits + std::max(1, bits_for(shape.rows.local_size())),
                 count - sources.routes->sent.count(), sources);

  auto pattern = std::make_shared<Pattern>(shape, keys.count(), std::move(ghosts));
  fill_pattern(*pattern, keys.data(), format);
  return {.pattern = std::move(pattern), .sources = std::move(sources)};
}

Assembly assemble_csr(const Shape& shape, IndexSpan offsets, IndexSpan columns, Memory side,
                      bool may_borrow) {
  if (may_borrow && is_as_stored(shape, offsets, columns, side)) {
    auto pattern = std::make_shared<Pattern>(shape, static_cast<Index>(columns.size()),
                                             static_cast<const Index*>(offsets.data()),
                                             static_cast<const Index*>(columns.data()));
    pattern->complete();
    return {.pattern = std::move(pattern), .sources = {}};
  }
  const Event event(device_of(shape.rows), "MatSetPreallCOO", Event::whole_scope);
  return assemble(shape, Coordinates::from_csr(shape, offsets, columns, side));
}

Assembly assemble_transpose(const Pattern& pattern) {
  if (runtime_of(pattern.shape.rows).communicator->size() == 1) return transpose_alone(pattern);
  Device& device = device_of(pattern.shape.rows);
  const Buffer<GlobalIndex> global_rows(device, pattern.entries());
  const Buffer<GlobalIndex> global_columns(device, pattern.entries());
  GlobalIndex* rows = global_rows.data();
  GlobalIndex* columns = global_columns.data();
  const Index* offsets = reading(pattern.offsets);
  const Index* stored = reading(pattern.columns);
  const GlobalIndex first_row = pattern.shape.rows.first_row();
  const ColumnNumbers numbers = pattern.column_numbers();
  for_each(device, pattern.rows(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index row : range) {
      for (Index p = offsets[row]; p < offsets[row + 1]; ++p) {
        rows[p] = first_row + row;
        columns[p] = numbers[stored[p]];
      }
    }
  });

  Coordinates swapped;
  swapped.count = pattern.entries();
  swapped.rows = Indices{.data = columns, .wide = true};
  swapped.columns = Indices{.data = rows, .wide = true};
  return assemble({pattern.shape.columns, pattern.shape.rows}, swapped);
}

}  // namespace krait::detail
