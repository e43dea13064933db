#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include <krait/matrix.hpp>

#include "backend/dense_block.hpp"
#include "backend/late_buffer.hpp"
#include "backend/mirror.hpp"
#include "core/scalar.hpp"
#include "core/section.hpp"
#include "vector/vector.hpp"

namespace krait::detail {

template <class T>
class SparseMatrix;

template <class T>
class WrappedValues;

/// Vectors that a matrix takes nearly to zero, one after another on the device.
template <class T>
struct NearNullSpace {
  /// Over its entries, with the layout of the matrix's columns.
  Vector<T> vector(const RowLayout& layout, int j) const {
    return work_vector(layout, entries.data() + (std::size_t{1} * j * layout.local_size()));
  }

  int count;
  LateBuffer<T> entries;
};

/// A `wide` matrix is sparse, with more entries than one SparseMatrix holds.
enum class Storage : std::uint8_t { none, sparse, dense, wide };

/// Whether as_sparse() can give all the entries.
constexpr bool is_whole(Storage storage) {
  return storage == Storage::sparse || storage == Storage::dense;
}

[[noreturn]] void reject_matrix_free();

/// The one interface through which solvers use a matrix, however it is stored. The defaults are
/// those of a matrix-free operator. All ranks must call each function together.
template <class T>
class MatrixBase : public Matrix<T>, public std::enable_shared_from_this<MatrixBase<T>> {
 public:
  virtual Storage storage() const { return Storage::none; }

  /// Changes when the values do. Any rank may ask by itself.
  virtual std::uint64_t version() const = 0;

  /// For an operator that can't know by itself that it has changed.
  virtual void note_change() const {}

  /// Does now what the first product with new values would have to.
  virtual void prepare() const {}

  /// r = b - A x
  virtual void apply_residual(const Vector<T>& b, const Vector<T>& x, Vector<T>& r) const;

  /// r = b - A x, with each row added up in double precision if the entries are stored.
  virtual void apply_residual_in_double(const Vector<T>& b, const Vector<T>& x,
                                        Vector<T>& r) const {
    apply_residual(b, x, r);
  }

  /// y = A x, and on the device *dot = the sum of y[i] conj(x[i]).
  virtual void apply_dot(const Vector<T>& x, Vector<T>& y, T* dot) const;

  /// The matrix, if its products are Krait's own kernels, which others can be fused with.
  virtual const SparseMatrix<T>* fusable() const { return nullptr; }

  /// Always the same object, with the values brought up to date.
  virtual const MatrixBase& transpose() const = 0;

  /// Null if none is known.
  const std::shared_ptr<const NearNullSpace<T>>& near_null_space() const {
    return near_null_space_;
  }

  /// It counts as a change of the values.
  void set_near_null_space(std::shared_ptr<const NearNullSpace<T>> vectors) {
    values().note_change();
    near_null_space_ = std::move(vectors);
  }

  virtual void describe(Section& section) const = 0;

  // These throw unless the entries are stored.

  /// Always the same object, with the values brought up to date.
  virtual const SparseMatrix<T>& as_sparse() const { reject_matrix_free(); }

  /// The public face of its entries in CSR, which does not keep it alive.
  const CsrMatrix<T>& handle() const;

  /// A matrix that has at least the same blocks of that size on its diagonal.
  virtual std::shared_ptr<const SparseMatrix<T>> with_diagonal_blocks(int size) const;

  /// y = |A| |x|, entry by entry. With no x, y has the 1-norm of each row.
  virtual void apply_magnitudes(const Vector<T>* /*x*/, Vector<T>& /*y*/) const {
    reject_matrix_free();
  }

  /// Sets all of a block of its shape that has no gaps. The matrix must be on one rank.
  virtual void copy_to(DenseBlock<T> /*block*/) const { reject_matrix_free(); }

  virtual const Mirrored<T>& values() const { reject_matrix_free(); }
  virtual Mirrored<T>& values() { reject_matrix_free(); }

  /// A matrix that stores the same entries, and has no values yet.
  virtual std::shared_ptr<MatrixBase<OtherPrecision<T>>> in_other_precision() const {
    reject_matrix_free();
  }

  /// Null unless CsrMatrix::wrap() made the matrix.
  std::shared_ptr<WrappedValues<T>> wrapped;

 protected:
  explicit MatrixBase(const Shape& shape) : Matrix<T>(shape) {}

 private:
  const MatrixBase* matrix_base() const final { return this; }

  std::shared_ptr<const NearNullSpace<T>> near_null_space_;
  mutable std::shared_ptr<const CsrMatrix<T>> handle_;
};

template <class T>
const MatrixBase<T>& base_of(const Matrix<T>& matrix) {
  return *Internals::matrix_base<Operator<T>>(matrix);
}

/// Whether a matrix has left `version` on any rank: a view may change the values on some only.
template <class T>
bool has_changed(const MatrixBase<T>& matrix, std::uint64_t version) {
  return runtime_of(matrix.shape().rows).communicator->any(version != matrix.version());
}

/// Takes the values of a wrapped array that has changed on any rank. All ranks must call it.
template <class T>
void follow_wrapped_values(const MatrixBase<T>& matrix);

/// The entries of any stored matrix.
template <class T>
const SparseMatrix<T>& sparse_of(const Matrix<T>& matrix) {
  return base_of(matrix).as_sparse();
}

}  // namespace krait::detail
