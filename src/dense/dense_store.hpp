#pragma once

#include <cstdint>
#include <memory>

#include <krait/dense_matrix.hpp>

#include "backend/dense_kernels.hpp"
#include "backend/mirror.hpp"
#include "matrix/sparse_matrix.hpp"
#include "vector/layout.hpp"

namespace krait::detail {

/// What a DenseMatrix and the solvers that use it share.
template <class T>
class DenseStore final : public MatrixBase<T> {
 public:
  /// The values are left for the caller to write, unless they are `borrowed`. Throws if there are
  /// several ranks, or too many entries.
  explicit DenseStore(const Shape& shape, Borrowed borrowed = {});

  Index rows() const { return this->shape().rows.local_size(); }
  Index columns() const { return this->shape().columns.local_size(); }
  Device& device() const { return device_of(this->shape().rows); }

  Mirrored<T>& values() override { return values_; }
  const Mirrored<T>& values() const override { return values_; }
  std::uint64_t version() const override { return values_.version(); }
  Storage storage() const override { return Storage::dense; }
  void apply_magnitudes(const Vector<T>* x, Vector<T>& y) const override;
  void apply_residual_in_double(const Vector<T>& b, const Vector<T>& x,
                                Vector<T>& r) const override;
  void copy_to(DenseBlock<T> block) const override;
  std::shared_ptr<MatrixBase<OtherPrecision<T>>> in_other_precision() const override;

  bool is_borrowed() const { return is_borrowed_; }

  // On the device, for the launch that follows at once.
  DenseBlock<const T> to_read() const { return block(reading(values_)); }
  DenseBlock<T> to_write() { return block(writing(values_)); }
  DenseBlock<T> to_update() { return block(updating(values_)); }

  /// y = alpha A x + beta y
  void multiply(T alpha, Transpose how, const Vector<T>& x, T beta, Vector<T>& y) const;

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    multiply(T{1}, Transpose::none, x, T{}, y);
  }
  void apply_transpose(const Vector<T>& x, Vector<T>& y) const override {
    multiply(T{1}, Transpose::plain, x, T{}, y);
  }

  const DenseStore& transpose() const override;
  const SparseMatrix<T>& as_sparse() const override;  // with every entry stored
  void describe(Section& section) const override;

 private:
  template <class Entry>
  DenseBlock<Entry> block(Entry* entries) const {
    return DenseBlock<Entry>::of(entries, rows(), columns());
  }

  Mirrored<T> values_;
  bool is_borrowed_;
  mutable std::shared_ptr<DenseStore> transpose_;
  mutable std::uint64_t transpose_version_ = 0;
  mutable std::shared_ptr<SparseMatrix<T>> sparse_;
  mutable std::uint64_t sparse_version_ = 0;
};

/// A matrix with no values yet.
template <class T>
DenseMatrix<T> work_matrix(const Shape& shape) {
  return Internals::make<DenseMatrix<T>>(std::make_shared<DenseStore<T>>(shape));
}

/// A dense copy of any stored matrix on one rank.
template <class T>
DenseMatrix<T> copy_of(const MatrixBase<T>& matrix);

/// A's shape, or its transpose's.
inline Shape shape_under(Transpose how, const Shape& shape) {
  return how == Transpose::none ? shape : Shape(shape.columns, shape.rows);
}

}  // namespace krait::detail
