#pragma once

// A matrix with more entries on a rank than an Index can number. It is kept as bands of consecutive
// rows, each an ordinary SparseMatrix over its own run of the long arrays. So no kernel needs
// 64-bit offsets, and smaller matrices pay nothing.

#include <cstdint>
#include <memory>
#include <vector>

#include "matrix/sparse_matrix.hpp"
#include "matrix/wide_pattern.hpp"

namespace krait::detail {

template <class T>
class WideMatrix final : public MatrixBase<T> {
 public:
  /// As CsrMatrix::from_csr(). With `borrowed`, which is `values` again, as CsrMatrix::wrap().
  WideMatrix(const Shape& shape, IndexSpan offsets, IndexSpan columns, const ValueArrays<T>& values,
             Memory side, T* borrowed);

  const WidePattern& pattern() const { return pattern_; }
  Mirrored<T>& values() override { return values_; }
  const Mirrored<T>& values() const override { return values_; }
  std::uint64_t version() const override { return values_.version(); }
  Storage storage() const override { return Storage::wide; }

  void set_values(const ValueArrays<T>& values, Memory side);
  void prepare() const override;
  void apply(const Vector<T>& x, Vector<T>& y) const override;
  void apply_magnitudes(const Vector<T>* x, Vector<T>& y) const override;
  void apply_residual_in_double(const Vector<T>& b, const Vector<T>& x,
                                Vector<T>& r) const override;
  std::shared_ptr<const SparseMatrix<T>> with_diagonal_blocks(int size) const override;
  void describe(Section& section) const override;

  // These need the entries as one CSR matrix, and throw.
  void apply_transpose(const Vector<T>& /*x*/, Vector<T>& /*y*/) const override { refuse(); }
  const MatrixBase<T>& transpose() const override { refuse(); }
  const SparseMatrix<T>& as_sparse() const override { refuse(); }
  void copy_to(DenseBlock<T> /*block*/) const override { refuse(); }
  std::shared_ptr<MatrixBase<OtherPrecision<T>>> in_other_precision() const override { refuse(); }

 private:
  [[noreturn]] void refuse() const;

  /// Calls work(band, its rows of y).
  template <class Work>
  void for_each_band(Vector<T>& y, const Work& work) const;

  WidePattern pattern_;
  Mirrored<T> values_;
  std::vector<std::shared_ptr<SparseMatrix<T>>> bands_;
  mutable std::uint64_t bands_version_ = 0;
};

}  // namespace krait::detail
