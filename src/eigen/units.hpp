#pragma once

#include <optional>

#include "matrix/matrix_base.hpp"

namespace krait::detail {

/// A problem whose unknowns are in mixed units, such as metres and radians, has rows too small for
/// a norm to see. For it this returns the diagonal D, of powers of two from 1 up, that evens out
/// D A D and D B D. Both matrices must be stored. All ranks must call it together.
template <class T>
std::optional<Vector<T>> find_units(const MatrixBase<T>& a, const MatrixBase<T>& b);

}  // namespace krait::detail
