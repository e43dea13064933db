#include "matrix/input.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "backend/indices.hpp"
#include "backend/team.hpp"
#include "core/errors.hpp"
#include "core/scalar.hpp"
#include "matrix/pattern.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

template <class T>
struct CopyEntries {
  const T* from;
  T* to;

  KRAIT_HOST_DEVICE void operator()(IndexRange range) const {
    for (const Index i : range) to[i] = from[i];
  }
};

Indices bring_to_device(Device& device, IndexSpan indices, Memory side, const char* what,
                        DeviceInput& holder) {
  const std::span bytes(static_cast<const std::byte*>(indices.data()),
                        indices.size() * indices.index_bytes());
  holder = DeviceInput(device, bytes, side, what);
  return {.data = holder.data(), .wide = indices.index_bytes() == sizeof(std::int64_t)};
}

[[noreturn]] void reject_column(const Shape& shape, GlobalIndex row, GlobalIndex column,
                                GlobalIndex entry) {
  reject("row {} has column {} (entry {}), but the matrix has {} columns, numbered from 0", row,
         column, entry, shape.columns.size());
}

void require_within(Device& device, const Shape& shape, const Coordinates& entries) {
  const Indices rows = entries.rows;
  const Indices columns = entries.columns;
  const GlobalIndex height = shape.rows.size();
  const GlobalIndex width = shape.columns.size();
  const First bad = find_first(device, entries.count, [=] KRAIT_HOST_DEVICE(Index p) {
    return rows[p] < 0 || rows[p] >= height || columns[p] < 0 || columns[p] >= width;
  });
  if (!bad.found()) return;

  const GlobalIndex row = fetch_index(device, rows, bad.index);
  if (row < 0 || row >= height) {
    reject("entry {} is in row {}, but the matrix has {} rows, numbered from 0", bad.index, row,
           height);
  }
  reject_column(shape, row, fetch_index(device, columns, bad.index), bad.index);
}

void require_offsets(Device& device, const RowLayout& layout, Indices offsets,
                     GlobalIndex entries) {
  if (const GlobalIndex start = fetch_index(device, offsets, 0); start != 0) {
    reject("row {} starts at offset {}, but CSR offsets must start at 0{}", layout.first_row(),
           start, start == 1 ? ". These look one-based: subtract 1 from offsets and columns" : "");
  }
  const First falling = find_first(device, layout.local_size(), [=] KRAIT_HOST_DEVICE(Index row) {
    return offsets[row + 1] < offsets[row];
  });
  if (falling.found()) {
    reject("row {} starts at offset {} and ends at {}, but CSR offsets must not fall",
           layout.first_row() + falling.index, fetch_index(device, offsets, falling.index),
           fetch_index(device, offsets, falling.index + 1));
  }
  if (const GlobalIndex end = fetch_index(device, offsets, layout.local_size()); end != entries) {
    reject("the last row ends at offset {}, but {} columns were given", end, entries);
  }
}

Buffer<GlobalIndex> row_of_each_entry(Device& device, const RowLayout& layout, Indices offsets,
                                      Index entries) {
  Buffer<GlobalIndex> expanded(device, entries);
  GlobalIndex* rows = expanded.data();
  const GlobalIndex first_row = layout.first_row();
  for_each_in_teams(device, layout.local_size(), entries / std::max<double>(layout.local_size(), 1),
                    [=] KRAIT_HOST_DEVICE(Index row, Team team) {
                      for (GlobalIndex p = offsets[row] + team.member; p < offsets[row + 1];
                           p += team.size)
                        rows[p] = first_row + row;
                    });
  return expanded;
}

void require_offset_count(const RowLayout& layout, IndexSpan offsets) {
  const Index rows = layout.local_size();
  if (std::cmp_not_equal(offsets.size(), rows + 1)) {
    reject("{} rows need {} CSR offsets, but {} were given", rows, rows + 1, offsets.size());
  }
}

Index checked_count(IndexSpan columns) {
  if (std::cmp_greater(columns.size(), max_local_count)) {
    reject(
        "a matrix would have {} entries on one rank, but this takes at most {}. Use from_csr(), "
        "wrap() "
        "or more ranks",
        columns.size(), max_local_count);
  }
  return static_cast<Index>(columns.size());
}

}  // namespace

DeviceInput::DeviceInput(Device& device, std::span<const std::byte> bytes, Memory side,
                         const char* what)
    : data_(bytes.data()) {
  if (bytes.empty()) return;
  device.require_side(data_, side, what);
  if (device.reaches(side)) return;
  copy_ = Buffer<std::byte>(device, bytes.size());
  device.transfer(matrix_copies.to_device, Memory::device, copy_.data(), data_, bytes.size());
  data_ = copy_.data();
}

template <class T>
void join_on_device(Device& device, const ValueArrays<T>& values, Memory side, SpareArray room) {
  std::vector<std::pair<std::span<const T>, const T*>> uploaded;  // and where to
  T* to = static_cast<T*>(room.memory);
  for (const std::span<const T> array : values.arrays()) {
    const auto earlier = std::ranges::find_if(uploaded, [&](const auto& other) {
      return other.first.data() == array.data() && other.first.size() >= array.size();
    });
    if (device.reaches(side) || earlier != uploaded.end()) {
      const T* from = device.reaches(side) ? array.data() : earlier->second;
      for_each(device, static_cast<Index>(array.size()), CopyEntries<T>{from, to});
    } else {
      const char* name = matrix_copies.to_device;
      room.is_idle ? device.upload_beside_queue(name, to, array.data(), array.size_bytes())
                   : device.transfer(name, Memory::device, to, array.data(), array.size_bytes());
      uploaded.emplace_back(array, to);
    }
    to += array.size();
  }
}

