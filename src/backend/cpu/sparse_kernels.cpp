#include <algorithm>
#include <array>

#include "backend/cpu/tiles.hpp"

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
  const Operands<T> vectors = job.vectors;
  for (const Index row : rows) {
    const Index end = matrix.ends[row];
    T sum{};
#pragma omp simd reduction(+ : sum)
    for (Index p = matrix.begins[row]; p < end; ++p) {
      sum += matrix.values[p] * vectors.x[matrix.columns[p]];
    }
    vectors.y[row] = vectors.blend(sum, row, vectors.x, vectors.y);
  }
}

template <class T, class Offset>
KRAIT_SIMD_CLONES void multiply_slices(const SlicedProduct<T, Offset>& job, IndexRange slices) {
  const Operands<T> vectors = job.vectors;
  const bool is_plain = vectors.blend.is_plain();
  for (const Index slice : slices) {
    const Index first_row = slice * cpu_slice_rows;
    const std::array sums = slice_sums(job.matrix, slice, vectors.x);
    if (is_plain && first_row + cpu_slice_rows <= job.matrix.rows) {
      std::ranges::copy(sums, vectors.y + first_row);
      continue;
    }
    for (Index row = first_row; row < std::min(first_row + cpu_slice_rows, job.matrix.rows);
         ++row) {
      vectors.y[row] = vectors.blend(sums[row - first_row], row, vectors.x, vectors.y);
    }
  }
}

template <class T>
void finish_dot(CpuDevice& device, const Operands<T>& vectors, Index rows) {
  if (vectors.dot == nullptr) return;
  const Columns<T> x{.first = vectors.x, .stride = 0, .rows = rows, .count = 1};
  execute(device, MultiDot<T>{.columns = x, .x = vectors.y, .dots = vectors.dot});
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
  const auto multiply_tiles = [&](int /*part*/, IndexRange tiles) {
    multiply_rows(job, {job.first_rows[*tiles.begin()], job.first_rows[*tiles.end()]});
  };
  device.in_parallel(job.tiles, multiply_tiles, csr_tile_items / 8);
  finish_dot(device, job.vectors, job.matrix.rows);
}

template <class T, class Offset>
void execute(CpuDevice& device, const SlicedProduct<T, Offset>& job) {
  device.in_parallel((job.matrix.rows + cpu_slice_rows - 1) / cpu_slice_rows,
                     [&](int /*part*/, IndexRange slices) { multiply_slices(job, slices); },
                     cpu_slice_rows);
  finish_dot(device, job.vectors, job.matrix.rows);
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
