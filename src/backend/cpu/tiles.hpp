#pragma once

// The innermost loops that the CPU's kernels share, each over rows that stay in cache. Those that
// are cloned are static, or GCC would export them.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>
#include <numeric>
#include <vector>

#include "backend/cpu/lanes.hpp"
#include "backend/kernels.hpp"

namespace krait::detail::cpu {

#pragma omp declare reduction(+ : Complex<double>, Complex<float> : omp_out += omp_in)

/// In entries of a matrix. A product's gathers keep the processor from looking that far by itself.
inline constexpr int prefetch_distance = 1024;

template <class T>
using SliceLanes = Lanes<T, cpu_slice_rows>;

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

/// Whether all rows of a slice have the same offsets, as inside a stencil's grid.
template <class Offset>
[[gnu::always_inline]] inline bool has_one_stencil(const Offset* offsets, Index length) {
  constexpr int per_word = sizeof(std::uint64_t) / sizeof(Offset);
  std::uint64_t differences = 0;
  for (Index column = 0; column < length && differences == 0; ++column, offsets += cpu_slice_rows) {
    std::array<std::uint64_t, cpu_slice_rows / per_word> words{};
    std::memcpy(words.data(), offsets, sizeof(words));
    const std::uint64_t turned = std::rotl(words.front(), 8 * sizeof(Offset));
    for (const std::uint64_t word : words) differences |= word ^ turned;
  }
  return differences == 0;
}

/// Adds values[k] entry_of_x(k) to each of the `sums`, in a loop that goes forwards if `Step` is 1
/// and backwards if it is -1.
template <std::ptrdiff_t Step = 1, class T, class EntryOfX>
[[gnu::always_inline]] inline void add_terms(SliceLanes<T>& sums, const T* values,
                                             const EntryOfX& entry_of_x) {
  __builtin_prefetch(values + (Step * prefetch_distance));
  sums.add_product(SliceLanes<T>::load(values), SliceLanes<T>::gather(entry_of_x));
}

/// A slice's rows of A x. Always inlined, so that it gets its caller's instruction set.
template <class T, class Offset, class Stored>
[[gnu::always_inline]] inline std::array<T, cpu_slice_rows> slice_sums(
    const Slices<T, Offset>& matrix, Index slice, const Stored* x) {
  const Stored* own_x = x + (slice * cpu_slice_rows);
  const Slice& own = matrix.slices[slice];
  const T* values = matrix.values + (static_cast<std::size_t>(own.first_value) * cpu_slice_rows);
  const Offset* offsets =
      matrix.offsets + (static_cast<std::size_t>(own.first_offset) * cpu_slice_rows);
  std::array<T, cpu_slice_rows> sums{};
  // With one stencil, the entries of x lie side by side. Only slices that repeat are tested for it.
  if (own.shares_offsets && has_one_stencil(offsets, own.length)) {
    for (Index column = 0; column < own.length; ++column) {
      __builtin_prefetch(values + prefetch_distance);
      const Stored* run = own_x + offsets[0];
#pragma GCC unroll 8
      for (int r = 0; r < cpu_slice_rows; ++r) sums[r] += values[r] * run[r];
      values += cpu_slice_rows;
      offsets += cpu_slice_rows;
    }
    return sums;
  }
  SliceLanes<T> lanes;
  for (Index column = 0; column < own.length; ++column) {
    __builtin_prefetch(offsets + prefetch_distance);
    add_terms(lanes, values, [&](std::ptrdiff_t r) { return own_x[r + offsets[r]]; });
    values += cpu_slice_rows;
    offsets += cpu_slice_rows;
  }
#pragma GCC unroll 8
  for (int r = 0; r < cpu_slice_rows; ++r) sums[r] = lanes[r];
  return sums;
}

/// Asks for a slice's entries of the vectors that finish_rows() will read.
template <class T>
[[gnu::always_inline]] inline void prefetch_operands(const Operands<T>& vectors, Index first_row) {
  if (vectors.epilogue.b != nullptr) __builtin_prefetch(vectors.epilogue.b + first_row);
  if (vectors.epilogue.diagonal != nullptr)
    __builtin_prefetch(vectors.epilogue.diagonal + first_row);
  __builtin_prefetch(vectors.y + first_row);
}

/// Makes `count` rows of y from their `sums`, which it overwrites. It takes the epilogue term by
/// term, so that each term is one SIMD loop without a branch.
template <class T>
[[gnu::always_inline]] inline void finish_rows(const Operands<T>& vectors, T* sums, Index first_row,
                                               Index count) {
  const Epilogue<T> epilogue = vectors.epilogue;
  const auto with = [&](const T* vector, const auto& combine) {
#pragma omp simd
    for (Index k = 0; k < count; ++k) sums[k] = combine(sums[k], vector[first_row + k]);
  };
  const Real<T> scale = epilogue.scale;
  if (epilogue.b != nullptr) with(epilogue.b, [](T sum, T b) { return sum - b; });
  if (epilogue.diagonal != nullptr) {
    with(epilogue.diagonal, [&](T sum, T d) { return scale * d * sum; });
  } else if (scale != 1) {
    for (Index k = 0; k < count; ++k) sums[k] = scale * sums[k];
  }
  if (epilogue.x_weight != 0)
    with(vectors.x, [&](T sum, T x) { return sum + (epilogue.x_weight * x); });
  if (epilogue.y_weight != 0)
    with(vectors.y, [&](T sum, T y) { return sum + (epilogue.y_weight * y); });
  std::copy_n(sums, count, vectors.y + first_row);
}

/// Has `multiply` make y from `chunks` of the matrix, each worth `weight` rows and starting at
/// first_row(chunk). The dot product follows close behind, while x and y are in cache. If the
/// chunks are unequal, `balanced` turns a thread's equal share of them into the ones that it takes.
template <class T, class FirstRow, class Multiply, class Balanced = std::identity>
void multiply_chunks(CpuDevice& device, const Operands<T>& vectors, Index chunks, int weight,
                     const FirstRow& first_row, const Multiply& multiply,
                     const Balanced& balanced = {}) {
  const MultiDot<T> x_with_y{
      {.first = vectors.x, .stride = 0, .rows = 0, .count = 1}, vectors.y, nullptr};
  constexpr Index dot_tile_rows = 512;
  const Index step = std::max(1, dot_tile_rows / weight);
  std::vector<T> dots(device.threads());
  const auto multiply_part = [&](int part, IndexRange share) {
    const IndexRange own = balanced(share);
    T dot{};
    for (Index first = *own.begin(); first < *own.end(); first += step) {
      const Index last = std::min(first + step, *own.end());
      multiply(IndexRange{first, last});
      if (vectors.dot != nullptr) dot_tile(x_with_y, first_row(first), first_row(last), &dot);
    }
    dots[part] = dot;
  };
  device.in_parallel(chunks, multiply_part, weight);
  if (vectors.dot != nullptr) *vectors.dot = std::accumulate(dots.begin(), dots.end(), T{});
}

}  // namespace krait::detail::cpu
