#pragma once

#include <utility>

#include <krait/factorizations.hpp>

#include "backend/buffer.hpp"
#include "core/errors.hpp"
#include "dense/copies.hpp"
#include "dense/dense_store.hpp"

namespace krait::detail {

/// What a Factorization holds: the factors of A, packed in one matrix as LAPACK leaves them.
template <class T>
class Factors {
 public:
  Factors(Shape of_a, DenseMatrix<T> matrix) : shape(std::move(of_a)), packed_(std::move(matrix)) {}
  virtual ~Factors() = default;

  /// Sets x from b. Neither is empty.
  virtual void solve(DenseBlock<const T> b, DenseBlock<T> x) const = 0;

  /// The same with A's conjugate transpose.
  virtual void solve_adjoint(DenseBlock<const T> b, DenseBlock<T> x) const = 0;

  /// For one column of b.
  virtual double solve_flops() const { return 2.0 * packed().rows() * packed().columns(); }

  /// Throws if solve() would divide by a pivot that is zero, or only rounding.
  virtual void require_solvable() const {}

  /// x is not empty.
  virtual void invert(DenseBlock<T> x) const {
    const DenseMatrix<T> identity = work_matrix<T>(shape.rows);
    set_to_identity(device(), state_of(identity).to_write());
    solve(state_of(identity).to_read(), x);
  }

  Device& device() const { return packed().device(); }
  DenseStore<T>& packed() const { return state_of(packed_); }

  /// Some of the packed entries, in a matrix of their own.
  DenseMatrix<T> part(Taken taken) const {
    DenseMatrix<T> factor = work_matrix<T>(shape);
    copy_block(device(), packed().to_read(), state_of(factor).to_write(), taken);
    return factor;
  }

  Shape shape;  // A's

 private:
  DenseMatrix<T> packed_;
};

/// The matrix, or a copy if a solver shares it.
template <class T>
DenseMatrix<T> unshared(DenseMatrix<T> matrix) {
  if (Internals::pointer(matrix).use_count() > 1) return copy_of(state_of(matrix));
  return matrix;
}

template <class Kind, class T>
const Kind& factors_as(const Factorization<T>& factorization) {
  if (const auto* factors = dynamic_cast<const Kind*>(&state_of(factorization))) return *factors;
  reject("a factorisation of another kind was assigned to this one");
}

/// As Lu's, but a pivot that is only rounding gets the size of its terms. That fixes an unknown of
/// a singular matrix, and a solve is still exact for a right-hand side in its range.
/// `noise` is the relative error of A's entries, if that is far more than rounding.
template <class T>
Factorization<T> lu_with_static_pivots(DenseMatrix<T> a, double noise);

}  // namespace krait::detail
