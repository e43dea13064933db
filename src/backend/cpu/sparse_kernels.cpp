#include <algorithm>
#include <array>
#include <vector>

#include "backend/cpu/row_runs.hpp"
#include "backend/cpu/tiles.hpp"

namespace krait::detail::cpu {
namespace {

/// Reads the row forwards if `Step` is 1, and backwards if it is -1. A sweep over a triangle reads
/// its rows in its own direction, so that the entries of x that it has just found are needed last.
template <std::ptrdiff_t Step, class T>
[[gnu::always_inline]] inline T row_times(const SparseRows<T>& matrix, Index row, const T* x) {
  Index left = matrix.ends[row] - matrix.begins[row];
  if (left == 0) return {};  // an empty triangle has no arrays to prefetch from
  std::ptrdiff_t p = Step > 0 ? matrix.begins[row] : matrix.ends[row] - 1;
  T sum{};
  if (left >= 2 * cpu_slice_rows) {
    SliceLanes<T> sums;
    for (; left > cpu_slice_rows; left -= cpu_slice_rows, p += Step * cpu_slice_rows) {
      const std::ptrdiff_t first = Step > 0 ? p : p - (cpu_slice_rows - 1);
      __builtin_prefetch(matrix.columns + first + (Step * prefetch_distance));
      add_terms<Step>(sums, matrix.values + first,
                      [&](int k) { return x[matrix.columns[first + k]]; });
    }
    sum = sums.sum();
  }
  __builtin_prefetch(matrix.values + p + (Step * prefetch_distance));
  __builtin_prefetch(matrix.columns + p + (Step * prefetch_distance));
  for (; left > 0; --left, p += Step) sum += matrix.values[p] * x[matrix.columns[p]];
  return sum;
}

template <class T>
KRAIT_SIMD_CLONES void multiply_rows(const CsrProduct<T>& job, IndexRange rows) {
  const SparseRows<T> matrix = job.matrix;
  const Operands<T> vectors = job.vectors;
  for (const Index row : rows) {
    vectors.y[row] =
        vectors.epilogue(row_times<1>(matrix, row, vectors.x), row, vectors.x, vectors.y);
  }
}

template <int Count, class T>
[[gnu::always_inline]] inline void prefetch(const T* entries) {
  constexpr int per_cache_line = 64 / sizeof(T);
  for (int k = 0; k < Count; k += per_cache_line) __builtin_prefetch(entries + k);
}

/// A row of a block takes one or two registers. Their spare lane reads the entry after the block's,
/// which the last block of a row may not have, and is left out of the sum.
template <int Height, class T>
KRAIT_SIMD_CLONES void multiply_nodes(const BlockProduct<T>& job, IndexRange nodes) {
  constexpr int width = BlockProduct<T>::width;
  using BlockRow = Lanes<T, width>;
  const SparseRows<T> matrix = job.matrix;
  const Operands<T> vectors = job.vectors;
  for (const Index node : nodes) {
    const Index row = node * Height;
    const Index begin = matrix.begins[row];
    const std::ptrdiff_t stride = matrix.begins[row + 1] - begin;
    const Index* column = job.block_columns + (begin / (Height * width));
    std::array<BlockRow, Height> sums{};
    const auto add_block = [&](const T* values, const auto& read) {
      const BlockRow x = read(vectors.x + (*column++ * width));
#pragma GCC unroll 6
      for (int r = 0; r < Height; ++r) sums[r].add_product(read(values + (r * stride)), x);
    };
    const Index length = matrix.ends[row] - begin;
    const T* values = matrix.values + begin;
    for (std::ptrdiff_t k = 0; k + width < length; k += width) {
      // The processor does not foresee a walk along several short rows at once.
      prefetch<Height * width>(values + (k * Height) + prefetch_distance);
      add_block(values + k, [](const T* entries) { return BlockRow::load(entries); });
    }
    if (length > 0) {
      add_block(values + length - width, [](const T* entries) {
        return BlockRow::gather([&](int k) { return entries[k]; });
      });
    }
#pragma GCC unroll 6
    for (int r = 0; r < Height; ++r)
      vectors.y[row + r] = vectors.epilogue(sums[r].sum(), row + r, vectors.x, vectors.y);
  }
}

template <class T>
[[gnu::always_inline]] inline std::array<T, panel_width> row_times_panel(
    const SparseRows<T>& matrix, Index row, const T* x) {
  std::array<T, panel_width> sums{};
  for (Index p = matrix.begins[row]; p < matrix.ends[row]; ++p) {
    const T value = matrix.values[p];
    const T* others = x + panel_entry(matrix.columns[p], 0);
#pragma omp simd
    for (int j = 0; j < panel_width; ++j) sums[j] += value * others[j];
  }
  return sums;
}

template <class T>
KRAIT_SIMD_CLONES std::array<T, panel_width> multiply_panel(const PanelProduct<T> job,
                                                            IndexRange rows) {
  std::array<T, panel_width> dots{};
  for (const Index row : rows) {
    const std::array sums = row_times_panel(job.matrix, row, job.x);
    const T factor = job.epilogue.factor(row);
    const std::size_t first = panel_entry(row, 0);
#pragma omp simd
    for (int j = 0; j < panel_width; ++j)
      job.y[first + j] = job.epilogue.of_entry(sums[j], factor, first + j, job.x, job.y);
    if (job.dots == nullptr) continue;
#pragma omp simd
    for (int j = 0; j < panel_width; ++j) dots[j] += job.y[first + j] * conjugate(job.x[first + j]);
  }
  return dots;
}

template <class T, class Offset>
KRAIT_SIMD_CLONES void multiply_slices(const SlicedProduct<T, Offset>& job, IndexRange slices) {
  const Operands<T> vectors = job.vectors;
  constexpr Index batch = 32;
  // NOLINTNEXTLINE(*-member-init): each batch sets the sums that it reads
  std::array<T, std::size_t{batch} * cpu_slice_rows> sums;
  for (Index first = *slices.begin(); first < *slices.end(); first += batch) {
    const Index count = std::min(batch, *slices.end() - first);
    for (Index k = 0; k < count; ++k) {
      prefetch_operands(vectors, (first + k) * cpu_slice_rows);
      const std::array own = slice_sums(job.matrix, first + k, vectors.x);
#pragma GCC unroll 8
      for (int r = 0; r < cpu_slice_rows; ++r) sums[(k * cpu_slice_rows) + r] = own[r];
    }
    const Index first_row = first * cpu_slice_rows;
    finish_rows(vectors, sums.data(), first_row,
                std::min(count * cpu_slice_rows, job.matrix.rows - first_row));
  }
}

template <class T>
KRAIT_SIMD_CLONES void substitute(const TriangularSolve<T> job, IndexRange steps) {
  const Index rows = job.triangle.rows;
  for (const Index i : steps) {
    const Index row = job.order.downward ? i : rows - 1 - i;
    const T sum = job.order.downward ? row_times<1>(job.triangle, row, job.x)
                                     : row_times<-1>(job.triangle, row, job.x);
    const T rest = job.b[row] - sum;
    job.x[row] = job.inverse_diagonal != nullptr ? rest * job.inverse_diagonal[row] : rest;
  }
}

template <class T>
KRAIT_SIMD_CLONES void substitute(const PanelSolve<T> job, IndexRange steps) {
  for (const Index i : steps) {
    const Index row = job.order.downward ? i : job.triangle.rows - 1 - i;
    const std::array sums = row_times_panel(job.triangle, row, job.x);
    const T scale = job.inverse_diagonal != nullptr ? job.inverse_diagonal[row] : T{1};
    const std::size_t first = panel_entry(row, 0);
#pragma omp simd
    for (int j = 0; j < panel_width; ++j) job.x[first + j] = (job.b[first + j] - sums[j]) * scale;
  }
}

template <class Solve>
void substitute_in_order(CpuDevice& device, const Solve& job) {
  if (job.order.runs != nullptr) {
    job.order.runs->sweep(device, [&](IndexRange steps) { substitute(job, steps); });
  } else {
    device.in_sequence([&] { substitute(job, {0, job.triangle.rows}); });
  }
}

}  // namespace

template <class T>
void execute(CpuDevice& device, const CsrProduct<T>& job) {
  const auto first_row = [&](Index tile) { return job.first_rows[tile]; };
  multiply_chunks(device, job.vectors, job.tiles, csr_tile_items / 8, first_row,
                  [&](IndexRange tiles) {
                    multiply_rows(job, {first_row(*tiles.begin()), first_row(*tiles.end())});
                  });
}

template <class T>
void execute(CpuDevice& device, const BlockProduct<T>& job) {
  multiply_chunks(
      device, job.vectors, job.matrix.rows / job.height, 8 * job.height,
      [&](Index node) { return node * job.height; },
      [&](IndexRange nodes) {
        job.height == 3 ? multiply_nodes<3>(job, nodes) : multiply_nodes<6>(job, nodes);
      });
}

template <class T, class Offset>
void execute(CpuDevice& device, const SlicedProduct<T, Offset>& job) {
  const Index rows = job.matrix.rows;
  const auto first_row = [&](Index slice) { return std::min(slice * cpu_slice_rows, rows); };
  multiply_chunks(device, job.vectors, (rows + cpu_slice_rows - 1) / cpu_slice_rows, cpu_slice_rows,
                  first_row, [&](IndexRange slices) { multiply_slices(job, slices); });
}

template <class T>
void execute(CpuDevice& device, const PanelProduct<T>& job) {
  std::vector<std::array<T, panel_width>> by_part(device.threads());
  device.in_parallel(
      job.matrix.rows,
      [&](int part, IndexRange rows) { by_part[part] = multiply_panel(job, rows); },
      8 * panel_width);
  for (int j = 0; job.dots != nullptr && j < panel_width; ++j) {
    job.dots[j] = T{};
    for (const auto& dots : by_part) job.dots[j] += dots[j];
  }
}

template <class T>
void execute(CpuDevice& device, const TriangularSolve<T>& job) {
  substitute_in_order(device, job);
}

template <class T>
void execute(CpuDevice& device, const PanelSolve<T>& job) {
  substitute_in_order(device, job);
}

#define KRAIT_INSTANTIATE(T)                                                \
  template void execute(CpuDevice&, const CsrProduct<T>&);                  \
  template void execute(CpuDevice&, const BlockProduct<T>&);                \
  template void execute(CpuDevice&, const PanelProduct<T>&);                \
  template void execute(CpuDevice&, const PanelSolve<T>&);                  \
  template void execute(CpuDevice&, const SlicedProduct<T, std::int16_t>&); \
  template void execute(CpuDevice&, const SlicedProduct<T, Index>&);        \
  template void execute(CpuDevice&, const TriangularSolve<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail::cpu
