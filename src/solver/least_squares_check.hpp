#pragma once

#include "matrix/matrix_base.hpp"

namespace krait::detail {

/// How far a residual is from being orthogonal to A's columns: A' r beside what it would be if none
/// of its terms cancelled, with each column scaled to size 1. All ranks must call it.
template <class T>
double lack_of_orthogonality(const MatrixBase<T>& matrix, Vector<T>& residual);

}  // namespace krait::detail
