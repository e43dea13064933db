#pragma once

// A caller's arrays: brought to the device, and checked there.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <krait/csr_matrix.hpp>

#include "backend/buffer.hpp"

namespace krait::detail {

/// A caller's array on the device: itself if it is there, or else a copy.
class DeviceInput {
 public:
  DeviceInput() = default;
  DeviceInput(Device& device, std::span<const std::byte> bytes, Memory side, const char* what);

  const void* data() const { return data_; }

 private:
  Buffer<std::byte> copy_;
  const void* data_ = nullptr;
};

/// Copies the arrays end to end into `room`. One on the host that is listed again is uploaded once.
template <class T>
void join_on_device(Device& device, const ValueArrays<T>& values, Memory side, SpareArray room);

/// Indices of either width on the device.
struct Indices {
  const void* data = nullptr;
  bool wide = true;

  KRAIT_HOST_DEVICE GlobalIndex operator[](Index i) const {
    return wide ? static_cast<const std::int64_t*>(data)[i]
                : static_cast<const std::int32_t*>(data)[i];
  }
};

/// Waits for the device.
GlobalIndex fetch_index(Device& device, Indices indices, Index i);

/// The global row and column of each entry that a caller gave, all within the matrix.
class Coordinates {
 public:
  /// Both throw an Error that names the first bad entry.
  static Coordinates from_coo(const Shape& shape, IndexSpan rows, IndexSpan columns, Memory side);
  static Coordinates from_csr(const Shape& shape, IndexSpan offsets, IndexSpan columns,
                              Memory side);

  Index count = 0;
  Indices rows;
  Indices columns;

 private:
  DeviceInput row_input_;
  DeviceInput column_input_;
  Buffer<GlobalIndex> expanded_rows_;
};

/// CSR offsets for that many entries, checked as Coordinates::from_csr() does, on the host.
std::vector<GlobalIndex> checked_offsets(const RowLayout& rows, IndexSpan offsets,
                                         std::size_t entries, Memory side);

/// Checks `count` of the columns that go with those `offsets`, from `first`.
void require_columns_within(const Shape& shape, std::span<const GlobalIndex> offsets,
                            IndexSpan columns, Memory side, GlobalIndex first, Index count);

/// Throws unless a matrix that was assembled from that many entries is given a value for each.
void require_values_for(std::size_t entries, std::size_t values);

/// Throws on all ranks unless they all give the same `number`.
void require_same_on_all_ranks(const RowLayout& layout, GlobalIndex number, const char* what);

/// Whether CSR arrays can serve as a Pattern's own: they are on the device, on one rank, 32 bits
/// wide, and in order. It may throw as Coordinates::from_csr() does.
bool is_as_stored(const Shape& shape, IndexSpan offsets, IndexSpan columns, Memory side);

}  // namespace krait::detail
