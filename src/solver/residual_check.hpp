#pragma once

#include "matrix/matrix_base.hpp"
#include "solver/residual_goal.hpp"
#include "vector/vector.hpp"

namespace krait::detail {

/// Measures true residuals, and what rounding may leave in them. All ranks must call each function
/// together.
template <class T>
class ResidualCheck {
 public:
  explicit ResidualCheck(const RowLayout& layout)
      : row_sizes_(work_vector<T>(layout)), magnitudes_(work_vector<T>(layout)) {}

  /// Takes the sizes of a matrix's rows, if it stores them. Until then, scaled norms are 0.
  void weigh_rows(const MatrixBase<T>& matrix);
  void forget_rows() { has_rows_ = false; }
  bool has_rows() const { return has_rows_; }

  ResidualNorms norms_of(const Vector<T>& vector) const;

  /// The norms of |A| |x| + |b|, to which the rounding errors of a residual are proportional.
  ResidualNorms terms_of(const MatrixBase<T>& matrix, const Vector<T>& b, const Vector<T>& x);

  /// After terms_of(), clears the entries that are nothing but rounding. In a large row that
  /// may well outweigh all that is left to do in the others.
  void drop_rounding(Vector<T>& residual) const;

 private:
  Vector<T> row_sizes_;
  bool has_rows_ = false;
  Vector<T> magnitudes_;  // |A| |x| + |b|
};

}  // namespace krait::detail
