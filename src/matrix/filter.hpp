#pragma once

// Parts of a pattern that keep its shape and its column numbers.

#include <cstdint>

#include "matrix/submatrix.hpp"

namespace krait::detail {

/// A yes or no for each entry of a pattern, on the device.
using EntryFlags = Buffer<std::uint8_t>;

/// All ranks must call it.
Extraction filter(const Pattern& pattern, const EntryFlags& kept);

/// Which of a row's entries are worth keeping.
struct Truncation {
  int most_entries;  // 0 for no limit
  double fraction;   // of the row's largest, which an entry must reach
};

/// An entry of size 0 is never kept, and one of infinite size always. A hash breaks ties, so that
/// no direction is favoured.
EntryFlags largest_entries(const Pattern& pattern, const float* sizes, Truncation truncation);

/// The same for values, which must be of moderate size.
template <class T>
EntryFlags largest_values(const Pattern& pattern, const T* values, Truncation truncation);

/// The entries that `part` takes from `values`, which are on the device.
template <class T>
std::shared_ptr<SparseMatrix<T>> matrix_of(const Extraction& part, const T* values);

}  // namespace krait::detail
