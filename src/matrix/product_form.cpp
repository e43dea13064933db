#include "matrix/product_form.hpp"

#include <algorithm>
#include <atomic>
#include <limits>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "backend/team.hpp"

namespace krait::detail {
namespace {

// Beyond either, CSR is the better form.
constexpr double most_padding = 1.5;
Index longest_sliced_row(Index rows) { return std::max(128, rows / 512); }  // a thread takes one

/// The non-zero entries of some rows.
struct RowStatistics {
  Index entries = 0;
  Index longest_row = 0;
  Index reach = 0;  // the furthest that one lies from the diagonal
  Index longest_with_zeros = 0;

  KRAIT_HOST_DEVICE RowStatistics operator+(const RowStatistics& other) const {
    return {.entries = entries + other.entries,
            .longest_row = std::max(longest_row, other.longest_row),
            .reach = std::max(reach, other.reach),
            .longest_with_zeros = std::max(longest_with_zeros, other.longest_with_zeros)};
  }
};

template <class T>
RowStatistics row_statistics(Device& device, const SparseRows<T>& block, Index* lengths) {
  return reduce<RowStatistics>(device, block.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    RowStatistics all;
    for (const Index row : rows) {
      Index length = 0;
      Index reach = 0;
      for (Index p = block.begins[row]; p < block.ends[row]; ++p) {
        if (block.values[p] == T{}) continue;
        ++length;
        reach = std::max(reach, std::abs(block.columns[p] - row));
      }
      lengths[row] = length;
      all = all + RowStatistics{.entries = length,
                                .longest_row = length,
                                .reach = reach,
                                .longest_with_zeros = block.ends[row] - block.begins[row]};
    }
    return all;
  });
}

/// Returns the padded columns of all slices.
Index lay_out_slices(Device& device, const Index* lengths, Index rows, int height, Index* starts) {
  return scan_lengths(
      device, (rows + height - 1) / height, starts, [=] KRAIT_HOST_DEVICE(Index slice) {
        Index longest = 0;
        for (Index row = slice * height; row < std::min(rows, (slice + 1) * height); ++row) {
          longest = std::max(longest, lengths[row]);
        }
        return longest;
      });
}

template <class T, class Offset>
void fill_slices(Device& device, const SparseRows<T>& block, Index columns, int height,
                 const Index* starts, Offset* offsets, T* values) {
  const Index padded_rows = (block.rows + height - 1) / height * height;
  for_each(device, padded_rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      std::size_t to = (static_cast<std::size_t>(starts[row / height]) * height) + (row % height);
      const std::size_t end = static_cast<std::size_t>(starts[(row / height) + 1]) * height;
      const auto store = [&](Index column, T value) {
        offsets[to] = static_cast<Offset>(column - row);
        values[to] = value;
      };
      if (row < block.rows) {
        for (Index p = block.begins[row]; p < block.ends[row]; ++p) {
          if (block.values[p] == T{}) continue;
          store(block.columns[p], block.values[p]);
          to += height;
        }
      }
      for (; to < end; to += height) store(std::min(row, columns - 1), T{});
    }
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

/// Points each slice to one with the same offsets, where a table of their hashes finds one.
/// Returns how many padded columns still read their own.
template <class Offset>
Index share_offsets(Device& device, Index slices, int height, const Index* starts,
                    const Offset* offsets, Index* offset_starts) {
  constexpr Index buckets = 1 << 16;
  const Buffer<Index> table(device, buckets);
  Index* slice_in = table.data();
  for_each_in_teams(device, slices, height, [=] KRAIT_HOST_DEVICE(Index slice, Team team) {
    const Offset* own = offsets + (static_cast<std::size_t>(starts[slice]) * height);
    std::uint64_t hash = 0;
    for (Index p = team.member; p < (starts[slice + 1] - starts[slice]) * height; p += team.size) {
      hash += scramble((static_cast<std::uint64_t>(p) << 32U) + own[p]);
    }
    const auto bucket = static_cast<Index>((team.sum(hash) >> 32U) % buckets);
    if (team.member != 0) return;
    offset_starts[slice] = bucket;
    store_any(slice_in[bucket], slice);
  });
  for_each_in_teams(device, slices, height, [=] KRAIT_HOST_DEVICE(Index slice, Team team) {
    const Index other = slice_in[offset_starts[slice]];
    const Index length = starts[slice + 1] - starts[slice];
    const Offset* own = offsets + (static_cast<std::size_t>(starts[slice]) * height);
    const Offset* theirs = offsets + (static_cast<std::size_t>(starts[other]) * height);
    int differences = starts[other + 1] - starts[other] == length ? 0 : 1;
    for (Index p = team.member; differences == 0 && p < length * height; p += team.size) {
      differences += own[p] == theirs[p] ? 0 : 1;
    }
    differences = team.sum(differences);
    if (team.member == 0) offset_starts[slice] = starts[differences == 0 ? other : slice];
  });
  return reduce<Index>(device, slices, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    Index unshared = 0;
    for (const Index s : range)
      unshared += offset_starts[s] == starts[s] ? starts[s + 1] - starts[s] : 0;
    return unshared;
  });
}

/// CsrProduct's first_rows.
Buffer<Index> cut_into_tiles(Device& device, const Index* offsets, Index rows, Index entries) {
  const GlobalIndex items = std::max<GlobalIndex>(GlobalIndex{rows} + entries, 1);
  Buffer<Index> first_rows(device, ((items + csr_tile_items - 1) / csr_tile_items) + 1);
  Index* first_row = first_rows.data();
  for_each(device, first_rows.count(), [=] KRAIT_HOST_DEVICE(IndexRange tiles) {
    for (const Index tile : tiles) {
      Index ended = 0;
      for (Index most = rows; ended < most;) {
        const Index row = ended + ((most - ended) / 2);
        if (GlobalIndex{offsets[row + 1]} + row < GlobalIndex{tile} * csr_tile_items) {
          ended = row + 1;
        } else {
          most = row;
        }
      }
      first_row[tile] = ended;
    }
  });
  return first_rows;
}

}  // namespace

