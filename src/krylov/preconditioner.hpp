#pragma once

#include <string>

#include <krait/vector.hpp>

#include "dense/dense_store.hpp"
#include "matrix/sparse_matrix.hpp"

namespace krait::detail {

/// An approximate inverse B of a matrix. All ranks must call each function together.
template <class T>
class Preconditioner {
 public:
  virtual ~Preconditioner() = default;

  /// Called before the first apply(), and again whenever that same matrix has new values.
  virtual void set_up(const SparseMatrix<T>& matrix) = 0;

  /// The same for a dense matrix.
  virtual void set_up_dense(const DenseStore<T>& matrix) { set_up(matrix.as_sparse()); }

  /// Called in place of set_up() when B is to stay as it is, though the values may be new.
  virtual void keep() {}

  /// y = B x, for two different vectors.
  virtual void apply(const Vector<T>& x, Vector<T>& y) const = 0;

  /// If not, it needs no set_up().
  virtual bool needs_matrix() const { return true; }

  /// Whether it is the matrix's inverse, but for rounding.
  virtual bool is_direct() const { return false; }

  /// Whether it rounds to a lower precision than T's, so that B is linear only that far.
  virtual bool rounds() const { return false; }

  /// What the user should hear of its last set-up, if anything.
  virtual std::string warning() const { return {}; }

  /// Whether it will need the library for dense matrices.
  virtual bool factors_densely() const { return false; }

  /// About how many times its matrix's memory it takes.
  virtual int matrix_copies() const { return 0; }

  /// If so, a method leaves it out rather than copy a vector.
  virtual bool is_identity() const { return false; }

  /// B's diagonal, if that is all there is to it. A method may then apply it in a pass of its own.
  virtual const Vector<T>* as_diagonal() const { return nullptr; }

  /// True if apply() only queues kernels and never waits for one. A method may then queue it for
  /// iterations that turn out not to be needed.
  virtual bool only_queues() const { return true; }

  /// Lines for -ksp_view.
  virtual std::string view() const = 0;
};

/// A whole solver, as part of a preconditioner.
template <class T>
class InnerSolver : public Preconditioner<T> {
 public:
  /// As apply(), but starts from x.
  virtual void improve(const Vector<T>& b, Vector<T>& x) const = 0;
};

}  // namespace krait::detail
