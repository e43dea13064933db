#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <krait/csr_matrix.hpp>

#include "backend/kernels.hpp"
#include "backend/landing.hpp"
#include "matrix/assembly.hpp"
#include "matrix/matrix_base.hpp"
#include "matrix/pattern.hpp"
#include "matrix/product_form.hpp"
#include "vector/halo.hpp"
#include "vector/panel.hpp"

namespace krait::detail {

/// What a CsrMatrix and the solvers that use it share.
template <class T>
class SparseMatrix final : public MatrixBase<T> {
 public:
  /// The values are left for the caller to write, unless they are `borrowed`, on the device.
  explicit SparseMatrix(std::shared_ptr<const Pattern> pattern, ValueSources sources = {},
                        T* borrowed = nullptr);

  /// Over a matrix of the CPU back end, which goes on to take its values. Rows that are only handed
  /// to the owner of their GPU then never open that.
  SparseMatrix(const Shape& shape, std::shared_ptr<SparseMatrix> on_host);

  /// Null unless it was made over one.
  const SparseMatrix* on_host() const { return on_host_.get(); }

  const Pattern& pattern() const { return *pattern_; }
  const std::shared_ptr<const Pattern>& shared_pattern() const { return pattern_; }
  Mirrored<T>& values() override { return values_; }
  const Mirrored<T>& values() const override { return values_; }
  std::uint64_t version() const override { return values_.version(); }
  Storage storage() const override { return Storage::sparse; }
  const SparseMatrix* fusable() const override { return this; }
  const SparseMatrix& as_sparse() const override { return *this; }
  void apply_magnitudes(const Vector<T>* x, Vector<T>& y) const override;
  void apply_residual_in_double(const Vector<T>& b, const Vector<T>& x,
                                Vector<T>& r) const override;
  void copy_to(DenseBlock<T> block) const override;
  std::shared_ptr<MatrixBase<OtherPrecision<T>>> in_other_precision() const override;

  std::shared_ptr<const SparseMatrix> shared() const { return {this->shared_from_this(), this}; }

  /// The entries in this rank's own columns, on the device.
  SparseRows<T> local_block() const;

  /// The whole rows, on the device.
  SparseRows<T> rows() const { return pattern_->with_values(reading(values_)); }

  void set_to_zero();

  /// Takes the values of L A R, for an A with the same pattern and the diagonals L and R.
  void set_to_scaled(const Vector<T>& left, const SparseMatrix& a, const Vector<T>& right);

  /// Takes values in the order of the input that the matrix was assembled from. An array on the
  /// host is free on return, and one on the device is read in the order of the queue.
  void set_values(const ValueArrays<T>& values, Memory side);

  /// Frees the arrays that set_values() keeps for its next call.
  void free_intake();

  /// From now on set_values() takes them as they are stored.
  void forget_input_order();

  /// Brings the form that apply() reads up to date, which it would otherwise do itself.
  void prepare() const override;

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

  /// The same for a panel, on one rank. `dots` is as in PanelProduct.
  void apply_to_panel(const Panel<T>& x, Panel<T>& y, const Epilogue<T>& epilogue = {},
                      T* dots = nullptr) const;

  void apply_residual(const Vector<T>& b, const Vector<T>& x, Vector<T>& r) const override {
    apply_with_epilogue(x, {.scale = -1, .b = reading(b)}, r);
  }

  void apply_dot(const Vector<T>& x, Vector<T>& y, T* dot) const override;

  void apply_transpose(const Vector<T>& x, Vector<T>& y) const override { transpose().apply(x, y); }

  const SparseMatrix& transpose() const override;

  /// As transpose(), with conjugates.
  const SparseMatrix& adjoint() const;

  void describe(Section& section) const override;

 private:
  void multiply(const Vector<T>& x, Vector<T>& y, const Epilogue<T>& epilogue, T* dot) const;
  void set_values_on_host(const ValueArrays<T>& values, Memory side);
  Halo<T>& halo() const { return halo_ ? *halo_ : halo_.emplace(pattern_->halo); }

  std::shared_ptr<SparseMatrix> on_host_;
  std::shared_ptr<const Pattern> pattern_;
  ValueSources sources_;
  Landing landing_;                // for the inputs
  std::optional<Halo<T>> routed_;  // the inputs for other ranks' rows
  Mirrored<T> values_;

  mutable std::optional<Halo<T>> halo_;
  mutable ProductForm<T> form_;
  mutable std::uint64_t form_version_ = 0;
  mutable std::shared_ptr<SparseMatrix> transpose_;
  mutable std::uint64_t transpose_version_ = 0;
  mutable std::shared_ptr<SparseMatrix> adjoint_;
};

/// Throws if the matrix is wide.
template <class T>
SparseMatrix<T>& state_of(const CsrMatrix<T>& matrix) {
  return const_cast<SparseMatrix<T>&>(Internals::pointer(matrix)->as_sparse());
}

}  // namespace krait::detail