template <class T>
ProductForm<T>::ProductForm(Device& device, const SparseRows<T>& block, Index entries,
                            Index columns)
    : block_(block), entries_(entries), columns_(columns) {
  if (try_slices(device)) return;
  first_rows_ = cut_into_tiles(device, block.begins, block.rows, entries);
  cut_sums_ = Buffer<T>(device, 2 * first_rows_.size());
  bytes_ = bytes_of<T>(entries) + bytes_of<Index>(static_cast<double>(entries) + block.rows);
}

template <class T>
bool ProductForm<T>::try_slices(Device& device) {
  const SparseRows<T>& block = block_;
  const int height = device.is_cuda() ? cuda_slice_rows : cpu_slice_rows;
  const Buffer<Index> lengths(device, block.rows);
  const RowStatistics statistics = row_statistics(device, block, lengths.data());
  longest_row_ = statistics.longest_with_zeros;
  if (statistics.entries == 0 || statistics.longest_row > longest_sliced_row(block.rows))
    return false;

  Buffer<Index> starts(device, ((block.rows + height - 1) / height) + 1);
  const std::size_t padded =
      static_cast<std::size_t>(height) *
      lay_out_slices(device, lengths.data(), block.rows, height, starts.data());
  if (static_cast<double>(padded) > most_padding * entries_) return false;

  starts_ = std::move(starts);
  offset_starts_ = Buffer<Index>(device, starts_.size() - 1);
  values_ = Buffer<T>(device, padded);
  const auto fill = [&]<class Offset>(Buffer<Offset>& offsets) {
    offsets = Buffer<Offset>(device, padded);
    fill_slices(device, block, columns_, height, starts_.data(), offsets.data(), values_.data());
    const double unshared = share_offsets(device, offset_starts_.count(), height, starts_.data(),
                                          offsets.data(), offset_starts_.data());
    bytes_ = bytes_of<T>(static_cast<double>(padded)) + bytes_of<Offset>(unshared * height) +
             bytes_of<Index>(2.0 * starts_.count());
  };
  const Index padding_reach = block.rows + height - columns_;
  reach_ = std::max(statistics.reach, padding_reach);
  if (reach_ <= std::numeric_limits<std::int16_t>::max()) {
    kind_ = Kind::narrow_slices;
    fill(narrow_offsets_);
  } else {
    kind_ = Kind::wide_slices;
    fill(wide_offsets_);
  }
  return true;
}

template <class T>
template <class Offset>
Slices<T, Offset> ProductForm<T>::slices_with(const Buffer<Offset>& offsets) const {
  return {.rows = block_.rows,
          .reach = reach_,
          .starts = starts_.data(),
          .offset_starts = offset_starts_.data(),
          .offsets = offsets.data(),
          .values = values_.data()};
}

template <class T>
std::optional<Slices<T, std::int16_t>> ProductForm<T>::narrow_slices() const {
  if (kind_ != Kind::narrow_slices) return std::nullopt;
  return slices_with(narrow_offsets_);
}

template <class T>
void ProductForm<T>::multiply(Device& device, const Operands<T>& vectors) const {
  if (kind_ == Kind::narrow_slices) {
    run(device, SlicedProduct<T, std::int16_t>{slices_with(narrow_offsets_), vectors});
  } else if (kind_ == Kind::wide_slices) {
    run(device, SlicedProduct<T, Index>{slices_with(wide_offsets_), vectors});
  } else {
    run(device, CsrProduct<T>{.matrix = block_,
                              .entries = entries_,
                              .columns = columns_,
                              .longest_row = longest_row_,
                              .tiles = first_rows_.count() - 1,
                              .first_rows = first_rows_.data(),
                              .cut_sums = cut_sums_.data(),
                              .vectors = vectors});
  }
}

template <class T>
std::string_view ProductForm<T>::name() const {
  if (kind_ == Kind::csr) return "CSR";
  return kind_ == Kind::narrow_slices ? "slices without zeros, 16-bit columns"
                                      : "slices without zeros, 32-bit columns";
}

#define KRAIT_INSTANTIATE(T) template class ProductForm<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
