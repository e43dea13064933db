#include "matrix/slice_plan.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

#include "backend/indices.hpp"
#include "backend/team.hpp"

namespace krait::detail {
namespace {

int slice_height(const Device& device) {
  return device.is_cuda() ? cuda_slice_rows : cpu_slice_rows;
}

/// Walks over the entries of a row, which may lie past the last.
template <class T>
class RowEntries {
 public:
  KRAIT_HOST_DEVICE RowEntries(const SparseRows<T>& block, Index row, bool drops_zeros)
      : columns_(block.columns),
        values_(block.values),
        row_(row),
        place_(row < block.rows ? block.begins[row] - 1 : 0),
        end_(row < block.rows ? block.ends[row] : 0),
        drops_zeros_(drops_zeros) {}

  KRAIT_HOST_DEVICE bool advance() {
    while (++place_ < end_) {
      if (!drops_zeros_ || value() != T{}) return true;
    }
    return false;
  }

  KRAIT_HOST_DEVICE Index offset() const { return columns_[place_] - row_; }
  KRAIT_HOST_DEVICE T value() const { return values_[place_]; }

 private:
  const Index* columns_;
  const T* values_;
  Index row_;
  Index place_;
  Index end_;
  bool drops_zeros_;
};

/// A slice's entries as CSR has them, zeros and all. They are one run, which a team reads in step.
template <class T>
struct StoredSlice {
  Index first_row;
  Index rows;
  Index first_entry;
  Index entries;
  const Index* columns;
  const T* values;
};

template <class T>
struct SlicedRows {
  SparseRows<T> block;
  Index columns;
  int height;
  bool drops_zeros;

  KRAIT_HOST_DEVICE bool drops(T value) const { return drops_zeros && value == T{}; }

  KRAIT_HOST_DEVICE RowEntries<T> row(Index slice, int r) const {
    return {block, (slice * height) + r, drops_zeros};
  }

  KRAIT_HOST_DEVICE StoredSlice<T> stored(Index slice) const {
    const Index first_row = slice * height;
    const Index rows = std::min(height, block.rows - first_row);
    const Index first = block.begins[first_row];
    return {first_row,
            rows,
            first,
            block.ends[first_row + rows - 1] - first,
            block.columns + first,
            block.values + first};
  }

  KRAIT_HOST_DEVICE Index padding_offset(Index slice, int r) const {
    return std::min(0, columns - 1 - ((slice * height) + r));
  }
};

/// Of a slice, or the sum of some.
struct Extent {
  GlobalIndex padded_columns = 0;
  Index longest_row = 0;
  Index reach = 0;        // the furthest that an entry lies from the diagonal
  GlobalIndex zeros = 0;  // that are left out

  KRAIT_HOST_DEVICE Extent operator+(const Extent& other) const {
    return {padded_columns + other.padded_columns, std::max(longest_row, other.longest_row),
            std::max(reach, other.reach), zeros + other.zeros};
  }
};

struct Fingerprint {
  std::uint32_t of_offsets;
  std::uint32_t of_values;
  Extent extent;
};

template <class T>
KRAIT_HOST_DEVICE Extent extent_of(const SparseRows<T>& block, Index row, bool has_zeros) {
  Index first = block.begins[row];
  Index last = block.ends[row] - 1;
  while (has_zeros && first <= last && block.values[first] == T{}) ++first;
  if (first > last) return {};
  while (has_zeros && block.values[last] == T{}) --last;
  Index length = last - first + 1;
  for (Index p = first; has_zeros && p < last; ++p) length -= block.values[p] == T{} ? 1 : 0;
  return {length, length, std::max(row - block.columns[first], block.columns[last] - row)};
}

template <class T>
Buffer<Fingerprint> take_fingerprints(Device& device, const SlicedRows<T>& rows, Index slices) {
  Buffer<Fingerprint> fingerprints(device, slices);
  Fingerprint* of_slice = fingerprints.data();
  for_each_in_teams(device, slices, rows.height, [=] KRAIT_HOST_DEVICE(Index slice, Team team) {
    const StoredSlice<T> stored = rows.stored(slice);
    std::uint64_t offsets = 0;
    std::uint64_t values = 0;
    Index zeros = 0;
    for (Index k = team.member; k < stored.entries; k += team.size) {
      const T value = stored.values[k];
      const std::uint64_t place = static_cast<std::uint64_t>(k) << 32U;
      offsets += scramble(place + (rows.drops(value) ? 0 : stored.columns[k] - stored.first_row));
      values +=
          scramble(place + std::bit_cast<std::uint64_t>(static_cast<double>(real_part(value)) +
                                                        (0.3 * imaginary_part(value))));
      zeros += rows.drops(value) ? 1 : 0;
    }
    zeros = team.sum(zeros);
    Extent all;
    for (int r = team.member; r < stored.rows; r += team.size)
      all = all + extent_of(rows.block, stored.first_row + r, zeros > 0);
    const Index longest = team.most(all.longest_row);
    const Fingerprint found{static_cast<std::uint32_t>(team.sum(offsets) >> 32U),
                            static_cast<std::uint32_t>(team.sum(values) >> 32U),
                            {longest, longest, team.most(all.reach), zeros}};
    if (team.member == 0) of_slice[slice] = found;
  });
  return fingerprints;
}

Extent total_extent(Device& device, const Buffer<Fingerprint>& fingerprints) {
  const Fingerprint* of_slice = fingerprints.data();
  return reduce<Extent>(device, fingerprints.count(), [=] KRAIT_HOST_DEVICE(IndexRange slices) {
    Extent all;
    for (const Index slice : slices) all = all + of_slice[slice].extent;
    return all;
  });
}

/// Threads may store to the same place at once, and any of them may win.
KRAIT_HOST_DEVICE void store_any(Index& place, Index value) {
#ifdef __CUDA_ARCH__
  place = value;
#else
  std::atomic_ref(place).store(value, std::memory_order_relaxed);
#endif
}

/// Compares slices by their values, or else by their offsets.
template <class T>
struct Likeness {
  SlicedRows<T> rows;
  const Fingerprint* fingerprints;
  bool of_values;
  bool may_share;

