#pragma once

#include <optional>

#include "matrix/matrix_base.hpp"
#include "solver/verdict/residual_goal.hpp"
#include "vector/vector.hpp"

namespace krait::detail {

/// terms = |A| |x|, or an estimate of that if the entries are not stored. All ranks must call it.
template <class T>
void find_terms(const MatrixBase<T>& matrix, const Vector<T>& x, Vector<T>& terms);

/// Measures true residuals, and what rounding may leave in them. All ranks must call each function
/// together.
template <class T>
class ResidualCheck {
 public:
  explicit ResidualCheck(const RowLayout& layout)
      : row_sizes_(work_vector<T>(layout)), magnitudes_(work_vector<T>(layout)) {}

  /// Takes the 1-norm of each row, or an estimate if the entries are not stored. Until then, scaled
  /// norms are 0.
  void weigh_rows(const MatrixBase<T>& matrix);
  void forget_rows() { has_rows_ = false; }
  bool has_rows() const { return has_rows_; }
  const Vector<T>& row_sizes() const { return row_sizes_; }

  /// An upper bound on the 2-norm of |A| |x|, which needs no pass over the matrix.
  double bound_on_terms(const Vector<T>& x);

  /// The size of the largest row over that of the smallest that is not empty.
  double spread_of_rows() const;

  /// residual = b - A x, and its norms.
  ResidualNorms measure(const MatrixBase<T>& matrix, const Vector<T>& b, const Vector<T>& x,
                        Vector<T>& residual) const;

  /// The unit roundoff of the sums in measure().
  static double epsilon_of_sums(const MatrixBase<T>& matrix) {
    return matrix.storage() == Storage::none ? epsilon<T> : epsilon<double>;
  }

  ResidualNorms norms_of(const Vector<T>& vector) const;

  /// The norms of |A| |x| + |b|, to which the rounding errors of a residual are proportional.
  ResidualNorms terms_of(const MatrixBase<T>& matrix, const Vector<T>& b, const Vector<T>& x);

  /// |A| |x| + |b|, after terms_of().
  const Vector<T>& terms() const { return magnitudes_; }

  /// After terms_of(), clears the entries that are nothing but rounding. In a large row, rounding
  /// may well outweigh all that is left to do in the others.
  void drop_rounding(Vector<T>& residual) const;

 private:
  Vector<T> row_sizes_;
  bool has_rows_ = false;
  std::optional<double> norm_of_rows_;
  Vector<T> magnitudes_;
};

/// How many times too large A' r is for x to be a least-squares solution.
struct NormalExcess {
  double strict;
  double beyond_rounding;  // if what the rounding errors of r put into A' r is excused
};

/// Compares A' r with `tolerance` times |A'| |r|, which is its size if no terms cancel. `check`
/// holds the terms of r, whose errors are `rounding` times those terms. All ranks must call it.
template <class T>
NormalExcess normal_excess(const MatrixBase<T>& matrix, const ResidualCheck<T>& check,
                           Vector<T>& residual, double tolerance, double rounding);

}  // namespace krait::detail
