#include <algorithm>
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

}  // namespace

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

#define KRAIT_INSTANTIATE(T, Stored)                             \
  template void execute(CpuDevice&, const MultiDot<T, Stored>&); \
  template void execute(CpuDevice&, const MultiAxpy<T, Stored>&);
KRAIT_FOR_EACH_BASIS(KRAIT_INSTANTIATE)

}  // namespace krait::detail::cpu
