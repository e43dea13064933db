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

  /// Adds the best combination to x, or to zero. There must be a solution to combine.
  void improve_guess(const MatrixBase<T>& matrix, const Vector<T>& b, Vector<T>& x, bool from_zero);

  // What the last guess found. Ask only once the host has waited for the device.

  /// The norm of the residual that the latest `solutions` would have left by themselves.
  double residual_with(int solutions) const { return findings_.data()[first_residual + solutions]; }

  /// |x| and |A x| / |x|, of the latest solution.
  double length() const { return findings_.data()[length_place]; }
  double stretch() const { return findings_.data()[stretch_place]; }

 private:
  static constexpr int length_place = 0;
  static constexpr int stretch_place = 1;
  static constexpr int first_residual = 2;

  void update_bases(const MatrixBase<T>& matrix);

  Shape shape_;  // first, since it keeps the device alive
  int count_ = 0;
  int settled_ = 0;  // how many vectors of X are orthonormal, and have their images
  const MatrixBase<T>* matrix_ = nullptr;  // that the images are for
  std::uint64_t version_ = 0;
  Basis<T> solutions_;  // X
  Basis<T> images_;     // A X
  Vector<T> residual_;
  Buffer<T> parts_;  // of a new solution, from two passes of Gram-Schmidt; later the weights
  Buffer<SumOfSquares<Real<T>>> remainder_;
  Buffer<Double<T>> gram_;  // of the images and the residual
  PinnedBuffer<double> findings_;
};

}  // namespace krait::detail
