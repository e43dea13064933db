#pragma once

#include <memory>
#include <vector>

#include "matrix/blocks.hpp"
#include "matrix/sparse_product.hpp"
#include "precond/auxiliary/mesh.hpp"

namespace krait::detail {

/// Several spaces side by side, each with its interpolation P into a system A. Their matrices
/// P' A P lie on the diagonal of one matrix, so that one multigrid cycle serves them all. All ranks
/// must call each function together.
template <class T>
class AuxiliarySpace {
 public:
  /// Keeps a reference to the system.
  AuxiliarySpace(const SparseMatrix<T>& system, Interpolations<T> parts);

  /// Takes the system's present values.
  void update();

  /// After update(), where the parts are the axes and then the gradient. If the mass term is
  /// negative, each axis has a Helmholtz equation, which multigrid can't solve. This turns it into
  /// a shifted Laplacian (Erlangga, Vuik and Oosterlee, 2004), and changes no other.
  void damp_waves();

  const SparseMatrix<T>& matrix() const { return *matrix_; }

  /// x += weight P B P' r, where solve(b, y) sets y = B b.
  template <class Solve>
  void correct(const Vector<T>& r, Real<T> weight, Vector<T>& x, const Solve& solve) {
    restriction_->apply_with_epilogue(r, {.diagonal = reading(has_energy_)}, b_);
    solve(b_, y_);
    interpolation_->apply_with_epilogue(y_, {.scale = weight, .y_weight = 1}, x);
  }

 private:
  const SparseMatrix<T>* system_;
  Interpolations<T> parts_;
  RowLayout layout_;  // of all parts
  std::shared_ptr<const SparseMatrix<T>> interpolation_;
  const SparseMatrix<T>* restriction_;
  SparseProduct<T> ap_;  // of any one part
  SparseProduct<T> projection_;
  std::shared_ptr<SparseMatrix<T>> matrix_;
  Vector<T> has_energy_;  // 0 for each row that holds nothing but rounding, and else 1
  Vector<T> b_;
  Vector<T> y_;
};

}  // namespace krait::detail
