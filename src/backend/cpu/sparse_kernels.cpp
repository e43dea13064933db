#include <algorithm>
#include <array>

#include "backend/kernels.hpp"

namespace krait::detail::cpu {
namespace {

template <class T>
T row_times(const SparseRows<T>& matrix, Index row, const T* x) {
  T sum{};
  for (Index p = matrix.begins[row]; p < matrix.ends[row]; ++p) {
    sum += matrix.values[p] * x[matrix.columns[p]];
  }
  return sum;
}

template <class T>
KRAIT_SIMD_CLONES void multiply_rows(const CsrProduct<T>& job, IndexRange rows) {
  const SparseRows<T> matrix = job.matrix;
  for (const Index row : rows) {
    const Index end = matrix.ends[row];
    T sum{};
#pragma omp simd reduction(+ : sum)
    for (Index p = matrix.begins[row]; p < end; ++p) {
      sum += matrix.values[p] * job.x[matrix.columns[p]];
    }
    job.y[row] = sum;
  }
}

template <class T, class Offset>
KRAIT_SIMD_CLONES void multiply_slices(const SlicedProduct<T, Offset>& job, IndexRange slices) {
  for (const Index slice : slices) {
    const Index first_row = slice * cpu_slice_rows;
    std::array<T, cpu_slice_rows> sums{};
    for (Index column = job.starts[slice]; column < job.starts[slice + 1]; ++column) {
      const T* values = job.values + (static_cast<std::size_t>(column) * cpu_slice_rows);
      const Offset* offsets = job.offsets + (static_cast<std::size_t>(column) * cpu_slice_rows);
#pragma GCC unroll 8
      for (std::ptrdiff_t r = 0; r < cpu_slice_rows; ++r) {
        sums[r] += values[r] * job.x[first_row + r + offsets[r]];
      }
    }
    if (first_row + cpu_slice_rows <= job.rows) {
      std::ranges::copy(sums, job.y + first_row);
    } else {
      std::copy_n(sums.begin(), job.rows - first_row, job.y + first_row);
    }
  }
}

template <class T>
KRAIT_SIMD_CLONES void substitute(const TriangularSolve<T>& job) {
  const Index rows = job.triangle.rows;
  for (Index i = 0; i < rows; ++i) {
    const Index row = job.order.downward ? i : rows - 1 - i;
    const T rest = job.b[row] - row_times(job.triangle, row, job.x);
    job.x[row] = job.inverse_diagonal != nullptr ? rest * job.inverse_diagonal[row] : rest;
  }
}

}  // namespace

template <class T>
void execute(CpuDevice& device, const CsrProduct<T>& job) {
  device.in_parallel(
      job.matrix.rows, [&](int /*part*/, IndexRange rows) { multiply_rows(job, rows); },
      1 + (job.entries / std::max(job.matrix.rows, 1) / 8));
}

template <class T, class Offset>
void execute(CpuDevice& device, const SlicedProduct<T, Offset>& job) {
  device.in_parallel((job.rows + cpu_slice_rows - 1) / cpu_slice_rows,
                     [&](int /*part*/, IndexRange slices) { multiply_slices(job, slices); },
                     cpu_slice_rows);
}

template <class T>
void execute(CpuDevice& device, const TriangularSolve<T>& job) {
  device.in_sequence([&] { substitute(job); });
}

#define KRAIT_INSTANTIATE(T)                                                \
  template void execute(CpuDevice&, const CsrProduct<T>&);                  \
  template void execute(CpuDevice&, const SlicedProduct<T, std::int16_t>&); \
  template void execute(CpuDevice&, const SlicedProduct<T, Index>&);        \
  template void execute(CpuDevice&, const TriangularSolve<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail::cpu
