#pragma once

// Factorisations of a DenseMatrix: see docs/dense.md. Each works in a copy of the matrix, or in the
// matrix itself if that is a temporary, or passed with std::move. A* is the conjugate transpose.

#include <memory>
#include <vector>

#include <krait/dense_matrix.hpp>

namespace krait {

namespace detail {
template <class T>
class Factors;
template <class T>
struct Reflectors;
}  // namespace detail

/// Factors of A that solve with it. As an operator it is A's inverse. Cheap to copy.
template <class T>
class KRAIT_API Factorization : public Operator<T> {
 public:
  /// The X of A X = B.
  DenseMatrix<T> solve(const DenseMatrix<T>& b) const;

  /// The x of A x = b, and of A' x = b. make_vector() gives an x for the first.
  void apply(const Vector<T>& b, Vector<T>& x) const final;
  void apply_transpose(const Vector<T>& b, Vector<T>& x) const final;

  /// Of a matrix that is not square, the pseudoinverse.
  DenseMatrix<T> inverse() const;

 protected:
  explicit Factorization(std::shared_ptr<const detail::Factors<T>> state);

 private:
  friend struct detail::Internals;
  std::shared_ptr<const detail::Factors<T>> state_;
};

/// P A = L U, with partial pivoting.
template <class T>
class KRAIT_API Lu final : public Factorization<T> {
 public:
  /// Throws an Error that names the pivot if A is singular.
  explicit Lu(DenseMatrix<T> a);

  DenseMatrix<T> l() const;  ///< With ones on its diagonal.
  DenseMatrix<T> u() const;

  /// Row i of P A is row permutation()[i] of A.
  std::vector<Index> permutation() const;
};

/// A = L L*, for a Hermitian, or real symmetric, positive definite A.
template <class T>
class KRAIT_API Cholesky final : public Factorization<T> {
 public:
  /// Reads the lower triangle. Throws an Error that names the pivot if A is not positive definite.
  explicit Cholesky(DenseMatrix<T> a);

  DenseMatrix<T> l() const;
};

// Any m x n matrix has these three, with a Q of min(m, n) orthonormal columns, or rows. To solve
// takes full rank, or else it throws an Error that names the pivot.

/// A = Q R. For m >= n, a solve gives the x of least |b - A x|.
template <class T>
class KRAIT_API Qr final : public Factorization<T> {
 public:
  explicit Qr(DenseMatrix<T> a);

  DenseMatrix<T> q() const;
  DenseMatrix<T> r() const;
};

/// A = Q L, where L's diagonal ends in its last entry. It solves as Qr does.
template <class T>
class KRAIT_API Ql final : public Factorization<T> {
 public:
  explicit Ql(DenseMatrix<T> a);

  DenseMatrix<T> q() const;
  DenseMatrix<T> l() const;
};

/// A = L Q. For m <= n, a solve gives the shortest x with A x = b.
template <class T>
class KRAIT_API Lq final : public Factorization<T> {
 public:
  explicit Lq(DenseMatrix<T> a);

  DenseMatrix<T> l() const;
  DenseMatrix<T> q() const;
};

/// A = Q H Q*, with Q unitary, and H zero below its first subdiagonal. It is made on the host.
template <class T>
class KRAIT_API Hessenberg {
 public:
  explicit Hessenberg(DenseMatrix<T> a);

  DenseMatrix<T> h() const;
  DenseMatrix<T> q() const;

 private:
  friend struct detail::Internals;
  std::shared_ptr<const detail::Reflectors<T>> state_;
};

}  // namespace krait
