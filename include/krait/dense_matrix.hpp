#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>

#include <krait/csr_matrix.hpp>
#include <krait/matrix.hpp>
#include <krait/view.hpp>

namespace krait {

namespace detail {
template <class T>
class DenseStore;
}

/// A dense matrix on the device, with a host copy that is made only when a view asks for it. Its
/// context must have one rank. Copying a DenseMatrix copies its entries.
///
/// It is stored by columns, without gaps: entry (i, j) is at i + j * rows().
template <class T>
class KRAIT_API DenseMatrix final : public Matrix<T> {
 public:
  /// Of zeros.
  DenseMatrix(const Context& context, Index rows, Index columns);
  explicit DenseMatrix(const Shape& shape);

  explicit DenseMatrix(const CsrMatrix<T>& sparse);

  /// As Vector::wrap(). The array must outlive the solvers and factorisations that hold the matrix.
  /// A factorisation that is handed the temporary, and not a named matrix, overwrites the array.
  static DenseMatrix wrap(const Shape& shape, std::span<T> entries, Memory side = Memory::host);

  DenseMatrix(const DenseMatrix& other);
  DenseMatrix(DenseMatrix&&) noexcept = default;
  ~DenseMatrix() override = default;

  /// With the same shape, the entries are new values for its solvers, and go into an array that it
  /// wraps. With another shape it becomes another matrix.
  DenseMatrix& operator=(const DenseMatrix& other);
  DenseMatrix& operator=(DenseMatrix&& other);  // NOLINT(*-noexcept-move-*): it may copy

  Index rows() const;
  Index columns() const;

  /// As a Vector's.
  View<const T> read(Memory side = Memory::host) const&;
  View<T> write(Memory side = Memory::host) &;
  View<T> update(Memory side = Memory::host) &;

  void apply(const Vector<T>& x, Vector<T>& y) const override;
  void apply_transpose(const Vector<T>& x, Vector<T>& y) const override;

  // A view of a temporary would outlive it.
  void read(Memory side = Memory::host) const&& = delete;

 private:
  friend struct detail::Internals;
  explicit DenseMatrix(std::shared_ptr<detail::DenseStore<T>> state);
  const detail::MatrixBase<T>* matrix_base() const override;

  std::shared_ptr<detail::DenseStore<T>> state_;
};

/// How a product takes a matrix: as it is, as its transpose, or as its conjugate transpose.
enum class Transpose : std::uint8_t { none, plain, conjugate };

/// The triangle of a symmetric or Hermitian matrix that is read. The other may hold anything.
enum class Half : std::uint8_t { lower, upper };

// With a beta of 0, what C or y held is not read.

/// C = alpha A B + beta C
template <class T>
KRAIT_API void gemm(std::type_identity_t<T> alpha, const DenseMatrix<T>& a, const DenseMatrix<T>& b,
                    std::type_identity_t<T> beta, DenseMatrix<T>& c,
                    Transpose of_a = Transpose::none, Transpose of_b = Transpose::none);

/// y = alpha A x + beta y
template <class T>
KRAIT_API void gemv(std::type_identity_t<T> alpha, const DenseMatrix<T>& a, const Vector<T>& x,
                    std::type_identity_t<T> beta, Vector<T>& y, Transpose of_a = Transpose::none);

/// The same for a symmetric A.
template <class T>
KRAIT_API void symv(std::type_identity_t<T> alpha, const DenseMatrix<T>& a, const Vector<T>& x,
                    std::type_identity_t<T> beta, Vector<T>& y, Half half = Half::lower);

/// The same for a Hermitian A. With real scalars it is symv().
template <class T>
KRAIT_API void hemv(std::type_identity_t<T> alpha, const DenseMatrix<T>& a, const Vector<T>& x,
                    std::type_identity_t<T> beta, Vector<T>& y, Half half = Half::lower);

}  // namespace krait