  KRAIT_HOST_DEVICE std::uint32_t hash(Index slice) const {
    return of_values ? fingerprints[slice].of_values : fingerprints[slice].of_offsets;
  }

  KRAIT_HOST_DEVICE bool holds(Index slice, Index other, Team team) const {
    const StoredSlice<T> a = rows.stored(slice);
    const StoredSlice<T> b = rows.stored(other);
    if (a.rows != b.rows || a.entries != b.entries) return false;
    const SparseRows<T>& block = rows.block;
    const Index rows_apart = b.first_row - a.first_row;
    const Index entries_apart = b.first_entry - a.first_entry;
    Index differences = 0;
    for (Index row = a.first_row + team.member; row < a.first_row + a.rows; row += team.size) {
      const bool lies_alike = block.begins[row + rows_apart] - block.begins[row] == entries_apart &&
                              block.ends[row + rows_apart] - block.ends[row] == entries_apart;
      differences += lies_alike ? 0 : 1;
    }
    if (of_values) {
      for (Index k = team.member; k < a.entries; k += team.size)
        differences += a.values[k] == b.values[k] ? 0 : 1;
    } else {
      differences +=
          rows.padding_offset(slice, rows.height - 1) == rows.padding_offset(other, rows.height - 1)
              ? 0
              : 1;
      for (Index k = team.member; k < a.entries; k += team.size) {
        const Index own = a.columns[k] - a.first_row;
        const Index theirs = b.columns[k] - b.first_row;
        const bool is_zero = rows.drops(a.values[k]);
        differences += is_zero == rows.drops(b.values[k]) && (is_zero || own == theirs) ? 0 : 1;
      }
    }
    return team.sum(differences) == 0;
  }
};

/// Points each slice to the entries of one like it, where a table of their hashes finds one, and
/// gives the others room of their own. Returns that, in padded columns.
template <class T>
Index share_alike(Device& device, const Likeness<T>& likeness, const Buffer<Slice>& all) {
  constexpr Index buckets = 1 << 16;
  const Buffer<Index> table(device, buckets);
  const Buffer<Index> models(device, all.size());
  const Buffer<Index> starts(device, all.size() + 1);
  Index* slice_in = table.data();
  Index* model = models.data();
  const int height = likeness.rows.height;
  for_each(device, all.count(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index slice : range) store_any(slice_in[likeness.hash(slice) % buckets], slice);
  });
  for_each_in_teams(device, all.count(), height, [=] KRAIT_HOST_DEVICE(Index slice, Team team) {
    const Index other = slice_in[likeness.hash(slice) % buckets];
    const bool is_alike = likeness.may_share && other != slice &&
                          likeness.hash(other) == likeness.hash(slice) &&
                          likeness.holds(slice, other, team);
    if (team.member == 0) model[slice] = is_alike ? other : slice;
  });
  const Index room =
      scan_lengths(device, all.count(), starts.data(), [=] KRAIT_HOST_DEVICE(Index slice) {
        return model[slice] == slice ? likeness.fingerprints[slice].extent.longest_row : 0;
      });

