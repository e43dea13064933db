// Each thread sweeps its rows once, with the update running ahead of the product by the matrix's
// reach. The rows that other threads need are updated first, in a pass of their own.

#include <algorithm>
#include <functional>
#include <vector>

#include "backend/cpu/tiles.hpp"

namespace krait::detail::cpu {
namespace {

constexpr Index tile_rows = 1024;  // of all columns, which stay in L2

/// next_w is scratch until the product reaches it.
template <class T, class Stored>
KRAIT_SIMD_CLONES void update_rows(const ArnoldiStep<T, Stored>& job, Index begin, Index end) {
  const MultiAxpy<T, Stored> subtraction{job.basis, job.weights, T{-1}, job.next_w, nullptr};
  const Real<T> scale = *job.scale;
  for (Index first = begin; first < end; first += tile_rows) {
    const Index last = std::min(first + tile_rows, end);
    std::copy(job.w + first, job.w + last, job.next_w + first);
    axpy_tile(subtraction, first, last);
#pragma omp simd
    for (Index i = first; i < last; ++i) job.u[i] = static_cast<Stored>(scale * job.next_w[i]);
  }
}

template <class T, class Stored>
KRAIT_SIMD_CLONES void multiply_tile(const ArnoldiStep<T, Stored>& job, Index first, Index last) {
  for (Index row = first; row < last; row += cpu_slice_rows) {
    const std::array sums = slice_sums(job.matrix, row / cpu_slice_rows, job.u);
    if (row + cpu_slice_rows <= last) {
      std::ranges::copy(sums, job.next_w + row);
    } else {
      std::copy_n(sums.begin(), last - row, job.next_w + row);
    }
  }
  if (job.diagonal == nullptr) return;
#pragma omp simd
  for (Index i = first; i < last; ++i) job.next_w[i] *= job.diagonal[i];
}

template <class T, class Stored>
KRAIT_SIMD_CLONES void sum_tile(const ArnoldiStep<T, Stored>& job, Index first, Index last,
                                T* sums) {
  Real<T> squares = 0;
  Real<T> size = 0;
#pragma omp simd reduction(+ : squares, size)
  for (Index i = first; i < last; ++i) {
    squares += squared_magnitude<T>(job.u[i]);
    size += magnitude(job.next_w[i]);
  }
  sums[job.squares_of_u] += squares;
  sums[job.size_of_next_w] += size;
  MultiDot<T, Stored> dots{job.basis, job.next_w, nullptr};
  ++dots.columns.count;
  dot_tile(dots, first, last, sums + job.dots);
}

/// A thread's rows, and those of them that no other thread needs.
struct Share {
  Share(IndexRange slices, Index rows, Index reach)
      : first(*slices.begin() * cpu_slice_rows),
        last(std::min(*slices.end() * cpu_slice_rows, rows)),
        inner_first(first == 0 ? first : std::min(first + reach, last)),
        inner_last(last == rows ? last : std::max(last - reach, inner_first)) {}

  Index first;
  Index last;
  Index inner_first;
  Index inner_last;
};

}  // namespace

template <class T, class Stored>
void execute(CpuDevice& device, const ArnoldiStep<T, Stored>& job) {
  const Index reach = job.matrix.reach;
  const auto in_parallel = [&](const std::function<void(int, Share)>& work) {
    device.in_parallel(
        (job.matrix.rows + cpu_slice_rows - 1) / cpu_slice_rows,
        [&](int part, IndexRange slices) { work(part, Share(slices, job.matrix.rows, reach)); },
        cpu_slice_rows);
  };
  in_parallel([&](int /*part*/, Share own) {
    update_rows(job, own.first, own.inner_first);
    update_rows(job, own.inner_last, own.last);
  });

  const int count = job.dots + job.basis.count + 1;
  std::vector<std::vector<T>> by_part(device.threads());
  in_parallel([&](int part, Share own) {
    std::vector<T> sums(count);
    Index updated = own.inner_first;
    for (Index first = own.first; first < own.last; first += tile_rows) {
      const Index last = std::min(first + tile_rows, own.last);
      const Index needed = std::clamp(last + reach, updated, own.inner_last);
      update_rows(job, updated, needed);
      updated = needed;
      multiply_tile(job, first, last);
      sum_tile(job, first, last, sums.data());
    }
    by_part[part] = std::move(sums);
  });
  std::fill_n(job.sums, count, T{});
  for (const std::vector<T>& sums : by_part) {
    std::transform(sums.begin(), sums.end(), job.sums, job.sums, std::plus());
  }
}

#define KRAIT_INSTANTIATE(T, Stored) \
  template void execute(CpuDevice&, const ArnoldiStep<T, Stored>&);
KRAIT_FOR_EACH_REAL_BASIS(KRAIT_INSTANTIATE)

}  // namespace krait::detail::cpu
