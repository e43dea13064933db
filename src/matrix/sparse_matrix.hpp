#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include <krait/operator.hpp>

#include "backend/kernels.hpp"
#include "matrix/assembly.hpp"
#include "matrix/pattern.hpp"
#include "matrix/product_form.hpp"
#include "vector/halo.hpp"

namespace krait::detail {

/// Vectors that a matrix takes nearly to zero, one after another on the device.
template <class T>
struct NearNullSpace {
  int count;
  Buffer<T> entries;
};

/// What a CsrMatrix and the solvers that use it share.
template <class T>
class SparseMatrix final : public Operator<T>,
                           public std::enable_shared_from_this<SparseMatrix<T>> {
 public:
  /// The values are left for the caller to write, unless they are `borrowed`, on the device.
  explicit SparseMatrix(std::shared_ptr<const Pattern> pattern, ValueSources sources = {},
                        T* borrowed = nullptr);

  const Pattern& pattern() const { return *pattern_; }
  const std::shared_ptr<const Pattern>& shared_pattern() const { return pattern_; }
  Mirrored<T>& values() { return values_; }
  const Mirrored<T>& values() const { return values_; }

  /// Changes when the values do.
  std::uint64_t version() const { return values_.version(); }

  /// The entries in this rank's own columns, on the device.
  SparseRows<T> local_block() const;

  /// The whole rows, on the device.
  SparseRows<T> rows() const { return pattern_->with_values(reading(values_)); }

  /// Null if none is known. Setting it counts as a change of the values.
  const std::shared_ptr<const NearNullSpace<T>>& near_null_space() const {
    return near_null_space_;
  }
  void set_near_null_space(std::shared_ptr<const NearNullSpace<T>> modes) {
    updating(values_);
    near_null_space_ = std::move(modes);
  }

  void set_to_zero();

  /// Takes values in the order of the input that the matrix was assembled from.
  void set_values(std::span<const T> values, Memory side);

  /// Brings the form that apply() reads up to date, which it would otherwise do itself.
  void prepare() const;

  const ProductForm<T>& product_form() const {
    prepare();
    return form_;
  }

  /// PETSc's count.
  double product_flops() const {
    return flops_of<T>((2.0 * pattern_->entries()) - pattern_->nonempty_rows);
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override { multiply(x, y, {}, nullptr); }

  /// As apply(), with more done to each row in the same pass.
  void apply_with_epilogue(const Vector<T>& x, const Epilogue<T>& epilogue, Vector<T>& y) const {
    multiply(x, y, epilogue, nullptr);
  }

  /// r = b - A x
  void residual(const Vector<T>& b, const Vector<T>& x, Vector<T>& r) const {
    apply_with_epilogue(x, {.scale = -1, .b = reading(b)}, r);
  }

  /// As apply(), and sets `dot`, on the device, to the sum of y[i] conj(x[i]).
  void apply_dot(const Vector<T>& x, Vector<T>& y, T* dot) const;

  void apply_transpose(const Vector<T>& x, Vector<T>& y) const override { transpose().apply(x, y); }

  /// Always the same object, with the values brought up to date. All ranks must call it.
  const SparseMatrix& transpose() const;

  /// The same for the conjugate transpose.
  const SparseMatrix& adjoint() const;

  /// Lines for -ksp_view.
  std::string view() const;

 private:
  void multiply(const Vector<T>& x, Vector<T>& y, const Epilogue<T>& epilogue, T* dot) const;

  std::shared_ptr<const Pattern> pattern_;
  ValueSources sources_;
  Mirrored<T> values_;
  std::shared_ptr<const NearNullSpace<T>> near_null_space_;

  mutable Halo<T> halo_;
  mutable ProductForm<T> form_;
  mutable std::uint64_t form_version_ = 0;
  mutable std::shared_ptr<SparseMatrix> transpose_;
  mutable std::uint64_t transpose_version_ = 0;
  mutable std::shared_ptr<SparseMatrix> adjoint_;
};

}  // namespace krait::detail