  const Index* start = starts.data();
  Slice* slices = all.data();
  for_each(device, all.count(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index s : range) {
      Slice& slice = slices[s];
      slice.length = likeness.fingerprints[s].extent.longest_row;
      (likeness.of_values ? slice.first_value : slice.first_offset) = start[model[s]];
      (likeness.of_values ? slice.shares_values : slice.shares_offsets) = model[s] != s;
    }
  });
  return room;
}

template <class T, class Offset>
struct FillSlices {
  SlicedRows<T> rows;
  const Slice* slices;
  Offset* offsets;
  T* values;

  KRAIT_HOST_DEVICE void operator()(IndexRange range) const {
    for (const Index row : range) fill(row / rows.height, row % rows.height);
  }

  KRAIT_HOST_DEVICE void fill(Index number, int r) const {
    const Slice slice = slices[number];
    if (slice.shares_values && slice.shares_offsets) return;
    RowEntries<T> entry = rows.row(number, r);
    bool has_more = true;
    const auto length = static_cast<std::size_t>(slice.length);
    for (std::size_t k = 0; k < length; ++k) {
      has_more = has_more && entry.advance();
      if (!slice.shares_values)
        values[((slice.first_value + k) * rows.height) + r] = has_more ? entry.value() : T{};
      if (!slice.shares_offsets) {
        offsets[((slice.first_offset + k) * rows.height) + r] =
            static_cast<Offset>(has_more ? entry.offset() : rows.padding_offset(number, r));
      }
    }
  }
};

}  // namespace

template <class T>
SlicePlan<T>::SlicePlan(Device& device, const SparseRows<T>& block, Index columns, bool compacts)
    : device_(&device),
      block_(block),
      columns_(columns),
      height_(slice_height(device)),
      compacts_(compacts),
      slices_(device, (block.rows + height_ - 1) / height_) {
  const SlicedRows<T> rows{block, columns, height_, compacts};
  const Buffer<Fingerprint> fingerprints = take_fingerprints(device, rows, slices_.count());
  const Extent all = total_extent(device, fingerprints);
  entries_ = static_cast<double>(all.padded_columns) * height_;
  zeros_ = all.zeros;
  longest_row_ = all.longest_row;
  reach_ = std::max(all.reach, block.rows + height_ - columns);  // or that of the padding
  const auto share = [&](bool values) {
    return std::size_t{1} * height_ *
           share_alike(device, Likeness<T>{rows, fingerprints.data(), values, compacts || !values},
                       slices_);
  };
  own_values_ = share(true);
  own_offsets_ = share(false);
}

template <class T>
double SlicePlan<T>::bytes(std::size_t offset_bytes) const {
  return static_cast<double>((own_values_ * sizeof(T)) + (own_offsets_ * offset_bytes) +
                             (slices_.size() * sizeof(Slice)));
}

template <class T>
template <class Offset>
void SlicePlan<T>::fill(Buffer<Slice>& slices, Buffer<Offset>& offsets, Buffer<T>& values) {
  slices = std::move(slices_);
  offsets = Buffer<Offset>(*device_, own_offsets_);
  values = Buffer<T>(*device_, own_values_);
  for_each(
      *device_, slices.count() * height_,
      FillSlices<T, Offset>{
          {block_, columns_, height_, compacts_}, slices.data(), offsets.data(), values.data()});
}

template <class T>
void refill_slices(Device& device, const SparseRows<T>& block, const Buffer<Slice>& slices,
                   const Buffer<T>& values) {
  const int height = slice_height(device);
  const Slice* all = slices.data();
  T* to = values.data();
  for_each(device, block.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      T* first = to + (std::size_t{1} * all[row / height].first_value * height) + (row % height);
      const T* from = block.values + block.begins[row];
      const Index length = block.ends[row] - block.begins[row];
      for (Index k = 0; k < length; ++k) first[std::size_t{1} * k * height] = from[k];
    }
  });
}

KRAIT_INSTANTIATE_FUNCTION(refill_slices)
#define KRAIT_INSTANTIATE(T)                                                           \
  template class SlicePlan<T>;                                                         \
  template void SlicePlan<T>::fill(Buffer<Slice>&, Buffer<std::int16_t>&, Buffer<T>&); \
  template void SlicePlan<T>::fill(Buffer<Slice>&, Buffer<Index>&, Buffer<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
