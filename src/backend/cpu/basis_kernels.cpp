#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "backend/kernels.hpp"

namespace krait::detail::cpu {
namespace {

// A tile of the one vector stays in L1 while the columns stream past it, four at a time.
constexpr Index tile_rows = 2048;
constexpr int group = 4;

template <class T>
KRAIT_SIMD_CLONES void dot_tile(const MultiDot<T>& job, Index first, Index last, T* dots) {
  const T* x = job.x;
  int j = 0;
  for (; j + group <= job.columns.count; j += group) {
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
    const T* v = job.columns[j];
    T dot{};
#pragma omp simd reduction(+ : dot)
    for (Index i = first; i < last; ++i) dot += conjugate(v[i]) * x[i];
    dots[j] += dot;
  }
}

template <class T>
KRAIT_SIMD_CLONES void axpy_tile(const MultiAxpy<T>& job, Index first, Index last) {
  T* y = job.y;
  const auto weight = [&](int j) { return job.scale * job.weights[j]; };
  int j = 0;
  for (; j + group <= job.columns.count; j += group) {
    const std::array v{job.columns[j], job.columns[j + 1], job.columns[j + 2], job.columns[j + 3]};
    const std::array w{weight(j), weight(j + 1), weight(j + 2), weight(j + 3)};
#pragma omp simd
    for (Index i = first; i < last; ++i) {
      y[i] += (w[0] * v[0][i]) + (w[1] * v[1][i]) + (w[2] * v[2][i]) + (w[3] * v[3][i]);
    }
  }
  for (; j < job.columns.count; ++j) {
    const T* v = job.columns[j];
    const T w = weight(j);
#pragma omp simd
    for (Index i = first; i < last; ++i) y[i] += w * v[i];
  }
}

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
  for (Index i = first; i < last; ++i) careful.add(magnitude(y[i]));
  return careful;
}

}  // namespace

template <class T>
void execute(CpuDevice& device, const MultiDot<T>& job) {
  const int count = job.columns.count;
  std::vector<std::vector<T>> sums(device.threads());
  device.in_parallel(job.columns.rows, [&](int part, IndexRange rows) {
    std::vector<T> dots(count);
    for (Index first = *rows.begin(); first < *rows.end(); first += tile_rows) {
      dot_tile(job, first, std::min(first + tile_rows, *rows.end()), dots.data());
    }
    sums[part] = std::move(dots);
  });
  std::fill_n(job.dots, count, T{});
  for (const std::vector<T>& dots : sums) {
    std::transform(dots.begin(), dots.end(), job.dots, job.dots, std::plus());
  }
}

template <class T>
void execute(CpuDevice& device, const MultiAxpy<T>& job) {
  using Squares = SumOfSquares<Real<T>>;
  std::vector<Squares> sums(device.threads());
  device.in_parallel(job.columns.rows, [&](int part, IndexRange rows) {
    // Backwards, since the rows that MultiDot read last are the ones still in cache.
    Squares squares;
    for (Index last = *rows.end(); last > *rows.begin(); last -= tile_rows) {
      const Index first = std::max(last - tile_rows, *rows.begin());
      axpy_tile(job, first, last);
      if (job.squares != nullptr) squares = squares + squares_of_tile(job.y, first, last);
    }
    sums[part] = squares;
  });
  if (job.squares != nullptr) {
    *job.squares = std::accumulate(sums.begin(), sums.end(), Squares{});
  }
}

#define KRAIT_INSTANTIATE(T)                             \
  template void execute(CpuDevice&, const MultiDot<T>&); \
  template void execute(CpuDevice&, const MultiAxpy<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail::cpu
