#pragma once

#include <memory>

#include "dense/dense_store.hpp"
#include "matrix/sparse_matrix.hpp"
#include "precond/factory.hpp"
#include "vector/null_space.hpp"

namespace krait::detail {

/// What a linear solver is given, and keeps alive. All but `system` may be null.
template <class T>
struct Operators {
  /// With a stored matrix, which the preconditioner is built from too.
  static Operators of(const SparseMatrix<T>& matrix);

  /// `system`, if it is stored.
  const SparseMatrix<T>* matrix() const {
    return dynamic_cast<const SparseMatrix<T>*>(system.get());
  }

  /// `system`, if it is dense.
  const DenseStore<T>* dense() const { return dynamic_cast<const DenseStore<T>*>(system.get()); }

  /// Of the matrix that a preconditioner is built from: `to_precondition`, or else a dense one.
  Storage storage() const {
    if (to_precondition) return Storage::sparse;
    return dense() != nullptr ? Storage::dense : Storage::none;
  }

  /// Those of the transposed system, with the matrices' values as they are now.
  Operators transposed() const;

  std::shared_ptr<const Operator<T>> system;
  std::shared_ptr<const SparseMatrix<T>> to_precondition = {};
  std::shared_ptr<const Operator<T>> shell = {};  // the program's own preconditioner
  std::shared_ptr<const NullSpace<T>> null_space = {};
  std::shared_ptr<const NullSpace<T>> transpose_null_space = {};
  std::shared_ptr<const Linearization<T>> linearization = {};  // that `to_precondition` comes from
};

/// A program's operator, made safe to hand a solver's workspace to, and logged as `event`.
template <class T>
std::shared_ptr<const Operator<T>> guarded(std::shared_ptr<const Operator<T>> given,
                                           const char* event);

}  // namespace krait::detail
