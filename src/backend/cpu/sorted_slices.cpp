#include "backend/cpu/sorted_slices.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <span>

#include "backend/cpu/tiles.hpp"

namespace krait::detail::cpu {
namespace {

/// With more padding than this, the slices' extra bytes cost what their even loops save.
constexpr double most_sorted_padding = 1.25;

/// 0 past the last row, since the last window is filled up.
template <class T>
Index length_of(const SparseRows<T>& block, Index row) {
  return row < block.rows ? block.ends[row] - block.begins[row] : 0;
}

/// The windows that hold the same part of the entries as `share` is of the windows. Long rows often
/// lie together, so threads with equal numbers of windows would have unequal work.
template <class T>
IndexRange by_entries(IndexRange share, const Buffer<std::size_t>& slice_starts) {
  constexpr Index window_slices = SortedSlices<T>::window_rows / cpu_slice_rows;
  const std::span starts(slice_starts.data(), slice_starts.size());
  const Index windows = slice_starts.count() / window_slices;
  const std::size_t each = starts.back() / std::max(windows, 1);
  const auto moved = [&](Index window) {
    if (window == windows) return window;
    const auto slice = std::ranges::lower_bound(starts, each * window);
    return static_cast<Index>((slice - starts.begin()) / window_slices);
  };
  return {moved(*share.begin()), moved(*share.end())};
}

template <class T>
struct SortedProduct {
  Index rows;
  const std::uint8_t* places;
  const std::size_t* starts;
  const Index* columns;
  const T* values;
  Operands<T> vectors;
};

template <class T>
KRAIT_SIMD_CLONES void multiply_windows(const SortedProduct<T> job, IndexRange windows) {
  constexpr Index window_rows = SortedSlices<T>::window_rows;
  std::array<T, window_rows> in_order;  // NOLINT(*-member-init): each window sets all of it
  for (const Index window : windows) {
    const Index first_row = window * window_rows;
    for (Index k = 0; k < window_rows; k += cpu_slice_rows) {
      const std::size_t* start = job.starts + ((first_row + k) / cpu_slice_rows);
      prefetch_operands(job.vectors, first_row + k);
      SliceLanes<T> sums;
      for (std::size_t p = start[0]; p < start[1]; p += cpu_slice_rows) {
        __builtin_prefetch(job.columns + p + prefetch_distance);
        add_terms(sums, job.values + p, [&](int r) { return job.vectors.x[job.columns[p + r]]; });
      }
#pragma GCC unroll 8
      for (int r = 0; r < cpu_slice_rows; ++r) in_order[job.places[first_row + k + r]] = sums[r];
    }
    finish_rows(job.vectors, in_order.data(), first_row,
                std::min(window_rows, job.rows - first_row));
  }
}

}  // namespace

template <class T>
SortedSlices<T>::SortedSlices(CpuDevice& device, Index rows, Index entries)
    : rows_(rows),
      window_weight_(window_rows * std::max(1, entries / std::max(rows, 1) / 8)),
      places_(device,
              (static_cast<std::size_t>(rows) + window_rows - 1) / window_rows * window_rows),
      starts_(device, (places_.size() / cpu_slice_rows) + 1) {}

/// Sorts by counting, and leaves each slice's size in the place of the next slice's start. Rows of
/// `ranks` entries or more are rare, and keep their order.
template <class T>
void SortedSlices<T>::sort_window(const SparseRows<T>& block, Index window) {
  constexpr Index ranks = 256;
  const Index first_row = window * window_rows;
  const auto rank = [&](Index k) { return std::min(length_of(block, first_row + k), ranks - 1); };
  std::array<Index, ranks> next{};
  for (Index k = 0; k < window_rows; ++k) ++next[rank(k)];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), 0);
  std::uint8_t* places = places_.data() + first_row;
  for (Index k = 0; k < window_rows; ++k) places[next[rank(k)]++] = static_cast<std::uint8_t>(k);

  for (Index k = 0; k < window_rows; k += cpu_slice_rows) {
    Index longest = 0;
    for (int r = 0; r < cpu_slice_rows; ++r)
      longest = std::max(longest, length_of(block, first_row + places[k + r]));
    starts_.data()[((first_row + k) / cpu_slice_rows) + 1] =
        std::size_t{1} * longest * cpu_slice_rows;
  }
}

template <class T>
template <class Copy, class Pad>
void SortedSlices<T>::for_each_place(CpuDevice& device, const SparseRows<T>& block,
                                     const Copy& copy, const Pad& pad) const {
  const auto in_windows = [&](int /*part*/, IndexRange share) {
    const IndexRange range = by_entries<T>(share, starts_);
    for (Index k = *range.begin() * window_rows; k < *range.end() * window_rows; ++k) {
      const Index row = k - (k % window_rows) + places_.data()[k];
      const std::size_t* start = starts_.data() + (k / cpu_slice_rows);
      std::size_t to = start[0] + (k % cpu_slice_rows);
      const Index length = length_of(block, row);
      for (Index j = 0; j < length; ++j, to += cpu_slice_rows) copy(to, block.begins[row] + j);
      for (const std::size_t end = start[1]; to < end; to += cpu_slice_rows) pad(to, length > 0);
    }
  };
  device.in_parallel(windows(), in_windows, window_weight_);
}

template <class T>
auto SortedSlices<T>::plan(CpuDevice& device, const SparseRows<T>& block, Index entries)
    -> std::optional<SortedSlices> {
  if (block.rows > std::numeric_limits<Index>::max() - window_rows) return std::nullopt;
  SortedSlices slices(device, block.rows, entries);
  const auto sort = [&](int /*part*/, IndexRange range) {
    for (const Index window : range) slices.sort_window(block, window);
  };
  device.in_parallel(slices.windows(), sort, window_rows);
  const std::span starts(slices.starts_.data(), slices.starts_.size());
  starts.front() = 0;
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  if (static_cast<double>(starts.back()) > most_sorted_padding * entries) return std::nullopt;

  slices.columns_ = Buffer<Index>(device, starts.back());
  slices.values_ = Buffer<T>(device, starts.back());
  // Padding repeats its row's last column, whose entry of x is in cache.
  Index* columns = slices.columns_.data();
  slices.for_each_place(
      device, block, [&](std::size_t to, Index from) { columns[to] = block.columns[from]; },
      [&](std::size_t to, bool has_entries) {
        columns[to] = has_entries ? columns[to - cpu_slice_rows] : 0;
      });
  return slices;
}

template <class T>
void SortedSlices<T>::fill(CpuDevice& device, const SparseRows<T>& block) {
  T* values = values_.data();
  for_each_place(
      device, block, [&](std::size_t to, Index from) { values[to] = block.values[from]; },
      [&](std::size_t to, bool /*has_entries*/) { values[to] = T{}; });
}

template <class T>
void SortedSlices<T>::multiply(CpuDevice& device, const Operands<T>& vectors) const {
  const SortedProduct<T> job{rows_,           places_.data(), starts_.data(),
                             columns_.data(), values_.data(), vectors};
  multiply_chunks(
      device, vectors, windows(), window_weight_,
      [&](Index window) { return std::min(window * window_rows, rows_); },
      [&](IndexRange range) { multiply_windows(job, range); },
      [&](IndexRange share) { return by_entries<T>(share, starts_); });
}

template <class T>
double SortedSlices<T>::bytes() const {
  return static_cast<double>((values_.size() * (sizeof(T) + sizeof(Index))) + places_.size() +
                             (starts_.size() * sizeof(std::size_t)));
}

KRAIT_INSTANTIATE_CLASS(SortedSlices)

}  // namespace krait::detail::cpu
