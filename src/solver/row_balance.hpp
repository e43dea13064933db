#pragma once

#include "solver/residual_check.hpp"

namespace krait::detail {

/// Keeps the large equations of F, such as penalty rows, from hiding the others from Newton's
/// method. The balanced norm of F has each entry divided by the size of its row of the Jacobian.
/// All ranks must call each function together.
template <class T>
class RowBalance {
 public:
  explicit RowBalance(const RowLayout& layout) : check_(layout) {}

  /// Takes the Jacobian at the start of a step, and F there.
  void weigh(const MatrixBase<T>& jacobian, const Vector<T>& f, bool is_first_step) {
    check_.weigh_rows(jacobian);
    // Rows within a factor of 100 can't hide what ResidualGoal would call far.
    is_uneven_ = check_.spread_of_rows() > 100 || (is_uneven_ && !is_first_step);
    if (is_first_step) first_ = check_.norms_of(f);
  }

  /// Whether any Jacobian of this solve has had rows of very different sizes.
  bool is_uneven() const { return is_uneven_; }

  double norm_of(const Vector<T>& f) const { return check_.norms_of(f).scaled; }
  double first_norm() const { return first_.scaled; }

  /// Whether the balanced norm is far from a relative tolerance, and more than rounding x causes.
  bool hides_rows(const MatrixBase<T>& jacobian, const Vector<T>& f, const Vector<T>& x,
                  double relative) {
    if (!is_uneven_) return false;
    const ResidualNorms left = check_.norms_of(f);
    const ResidualGoal goal(first_, {.relative = relative, .absolute = 0}, false, epsilon<T>);
    return goal.misses_scaled(left) &&
           left.scaled > 100 * epsilon<T> * check_.terms_of(jacobian, f, x).scaled;
  }

 private:
  ResidualCheck<T> check_;
  ResidualNorms first_;
  bool is_uneven_ = false;
};

}  // namespace krait::detail
