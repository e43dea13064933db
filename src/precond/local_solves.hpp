#pragma once

#include <cstdint>

#include "matrix/sparse_matrix.hpp"

namespace krait::detail {

/// The most entries in a row of solve_on_pattern().
inline constexpr int longest_local_solve = 128;

enum class RowScaling : std::uint8_t {
  unit_diagonal,  // G(i, i) = 1
  unit_product,   // (G A)(i, i) = 1
};

/// The G with that pattern for which G A is zero wherever G has an entry off the diagonal. Each row
/// is a small dense solve. It must be empty or have its diagonal, which is all that is left of it
/// if that solve is singular. All ranks must call it.
template <class T>
std::shared_ptr<SparseMatrix<T>> solve_on_pattern(const SparseMatrix<T>& a,
                                                  std::shared_ptr<const Pattern> pattern,
                                                  RowScaling scaling);

struct Reach {
  int steps;
  int most_entries;  // in a row, beside the diagonal
  bool is_lower;     // whether to leave out the columns after the diagonal, in their global order
};

/// Each entry's size, over the root of the product of the diagonal entries of its row and column.
/// Those up to `threshold` are left out. All ranks must call it.
template <class T>
std::shared_ptr<SparseMatrix<float>> weights_of(const SparseMatrix<T>& a, double threshold);

/// A pattern for solve_on_pattern(): in each row that has one, the diagonal, and the ends of the
/// heaviest paths. `first` has the weights of a path's first step, and `later` those of its other
/// steps. Each has ones on its diagonal, and no weight far above 1. All ranks must call it.
std::shared_ptr<const Pattern> heaviest_paths(std::shared_ptr<const SparseMatrix<float>> first,
                                              const SparseMatrix<float>& later, Reach reach);

}  // namespace krait::detail
