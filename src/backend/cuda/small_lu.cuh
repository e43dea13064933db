#pragma once

#include <array>
#include <limits>

#include "backend/cuda/reduction.cuh"
#include "backend/dense_kernels.hpp"

namespace krait::detail::gpu {

/// One stage of LU with partial pivoting, for a matrix so small that latency is all its cost.
///
/// A block holds a panel of columns in registers, with a thread for each row. In stage s, the other
/// blocks take in the swaps and the multipliers of panel s - 1, and block s then factors its own
/// panel. So there is one stage more than there are panels.
template <class T>
struct SmallLu {
  static constexpr int most_rows = 256;
  static constexpr int width = 16;  // of a panel
  using Row = std::array<T, width>;

  /// A Sum that keeps the first of the largest candidates.
  struct Pivot {
    Real<T> size;
    int row;

    __device__ Pivot operator+(Pivot other) const {
      return other.size > size || (other.size == size && other.row < row) ? other : *this;
    }
  };

  FactorLu<T> job;
  int stage;

  __device__ int order() const { return static_cast<int>(job.a.rows); }

  /// Zeros beyond the matrix.
  __device__ Row load(int row, int panel) const {
    Row entries{};
#pragma unroll
    for (int c = 0; c < width; ++c) {
      const int column = (panel * width) + c;
      if (row < order() && column < order()) entries[c] = job.a(row, column);
    }
    return entries;
  }

  /// The row that a panel's swaps bring to `row`.
  __device__ int source_of(int row, int panel) const {
#pragma unroll
    for (int c = width - 1; c >= 0; --c) {
      const int k = (panel * width) + c;
      const int other = k < order() ? job.swaps[k] - 1 : k;
      if (row == k || row == other) row = k + other - row;
    }
    return row;
  }

  /// Subtracts the multiples of the pivot rows of an earlier panel.
  __device__ void eliminate(Row& own, int row, int panel) const {
    const Row multipliers = load(row, panel);
    Row* pivot_rows = shared_array<Row, width>();
#pragma unroll
    for (int k = 0; k < width; ++k) {
      if (row == (panel * width) + k) pivot_rows[k] = own;
      __syncthreads();
      if (row <= (panel * width) + k) continue;
#pragma unroll
      for (int c = 0; c < width; ++c) own[c] -= multipliers[k] * pivot_rows[k][c];
    }
  }

  /// Among the rows from `first` on. NaN counts as the largest, so that all threads agree.
  __device__ int find_pivot(T entry, int row, int first) const {
    Pivot own{rough_magnitude(entry), row};
    if (!(own.size >= 0)) own.size = std::numeric_limits<Real<T>>::infinity();
    if (row < first || row >= order()) own.size = -1;
    auto* of_warps = shared_array<Pivot, most_rows / warp_threads>();
    own = warp_sum(own);
    if (lane() == 0) of_warps[warp_in_block()] = own;
    __syncthreads();
    for (int warp = 0; warp * warp_threads < order(); ++warp) own = own + of_warps[warp];
    return own.row;
  }

  /// Rows stay with their threads, and only trade numbers. Returns this thread's last number.
  __device__ int factor(Row& own, int row) const {
    Row& pivot_row = *shared_array<Row, 1>();
#pragma unroll
    for (int k = 0; k < width; ++k) {
      const int diagonal = (stage * width) + k;
      if (diagonal >= order()) continue;
      const int pivot = find_pivot(own[k], row, diagonal);
      if (row == pivot) {
        pivot_row = own;
        job.swaps[diagonal] = pivot + 1;
      }
      if (row == pivot || row == diagonal) row = pivot + diagonal - row;
      __syncthreads();
      if (row <= diagonal || pivot_row[k] == T{}) continue;
      own[k] /= pivot_row[k];
#pragma unroll
      for (int c = k + 1; c < width; ++c) own[c] -= own[k] * pivot_row[c];
    }
    return row;
  }

  __device__ void operator()() const {
    const auto panel = static_cast<int>(blockIdx.x);
    if (panel == stage - 1) return;
    auto row = static_cast<int>(threadIdx.x);
    Row own = load(stage > 0 ? source_of(row, stage - 1) : row, panel);
    __syncthreads();
    if (stage > 0 && panel >= stage) eliminate(own, row, stage - 1);
    if (panel == stage) row = factor(own, row);
#pragma unroll
    for (int c = 0; c < width; ++c) {
      const int column = (panel * width) + c;
      if (row < order() && column < order()) job.a(row, column) = own[c];
    }
  }
};

}  // namespace krait::detail::gpu
