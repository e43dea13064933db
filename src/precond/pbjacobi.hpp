#pragma once

#include <optional>

#include "matrix/sparse_matrix.hpp"

namespace krait::detail {

/// Sets `inverses`, on the device, to those of the blocks on the diagonal, each stored by rows.
/// Returns the first row of a block that is singular, as users number it.
template <class T>
std::optional<GlobalIndex> invert_diagonal_blocks(const SparseMatrix<T>& matrix, int size,
                                                  T* inverses);

}  // namespace krait::detail
