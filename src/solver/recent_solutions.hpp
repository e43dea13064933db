#pragma once

#include <memory>
#include <string>
#include <vector>

#include "matrix/matrix_base.hpp"
#include "vector/basis.hpp"

namespace krait::detail {

/// Finds the combination of recent solutions X that leaves the least residual (Fischer, 1998), from
/// the factorisation A X = Q R. All ranks must call each function together.
template <class T>
class RecentSolutions {
 public:
  RecentSolutions(Shape shape, int most) : shape_(std::move(shape)), most_(most) {}

  /// When it is full, the older half makes room.
  void add(const Vector<T>& x);

  /// Call it when the matrix has new values. The solutions stay of use.
  void forget_matrix() { triangle_.clear(); }

  /// Adds that combination to x, or to zero. Returns false if it has none, and then leaves x alone.
  bool improve_guess(const MatrixBase<T>& matrix, const Vector<T>& b, Vector<T>& x, bool from_zero);

  /// A line for -ksp_view.
  std::string view() const;

 private:
  void factor_next(const MatrixBase<T>& matrix);

  Shape shape_;
  int most_;
  std::vector<Vector<T>> solutions_;      // X, the oldest first
  std::unique_ptr<Basis<T>> images_;      // Q
  std::vector<std::vector<T>> triangle_;  // the columns of R so far
};

}  // namespace krait::detail
