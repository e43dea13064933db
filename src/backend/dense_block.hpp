#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>

#include <krait/types.hpp>

namespace krait::detail {

/// Part of a dense matrix. A library takes only one whose columns are contiguous and in order.
template <class T>
struct DenseBlock {
  /// All of an array that is stored by columns.
  static DenseBlock of(T* entries, Index rows, Index columns) {
    return {entries, rows, columns, std::max(rows, 1), 1};
  }

  KRAIT_HOST_DEVICE T& operator()(Index i, Index j) const {
    return first[(std::ptrdiff_t{i} * down) + (std::ptrdiff_t{j} * across)];
  }

  template <std::same_as<const T> ReadOnly>
  operator DenseBlock<ReadOnly>() const {
    return {first, rows, columns, across, down};
  }

  bool is_empty() const { return rows == 0 || columns == 0; }
  DenseBlock top(Index count) const { return {first, count, columns, across, down}; }
  DenseBlock transposed() const { return {first, columns, rows, down, across}; }
  DenseBlock last_row_first() const { return transposed().last_column_first().transposed(); }
  DenseBlock last_column_first() const {
    return {is_empty() ? first : &(*this)(0, columns - 1), rows, columns, -across, down};
  }

  T* first = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index across = 1;  // from one column to the next: the libraries' leading dimension
  Index down = 1;
};

}  // namespace krait::detail
