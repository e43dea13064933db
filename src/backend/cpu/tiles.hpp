#pragma once

// The innermost loops that the CPU's kernels share, each over rows that stay in cache. Those that
// are cloned are static, or GCC would export them.

#include <array>

#include "backend/kernels.hpp"

namespace krait::detail::cpu {

#pragma omp declare reduction(+ : Complex<double>, Complex<float> : omp_out += omp_in)

inline constexpr int column_group = 4;  // that stream past a tile of the one vector together

/// Adds the rows from `first` up to `last` to `dots`.
template <class T, class Stored>
KRAIT_SIMD_CLONES static void dot_tile(const MultiDot<T, Stored>& job, Index first, Index last,
                                       T* dots) {
  const T* x = job.x;
  int j = 0;
  for (; j + column_group <= job.columns.count; j += column_group) {
    const std::array v{job.columns[j], job.columns[j + 1], job.columns[j + 2], job.columns[j + 3]};
    T a{};
    T b{};
    T c{};
    T d{};
#pragma omp simd reduction(+ : a, b, c, d)
    for (Index i = first; i < last; ++i) {
      a += conjugate(v[0][i]) * x[i];
      b += conjugate(v[1][i]) * x[i];
      c += conjugate(v[2][i]) * x[i];
      d += conjugate(v[3][i]) * x[i];
    }
    dots[j] += a;
    dots[j + 1] += b;
    dots[j + 2] += c;
    dots[j + 3] += d;
  }
  for (; j < job.columns.count; ++j) {
    const Stored* v = job.columns[j];
    T dot{};
#pragma omp simd reduction(+ : dot)
    for (Index i = first; i < last; ++i) dot += conjugate(v[i]) * x[i];
    dots[j] += dot;
  }
}

template <class T, class Stored>
KRAIT_SIMD_CLONES static void axpy_tile(const MultiAxpy<T, Stored>& job, Index first, Index last) {
  T* y = job.y;
  const auto weight = [&](int j) { return job.scale * job.weights[j]; };
  int j = 0;
  for (; j + column_group <= job.columns.count; j += column_group) {
    const std::array v{job.columns[j], job.columns[j + 1], job.columns[j + 2], job.columns[j + 3]};
    const std::array w{weight(j), weight(j + 1), weight(j + 2), weight(j + 3)};
#pragma omp simd
    for (Index i = first; i < last; ++i) {
      y[i] += (w[0] * v[0][i]) + (w[1] * v[1][i]) + (w[2] * v[2][i]) + (w[3] * v[3][i]);
    }
  }
  for (; j < job.columns.count; ++j) {
    const Stored* v = job.columns[j];
    const T w = weight(j);
#pragma omp simd
    for (Index i = first; i < last; ++i) y[i] += w * v[i];
  }
}

/// A slice's rows of A x. Always inlined, so that it gets its caller's instruction set.
template <class T, class Offset, class Stored>
[[gnu::always_inline]] inline std::array<T, cpu_slice_rows> slice_sums(
    const Slices<T, Offset>& matrix, Index slice, const Stored* x) {
  const Index first_row = slice * cpu_slice_rows;
  const Slice& own = matrix.slices[slice];
  const T* values = matrix.values + (static_cast<std::size_t>(own.first_value) * cpu_slice_rows);
  const Offset* offsets =
      matrix.offsets + (static_cast<std::size_t>(own.first_offset) * cpu_slice_rows);
  std::array<T, cpu_slice_rows> sums{};
  for (Index column = 0; column < own.length; ++column) {
    __builtin_prefetch(values + 256);  // the gathers keep the processor from looking that far ahead
#pragma GCC unroll 8
    for (std::ptrdiff_t r = 0; r < cpu_slice_rows; ++r) {
      sums[r] += values[r] * x[first_row + r + offsets[r]];
    }
    values += cpu_slice_rows;
    offsets += cpu_slice_rows;
  }
  return sums;
}

}  // namespace krait::detail::cpu
