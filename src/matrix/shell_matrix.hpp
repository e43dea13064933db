#pragma once

#include <memory>

#include "matrix/matrix_base.hpp"

namespace krait::detail {

/// A matrix-free operator, as solvers use it.
template <class T>
std::shared_ptr<const MatrixBase<T>> make_shell_matrix(std::shared_ptr<const Operator<T>> map);

/// A program's operator: the stored matrix that it is, or else one whose products are logged and
/// can't harm a solver's workspace.
template <class T>
std::shared_ptr<const MatrixBase<T>> as_matrix(std::shared_ptr<const Operator<T>> given);

/// Calls one of the two products of a program's operator, as the profile's `event`.
template <class T>
void apply_guarded(const Operator<T>& given, bool transposed, const char* event, const Vector<T>& x,
                   Vector<T>& y);

}  // namespace krait::detail
