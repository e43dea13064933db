#pragma once

#include <optional>

#include "matrix/matrix_base.hpp"
#include "solver/request.hpp"

namespace krait::detail {

/// Where each solver of -pc_type auto starts: from the x with the least residual so far.
/// All ranks must call each function together.
template <class T>
class BestIterate {
 public:
  BestIterate(const MatrixBase<T>& matrix, const Request<T>& request) : least_(request.b.norm()) {
    if (request.from_zero) return;
    Vector<T> residual = work_vector<T>(request.b.layout());
    matrix.apply_residual(request.b, request.x, residual);
    constexpr double useless = 1000;  // times the residual of x = 0
    if (const double left = residual.norm(); left <= useless * least_) {
      best_ = request.x;
      least_ = left;
    }
  }

  bool is_zero() const { return !best_; }
  double residual_norm() const { return least_; }

  /// Keeps x if its residual is the least so far, and otherwise puts the best iterate into x.
  void keep_or_restore(Vector<T>& x, double residual_norm) {
    if (residual_norm < least_) {
      best_ = x;
      least_ = residual_norm;
    } else if (best_) {
      x = *best_;
    } else {
      x.fill(T{});
    }
  }

 private:
  std::optional<Vector<T>> best_;  // empty for zero
  double least_;
};

}  // namespace krait::detail
