#pragma once

// A warp's way through a sliced matrix.

#include <algorithm>
#include <array>
#include <bit>

#include "backend/cuda/loads.cuh"
#include "backend/cuda/reduction.cuh"
#include "backend/kernels.hpp"

namespace krait::detail::gpu {

/// For a row off the matrix, the nearest slice.
template <class T, class Offset>
__device__ Slice slice_of(const Slices<T, Offset>& matrix, Index row) {
  const Index slice = std::max(std::min(row, matrix.rows - 1), 0) / cuda_slice_rows;
  return std::bit_cast<Slice>(load_cached(reinterpret_cast<const int4*>(matrix.slices) + slice));
}

/// The warp starts some padded columns on their way to L2.
template <class Entry>
__device__ void prefetch_columns(const Entry* entries, Index start, Index length) {
  constexpr int sector = 32 / sizeof(Entry);
  const Entry* first = entries + (static_cast<std::size_t>(start) * cuda_slice_rows);
  for (int p = lane() * sector; p < length * cuda_slice_rows; p += warp_threads * sector) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(first + p));
  }
}

template <class T, class Offset>
__device__ void prefetch(const Slices<T, Offset>& matrix, Slice slice) {
  if (!slice.shares_values) prefetch_columns(matrix.values, slice.first_value, slice.length);
  if (!slice.shares_offsets) prefetch_columns(matrix.offsets, slice.first_offset, slice.length);
}

/// A row of A x, with the loads of `Batch` entries in flight together. x.load(column) starts one,
/// and x.settle(loaded, row, offsets) may correct them.
template <int Batch, class T, class Offset, class Source>
__device__ T row_sum(const Slices<T, Offset>& matrix, Index row, Slice slice, const Source& x) {
  const Index length = slice.length;
  const T* values =
      matrix.values + (static_cast<std::size_t>(slice.first_value) * cuda_slice_rows) + lane();
  const Offset* offsets =
      matrix.offsets + (static_cast<std::size_t>(slice.first_offset) * cuda_slice_rows) + lane();

  T sum{};
  for (Index k = 0; k < length; k += Batch) {
    std::array<T, Batch> value{};
    std::array<Index, Batch> offset{};
#pragma unroll
    for (int b = 0; b < Batch; ++b) {
      if (k + b >= length) continue;
      const Index place = (k + b) * cuda_slice_rows;
      offset[b] = slice.shares_offsets ? load_cached(offsets + place) : load_once(offsets + place);
      value[b] = slice.shares_values ? load_cached(values + place) : load_once(values + place);
    }
    std::array<decltype(x.load(0)), Batch> loaded{};
#pragma unroll
    for (int b = 0; b < Batch; ++b) {
      if (k + b < length) loaded[b] = x.load(row + offset[b]);
    }
    x.settle(loaded, row, offset);
#pragma unroll
    for (int b = 0; b < Batch; ++b) sum += value[b] * loaded[b];
  }
  return sum;
}

}  // namespace krait::detail::gpu
