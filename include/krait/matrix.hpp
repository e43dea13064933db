#pragma once

#include <utility>

#include <krait/operator.hpp>

namespace krait {

template <class T>
class CsrMatrix;

template <class T>
class DenseMatrix;

/// A matrix as a preconditioner or a Krylov method sees it: sparse, dense or matrix-free.
///
/// CsrMatrix and DenseMatrix are its kinds. For a product of your own, see make_operator().
/// All ranks must call each function together.
template <class T>
class KRAIT_API Matrix : public Operator<T> {
 public:
  /// Sets r = b - A x, in one pass if the matrix is sparse. r must be neither b nor x.
  void residual(const Vector<T>& b, const Vector<T>& x, Vector<T>& r) const;

  /// The diagonal of a square matrix, with 0 where no entry is stored.
  /// Throws if the operator is matrix-free.
  Vector<T> diagonal() const;

  /// The entries in CSR. A dense matrix is converted, and a sparse one is not copied. The result is
  /// valid as long as this matrix is. Throws if the operator is matrix-free.
  const CsrMatrix<T>& csr() const;

 private:
  friend class CsrMatrix<T>;
  friend class DenseMatrix<T>;
  friend class detail::MatrixBase<T>;
  explicit Matrix(Shape shape) : Operator<T>(std::move(shape)) {}
};

}  // namespace krait