KRAIT_INSTANTIATE_FUNCTION(join_on_device)

GlobalIndex fetch_index(Device& device, Indices indices, Index i) {
  return indices.wide ? fetch(device, static_cast<const std::int64_t*>(indices.data) + i)
                      : fetch(device, static_cast<const std::int32_t*>(indices.data) + i);
}

Coordinates Coordinates::from_coo(const Shape& shape, IndexSpan rows, IndexSpan columns,
                                  Memory side) {
  if (rows.size() != columns.size()) {
    reject("COO arrays must be of one length, but there are {} rows and {} columns", rows.size(),
           columns.size());
  }
  Device& device = device_of(shape.rows);
  Coordinates entries;
  entries.count = checked_count(columns);
  entries.rows = bring_to_device(device, rows, side, "rows", entries.row_input_);
  entries.columns = bring_to_device(device, columns, side, "columns", entries.column_input_);
  require_within(device, shape, entries);
  return entries;
}

Coordinates Coordinates::from_csr(const Shape& shape, IndexSpan offsets, IndexSpan columns,
                                  Memory side) {
  require_offset_count(shape.rows, offsets);
  Device& device = device_of(shape.rows);
  Coordinates entries;
  entries.count = checked_count(columns);
  const Indices starts = bring_to_device(device, offsets, side, "offsets", entries.row_input_);
  require_offsets(device, shape.rows, starts, entries.count);
  entries.expanded_rows_ = row_of_each_entry(device, shape.rows, starts, entries.count);
  entries.rows = Indices{.data = entries.expanded_rows_.data(), .wide = true};
  entries.columns = bring_to_device(device, columns, side, "columns", entries.column_input_);
  require_within(device, shape, entries);
  return entries;
}

std::vector<GlobalIndex> checked_offsets(const RowLayout& rows, IndexSpan offsets,
                                         std::size_t entries, Memory side) {
  require_offset_count(rows, offsets);
  Device& device = device_of(rows);
  DeviceInput holder;
  const Indices given = bring_to_device(device, offsets, side, "offsets", holder);
  require_offsets(device, rows, given, static_cast<GlobalIndex>(entries));
  return pick<GlobalIndex>(device, given, counting(device, rows.local_size() + 1)).to_host();
}

void require_columns_within(const Shape& shape, std::span<const GlobalIndex> offsets,
                            IndexSpan columns, Memory side, GlobalIndex first, Index count) {
  Device& device = device_of(shape.rows);
  const std::size_t each = columns.index_bytes();
  const DeviceInput input(
      device, {static_cast<const std::byte*>(columns.data()) + (first * each), count * each}, side,
      "columns");
  const Indices given{.data = input.data(), .wide = each == sizeof(std::int64_t)};
  const GlobalIndex width = shape.columns.size();
  const First bad = find_first(
      device, count, [=] KRAIT_HOST_DEVICE(Index p) { return given[p] < 0 || given[p] >= width; });
  if (!bad.found()) return;
  const GlobalIndex row =
      std::ranges::upper_bound(offsets, first + bad.index) - offsets.begin() - 1;
  reject_column(shape, shape.rows.first_row() + row, fetch_index(device, given, bad.index),
                first + bad.index);
}

void require_values_for(std::size_t entries, std::size_t values) {
  if (values == entries) return;
  reject("the matrix was assembled from {} entries, but {} values were given", entries, values);
}

void require_same_on_all_ranks(const RowLayout& layout, GlobalIndex number, const char* what) {
  std::array bounds{-static_cast<double>(number), static_cast<double>(number)};
  runtime_of(layout).communicator->keep_largest(bounds);
  if (-bounds[0] == bounds[1]) return;
  reject("all ranks must give the same {}, but they gave {} and {}", what,
         static_cast<GlobalIndex>(-bounds[0]), static_cast<GlobalIndex>(bounds[1]));
}

bool is_as_stored(const Shape& shape, IndexSpan offsets, IndexSpan columns, Memory side) {
  Device& device = device_of(shape.rows);
  const Index rows = shape.rows.local_size();
  if (!device.reaches(side) || runtime_of(shape.rows).communicator->size() > 1 ||
      offsets.index_bytes() != sizeof(Index) || columns.index_bytes() != sizeof(Index) ||
      std::cmp_not_equal(offsets.size(), rows + 1) || columns.size() == 0) {
    return false;
  }
  device.require_side(offsets.data(), side, "offsets");
  device.require_side(columns.data(), side, "columns");
  require_offsets(device, shape.rows, {offsets.data(), false}, checked_count(columns));
  const auto* offset = static_cast<const Index*>(offsets.data());
  const auto* column = static_cast<const Index*>(columns.data());
  const Index width = shape.columns.local_size();
  const First disorder = find_first(device, rows, [=] KRAIT_HOST_DEVICE(Index row) {
    Index before = -1;
    for (Index p = offset[row]; p < offset[row + 1]; before = column[p++]) {
      if (column[p] <= before) return true;
    }
    return before >= width;
  });
  return !disorder.found();
}

}  // namespace krait::detail
