#pragma once

// The small dense blocks that couple the unknowns of two nodes or cells.

#include <cstddef>
#include <type_traits>
#include <utility>

#include "backend/indices.hpp"
#include "core/scalar.hpp"

namespace krait::detail {

/// Calls job(size), where the commonest sizes come as constants, so that loops over them unroll.
template <class Job>
void with_block_size(int size, const Job& job) {
  if (size == 2) {
    job(std::integral_constant<int, 2>());
  } else if (size == 3) {
    job(std::integral_constant<int, 3>());
  } else {
    job(size);
  }
}

/// A square block, stored by rows.
template <class T, class Size = int>
struct SmallBlock {
  T* entries;
  Size size;

  KRAIT_HOST_DEVICE T& operator()(int i, int j) const { return entries[(i * size) + j]; }

  /// The block `count` places on, in an array of blocks.
  KRAIT_HOST_DEVICE SmallBlock operator[](Index count) const {
    return {entries + (static_cast<std::ptrdiff_t>(count) * size * size), size};
  }

  KRAIT_HOST_DEVICE T row_times(int i, const T* x, int stride = 1) const {
    T sum = (*this)(i, 0) * x[0];
    for (int j = 1; j < size; ++j) sum += (*this)(i, j) * x[j * stride];
    return sum;
  }

  KRAIT_HOST_DEVICE void fill(T value) const {
    for (int k = 0; k < size * size; ++k) entries[k] = value;
  }

  KRAIT_HOST_DEVICE void load(const SparseRows<T>& matrix, Index first_row,
                              Index first_column) const {
    fill(T{});
    for (int i = 0; i < size; ++i) {
      const Index end = matrix.ends[first_row + i];
      for (Index p = lower_bound(matrix.columns, matrix.begins[first_row + i], end, first_column);
           p < end && matrix.columns[p] < first_column + size; ++p)
        (*this)(i, matrix.columns[p] - first_column) = matrix.values[p];
    }
  }

  /// Gauss-Jordan in place, with partial pivoting. False if the block is singular.
  KRAIT_HOST_DEVICE bool invert(Index* pivot_rows) const {
    const SmallBlock& a = *this;
    for (int k = 0; k < size; ++k) {
      int best = k;
      for (int i = k + 1; i < size; ++i)
        best = magnitude(a(i, k)) > magnitude(a(best, k)) ? i : best;
      if (a(best, k) == T{}) return false;
      pivot_rows[k] = best;
      for (int j = 0; j < size; ++j) std::swap(a(k, j), a(best, j));
      eliminate(k);
    }
    for (int k = size - 1; k >= 0; --k) {
      for (int i = 0; i < size; ++i) std::swap(a(i, k), a(i, pivot_rows[k]));
    }
    return true;
  }

  KRAIT_HOST_DEVICE void eliminate(int k) const {
    const SmallBlock& a = *this;
    const T scale = T{1} / std::exchange(a(k, k), T{1});
    for (int j = 0; j < size; ++j) a(k, j) *= scale;
    for (int i = 0; i < size; ++i) {
      if (i == k) continue;
      const T multiplier = std::exchange(a(i, k), T{});
      for (int j = 0; j < size; ++j) a(i, j) -= multiplier * a(k, j);
    }
  }
};

}  // namespace krait::detail
