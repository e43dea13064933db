#pragma once

#include <cstdint>

#include "matrix/matrix_base.hpp"
#include "vector/basis.hpp"

namespace krait::detail {

/// Where to start: the combination of recent solutions that leaves the least residual (Fischer,
/// 1998). The solutions are kept as an orthonormal basis X, whose first j vectors span the latest j
/// solutions. Nothing here waits for the device. All ranks must call each function together.
template <class T>
class RecentSolutions {
 public:
  /// Takes the memory for `capacity` solutions.
  RecentSolutions(const Shape& shape, int capacity);

  int count() const { return count_; }

  /// Only copies x. The oldest solutions make room, so that at most `most` are left.
  void add(const Vector<T>& x, int most);
  void forget() { count_ = 0; }
  void forget_matrix() { version_ = 0; }

  /// Adds the best combination to x, or to zero. There must be a solution to combine.
  void improve_guess(const MatrixBase<T>& matrix, const Vector<T>& b, Vector<T>& x, bool from_zero);

  /// The norm of the residual that the last guess would have left with only the latest `solutions`.
  /// Ask only once the host has waited for the device.
  double residual_with(int solutions) const { return residuals_.data()[solutions]; }

 private:
  void update_bases(const MatrixBase<T>& matrix);

  Shape shape_;  // first, since it keeps the device alive
  int count_ = 0;
  int settled_ = 0;            // how many vectors of X are orthonormal, and have their images
  std::uint64_t version_ = 0;  // of the matrix that the images are for
  Basis<T> solutions_;         // X
  Basis<T> images_;            // A X
  Vector<T> residual_;
  Buffer<T> parts_;  // of a new solution, from two passes of Gram-Schmidt; later the weights
  Buffer<SumOfSquares<Real<T>>> remainder_;
  Buffer<Double<T>> gram_;  // of the images and the residual
  PinnedBuffer<double> residuals_;
};

}  // namespace krait::detail
