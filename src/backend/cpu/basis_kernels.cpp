#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "backend/cpu/tiles.hpp"

namespace krait::detail::cpu {
namespace {

constexpr Index basis_tile_rows = 2048;  // of the one vector, which stay in L1

template <class T>
KRAIT_SIMD_CLONES SumOfSquares<Real<T>> squares_of_tile(const T* y, Index first, Index last) {
  using Squares = SumOfSquares<Real<T>>;
  Real<T> plain = 0;
#pragma omp simd reduction(+ : plain)
  for (Index i = first; i < last; ++i) plain += squared_magnitude(y[i]);
  if (plain > squared_magnitude(Squares::small_below) &&
      plain < squared_magnitude(Squares::large_above)) {
    return {.medium = plain};
  }
  Squares careful;
  for (Index i = first; i < last; ++i) careful.add(y[i]);
  return careful;
}

/// `Rows` rows from `first` on, whose sums stay in registers.
template <int Rows>
[[gnu::always_inline]] inline void combine_rows(const BlockCombination& job, Index first) {
  std::array<std::array<double, Rows>, BlockDots::width> sums{};
  const int used = *job.is_void != 0 ? 0 : job.columns.count;
  for (int j = 0; j < used; ++j) {
    const double* entries = job.columns[j] + first;
    __builtin_prefetch(entries + (8 * Rows));  // the processor follows too few streams by itself
    for (int k = 0; k < BlockDots::width; ++k) {
      const double weight = job.weights[(j * BlockDots::width) + k];
#pragma omp simd
      for (int r = 0; r < Rows; ++r) sums[k][r] += weight * entries[r];
    }
  }
  for (int k = 0; k < job.count; ++k)
    std::ranges::copy(sums[k], job.block + (k * job.columns.stride) + first);
}

KRAIT_SIMD_CLONES void combine_range(const BlockCombination& job, Index first, Index last) {
  constexpr int together = 8;
  for (; first + together <= last; first += together) combine_rows<together>(job, first);
  for (; first < last; ++first) combine_rows<1>(job, first);
}

}  // namespace

void execute(CpuDevice& device, const BlockCombination& job) {
  device.in_parallel(job.columns.rows, [&](int /*part*/, IndexRange rows) {
    combine_range(job, *rows.begin(), *rows.end());
  });
}

template <class T, class Stored>
void execute(CpuDevice& device, const MultiDot<T, Stored>& job) {
  const int count = job.columns.count;
  std::vector<std::vector<T>> sums(device.threads());
  device.in_parallel(job.columns.rows, [&](int part, IndexRange rows) {
    std::vector<T> dots(count);
    for (Index first = *rows.begin(); first < *rows.end(); first += basis_tile_rows) {
      dot_tile(job, first, std::min(first + basis_tile_rows, *rows.end()), dots.data());
    }
    sums[part] = std::move(dots);
  });
  std::fill_n(job.dots, count, T{});
  for (const std::vector<T>& dots : sums) {
    std::transform(dots.begin(), dots.end(), job.dots, job.dots, std::plus());
  }
}

template <class T, class Stored>
void execute(CpuDevice& device, const MultiAxpy<T, Stored>& job) {
  using Squares = SumOfSquares<Real<T>>;
  std::vector<Squares> sums(device.threads());
  device.in_parallel(job.columns.rows, [&](int part, IndexRange rows) {
    // Backwards, since the rows that MultiDot read last are the ones still in cache.
    Squares squares;
    for (Index last = *rows.end(); last > *rows.begin(); last -= basis_tile_rows) {
      const Index first = std::max(last - basis_tile_rows, *rows.begin());
      axpy_tile(job, first, last);
      if (job.squares != nullptr) squares = squares + squares_of_tile(job.y, first, last);
    }
    sums[part] = squares;
  });
  if (job.squares != nullptr) {
    *job.squares = std::accumulate(sums.begin(), sums.end(), Squares{});
  }
}

void execute(CpuDevice& device, const BlockDots& job) {
  constexpr Index cached_rows = 512;  // of all the columns, which stay in L2
  using Dots = std::array<std::array<double, BlockDots::most_columns>, BlockDots::width>;
  std::vector<Dots> sums(device.threads());
  device.in_parallel(job.columns.rows, [&](int part, IndexRange rows) {
    for (Index first = *rows.begin(); first < *rows.end(); first += cached_rows) {
      for (int k = 0; k < job.count; ++k) {
        dot_tile(MultiDot<double>{job.columns, job.of_block(k), nullptr}, first,
                 std::min(first + cached_rows, *rows.end()), sums[part][k].data());
      }
    }
  });
  for (int i = 0; i < job.columns.count * BlockDots::width; ++i) {
    job.dots[i] = 0;
    for (const Dots& dots : sums) job.dots[i] += dots[i % BlockDots::width][i / BlockDots::width];
  }
}

#define KRAIT_INSTANTIATE(T, Stored)                             \
  template void execute(CpuDevice&, const MultiDot<T, Stored>&); \
  template void execute(CpuDevice&, const MultiAxpy<T, Stored>&);
KRAIT_FOR_EACH_BASIS(KRAIT_INSTANTIATE)

}  // namespace krait::detail::cpu
