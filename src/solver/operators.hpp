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

  /// The grid's equations that made the preconditioner's matrix, if any did.
  std::shared_ptr<const Linearization<T>> equations() const {
    return preconditioner_matrix ? nullptr : linearization;
  }

  /// Whether a preconditioner that was made for `before` suits these operators too.
  bool can_keep_preconditioner_of(const Operators& before) const;

  /// Whether the operators are the same objects, whatever their values, or `before` had no matrix.
  bool is_same_problem_as(const Operators& before) const;

  /// Throws unless the system has `shape`, and the other operators suit the system.
  void require_layouts(const Shape& shape) const;

  /// These operators, with the preconditioner built from the system's matrix.
  Operators without_second_matrix() const;

  const std::shared_ptr<const std::vector<Field>>& fields_in_force() const {
    return fields ? fields : inherited.fields;
  }

  const MeshOperators<T>& mesh_in_force() const {
    return mesh != MeshOperators<T>() ? mesh : inherited.mesh;
  }

  /// The operators of the transposed system, with the matrices' values as they are now.
  Operators transposed() const;

  // From the solver's owner: the program, a preconditioner, or Newton's method.
  MatrixPointer system = {};
  MatrixPointer jacobian = {};  // as stored, where `system` may be matrix-free
  std::shared_ptr<const Linearization<T>> linearization = {};
  Surroundings<T> inherited = {};  // which the program's null space, fields and mesh outrank

  // From the program.
  MatrixPointer preconditioner_matrix = {};
  std::shared_ptr<Preconditioner<T>> shell = {};
  std::shared_ptr<const NullSpace<T>> null_space = {};
  std::shared_ptr<const NullSpace<T>> transpose_null_space = {};
  std::shared_ptr<const std::vector<Field>> fields = {};
  MeshOperators<T> mesh = {};
};

}  // namespace krait::detail
