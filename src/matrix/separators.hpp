#pragma once

#include "matrix/sparse_matrix.hpp"

namespace krait::detail {

/// Whether the matrix's graph has separators as small as a plane mesh's, and so sparse factors only
/// a few times its own size. It takes up to 32 products. All ranks must call it.
template <class T>
bool has_small_separators(const SparseMatrix<T>& matrix);

}  // namespace krait::detail
