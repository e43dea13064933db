#pragma once

#include <memory>

#include "matrix/cell_matrix.hpp"

namespace krait::detail {

/// A matrix with each cell's rows multiplied by the inverse of the cell's diagonal block. Its ILU
/// is the matrix's block ILU, and its diagonal has no zeros.
template <class T>
class Decoupling {
 public:
  /// `coupled` must outlive it.
  explicit Decoupling(const CellMatrix<T>& coupled);

  /// Takes the present values, and neither allocates nor waits for the device.
  void update();

  const SparseMatrix<T>& matrix() const { return *matrix_; }
  const CellInversion& inversion() const { return inversion_; }

  /// Does the same to a right-hand side.
  void apply(const Vector<T>& b, Vector<T>& decoupled) const;

 private:
  const CellMatrix<T>* coupled_;
  std::shared_ptr<SparseMatrix<T>> matrix_;
  CellInversion inversion_;
  Buffer<T> inverses_;
};

}  // namespace krait::detail
