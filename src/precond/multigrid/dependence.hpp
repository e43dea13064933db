#pragma once

// Strong connections, as classical multigrid defines them.

#include "matrix/filter.hpp"

namespace krait::detail {

struct DependenceSettings {
  double threshold;     // a fraction of the strongest connection in the same row
  double most_row_sum;  // a row whose sum is a larger part of its diagonal is left to the smoother
};

struct Dependences {
  static constexpr GlobalIndex isolated = -1;
  static constexpr GlobalIndex hub = -2;  // an isolated row that is very long

  /// Each row's field, or `isolated`. Only rows of one field interpolate from each other. After
  /// smoothing an isolated row has next to no error, so its neighbours ignore it.
  Buffer<GlobalIndex> groups;

  Index longest_row;     // but for the hubs
  EntryFlags is_strong;  // of the matrix's entries
};

/// How strongly an entry pulls its row's unknown towards its column's; negative if it pushes.
template <class T>
KRAIT_HOST_DEVICE Real<T> pull_of(T entry, T diagonal) {
  return diagonal == T{} ? 0 : -real_part(entry * conjugate(diagonal / magnitude(diagonal)));
}

/// `fields` has each row's, on the device. All ranks must call it.
template <class T>
Dependences find_dependences(const SparseMatrix<T>& matrix, const GlobalIndex* fields,
                             DependenceSettings settings);

}  // namespace krait::detail
