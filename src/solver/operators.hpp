#pragma once

#include <memory>

#include "precond/arguments.hpp"
#include "vector/null_space.hpp"

namespace krait::detail {

/// What a linear solver is given, and keeps alive. Any may be null.
template <class T>
struct Operators {
  using MatrixPointer = std::shared_ptr<const MatrixBase<T>>;

  /// The matrix that the preconditioner is built from.
  const MatrixPointer& to_precondition() const {
    if (preconditioner_matrix) return preconditioner_matrix;
    return jacobian ? jacobian : system;
  }

  /// The equations that made that matrix, if a grid's did.
  std::shared_ptr<const Linearization<T>> equations() const {
    return preconditioner_matrix ? nullptr : linearization;
  }

  /// Whether a preconditioner that was made for `before` suits these too.
  bool can_keep_preconditioner_of(const Operators& before) const;

  /// Throws unless all are square, and have that layout.
  void require_layouts(const RowLayout& layout) const;

  /// Those of the transposed system, with the matrices' values as they are now.
  Operators transposed() const;

  // From the solver's owner: the program, a preconditioner, or Newton's method.
  MatrixPointer system = {};
  MatrixPointer jacobian = {};  // as stored, where `system` may be matrix-free
  std::shared_ptr<const Linearization<T>> linearization = {};

  // From the program.
  MatrixPointer preconditioner_matrix = {};
  std::shared_ptr<Preconditioner<T>> shell = {};
  std::shared_ptr<const NullSpace<T>> null_space = {};
  std::shared_ptr<const NullSpace<T>> transpose_null_space = {};
};

}  // namespace krait::detail
