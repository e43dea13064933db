#pragma once

#include <cmath>
#include <optional>

#include "matrix/matrix_base.hpp"
#include "solver/request.hpp"
#include "vector/vector.hpp"

namespace krait::detail {

/// Where a solve starts again after a failure: from the x with the least residual so far. Until
/// then it costs one copy of a guess. All ranks must call each function together.
template <class T>
class BestIterate {
 public:
  explicit BestIterate(const RowLayout& layout) : best_(work_vector<T>(layout)) {}

  void start(const Request<T>& request) {
    is_zero_ = request.from_zero;
    if (!is_zero_) best_ = request.x;
    least_.reset();
  }

  /// Keeps x if the residual that it has `left` is the least so far, and otherwise puts the best
  /// iterate into x. A tolerance that is relative to the first residual needs the same start again,
  /// and so may ask to `keep_start`. Returns whether the failure may have come from a useless
  /// guess.
  bool take_failure(const MatrixBase<T>& matrix, Request<T>& request, double left,
                    bool keep_start) {
    const bool was_misled = !least_ && measure_start(matrix, request.b);
    if (left < residual_norm() && !keep_start) {
      best_ = request.x;
      least_ = left;
      is_zero_ = false;
    } else if (is_zero_) {
      request.x.fill(T{});
    } else {
      request.x = best_;
    }
    request.from_zero = is_zero_;
    return was_misled;
  }

  /// After take_failure().
  double residual_norm() const { return least_.value_or(0); }

 private:
  /// Returns whether it has dropped the guess.
  bool measure_start(const MatrixBase<T>& matrix, const Vector<T>& b) {
    const double of_zero = *(least_ = b.norm());
    if (is_zero_) return false;
    Vector<T> residual = work_vector<T>(b.layout());
    matrix.apply_residual(b, best_, residual);
    constexpr double useless = 1000;  // times the residual of x = 0
    const double of_guess = residual.norm();
    is_zero_ = !(of_guess <= useless * of_zero);
    if (!is_zero_) least_ = of_guess;
    return is_zero_;
  }

  Vector<T> best_;
  bool is_zero_ = true;          // whether the best iterate is zero, and not `best_`
  std::optional<double> least_;  // its residual; empty until a failure
};

}  // namespace krait::detail
