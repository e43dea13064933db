#pragma once

#include <memory>

#include "matrix/sparse_product.hpp"

namespace krait::detail {

/// The matrix L D R, for a diagonal D. All ranks must call each function together.
template <class T>
class ScaledProduct {
 public:
  /// Both must outlive it.
  ScaledProduct(const SparseMatrix<T>& left, const SparseMatrix<T>& right)
      : left_(&left),
        right_(&right),
        product_(left.pattern(), right.pattern()),
        matrix_(std::make_shared<SparseMatrix<T>>(product_.pattern())) {}

  /// Computes its values from theirs. With no `diagonal`, D is the identity.
  void update(const Vector<T>* diagonal = nullptr);

  SparseMatrix<T>& matrix() const { return *matrix_; }

 private:
  const SparseMatrix<T>* left_;
  const SparseMatrix<T>* right_;
  SparseProduct<T> product_;
  std::shared_ptr<SparseMatrix<T>> matrix_;
};

/// The diagonal of A A', into an array on the device.
template <class T>
void sum_squares_of_rows(const SparseMatrix<T>& matrix, T* sums);

/// 1 over each entry of a square matrix's diagonal, or over each row's sum if it `lumps`. A divisor
/// that is zero counts as 1.
template <class T>
Vector<T> inverse_diagonal(const SparseMatrix<T>& matrix, bool lumps);

}  // namespace krait::detail
