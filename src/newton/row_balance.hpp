#pragma once

#include <algorithm>

#include "solver/verdict/residual_check.hpp"

namespace krait::detail {

/// Keeps the large equations of F, such as penalty rows, from hiding the others from Newton's
/// method. The balanced norm of F has each entry divided by the size of its row of the Jacobian.
/// All ranks must call each function together.
template <class T>
class RowBalance {
 public:
  explicit RowBalance(const RowLayout& layout) : check_(layout), first_f_(work_vector<T>(layout)) {}

  /// Takes the Jacobian at the start of a step, and F there.
  void weigh(const MatrixBase<T>& jacobian, const Vector<T>& f, bool is_first_step) {
    check_.weigh_rows(jacobian);
    // Rows within a factor of 100 can't hide what ResidualGoal would call far.
    is_uneven_ = check_.spread_of_rows() > 100 || (is_uneven_ && !is_first_step);
    if (is_first_step) {
      first_f_ = f;
      first_ = check_.norms_of(f);
    } else if (is_uneven_) {
      // A row that was nearly singular at the start must not inflate the reference.
      first_.scaled = std::min(first_.scaled, norm_of(first_f_));
    }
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
    // Where the plain norm says nothing of some rows, the balanced one is their only test.
    const double part = left.scaled / first_.scaled;
    const bool misses =
        goal.misses_scaled(left) || part > std::max(relative, 1000 * left.plain / first_.plain);
    return misses && left.scaled > 100 * epsilon<T> * check_.terms_of(jacobian, f, x).scaled;
  }

 private:
  ResidualCheck<T> check_;
  Vector<T> first_f_;
  ResidualNorms first_;
  bool is_uneven_ = false;
};

}  // namespace krait::detail
