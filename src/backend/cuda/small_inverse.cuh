#pragma once

#include <array>

#include "backend/cuda/reduction.cuh"
#include "backend/dense_kernels.hpp"

namespace krait::detail::gpu {

/// A block solves for a column of the inverse, with a thread for each row. cuBLAS gives one small
/// matrix to one block, and so takes many times as long.
template <class T>
struct SmallInverse {
  static constexpr int most_rows = 1024;
  static constexpr int batch = 8;  // of loads in flight

  InvertLu<T> job;

  /// Substitutes with L, or else with U, and returns this thread's entry.
  // NOLINTNEXTLINE(readability-function-cognitive-complexity)
  __device__ T substitute(T own, bool is_lower) const {
    const auto n = static_cast<int>(job.factors.rows);
    const auto i = static_cast<int>(threadIdx.x);
    const auto pivot_of = [&](int step) { return is_lower ? step : n - 1 - step; };
    T* solved = shared_array<T, most_rows>();
    for (int first = 0; first < n; first += batch) {
      std::array<T, batch> entries{};
#pragma unroll
      for (int b = 0; b < batch; ++b) {
        if (first + b < n && i < n) entries[b] = job.factors(i, pivot_of(first + b));
      }
#pragma unroll
      for (int b = 0; b < batch; ++b) {
        if (first + b >= n) continue;
        const int k = pivot_of(first + b);
        if (i == k) solved[k] = own = is_lower ? own : own / entries[b];
        __syncthreads();
        if (is_lower ? i > k : i < k) own -= entries[b] * solved[k];
      }
    }
    __syncthreads();
    return own;
  }

  __device__ void operator()() const {
    const auto i = static_cast<int>(threadIdx.x);
    auto place_of_one = static_cast<int>(blockIdx.x);
    for (int k = 0; k < job.factors.rows; ++k) {
      const int other = job.swaps[k] - 1;
      if (place_of_one == k || place_of_one == other) place_of_one = k + other - place_of_one;
    }
    const T own = substitute(substitute(i == place_of_one ? T{1} : T{}, true), false);
    if (i < job.factors.rows) job.identity(i, blockIdx.x) = own;
  }
};

}  // namespace krait::detail::gpu
