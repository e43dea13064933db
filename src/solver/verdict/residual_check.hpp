#pragma once

#include <cstdint>

#include "backend/mailbox.hpp"
#include "krylov/convergence_test.hpp"
#include "matrix/matrix_base.hpp"
#include "solver/verdict/residual_goal.hpp"
#include "vector/vector.hpp"

namespace krait::detail {

/// terms = |A| |x|, or an estimate of that if the entries are not stored. All ranks must call it.
template <class T>
void find_terms(const MatrixBase<T>& matrix, const Vector<T>& x, Vector<T>& terms);

/// What one pass over a residual and its x finds.
struct Measured {
  ResidualNorms norms;
  double bound_on_terms = 0;  // on the norm of |A| |x|, if the rows have been weighed
  double two_norm = 0;        // whatever kind the other norms are of
};

/// What a pass measures: b or the residual of a guess at the opening of a solve, or another vector.
enum class Subject : std::uint8_t { other, b, guess };

/// The residual of a guess is little but rounding below this fraction of |A| |x| + |b|.
template <class T>
inline constexpr double margin_of_guess = 1000 * epsilon<T>;

/// Measures true residuals, and what rounding may leave in them. All ranks must call each function
/// together.
template <class T>
class ResidualCheck {
 public:
  explicit ResidualCheck(const RowLayout& layout)
      : row_sizes_(work_vector<T>(layout)),
        magnitudes_(work_vector<T>(layout)),
        mailbox_(device_of(layout)) {}

  /// The kind of all norms that it takes.
  NormKind kind = NormKind::two;

  /// Takes the 1-norm of each row, or an estimate if the entries are not stored. Until then, scaled
  /// norms are 0.
  void weigh_rows(const MatrixBase<T>& matrix);
  void forget_rows() { has_rows_ = false; }
  bool has_rows() const { return has_rows_; }
  const Vector<T>& row_sizes() const { return row_sizes_; }

  /// The size of the largest row over that of the smallest that is not empty.
  double spread_of_rows() const;

  /// residual = b - A x, and its norms.
  Measured measure(const MatrixBase<T>& matrix, const Vector<T>& b, const Vector<T>& x,
                   Vector<T>& residual) const;

  /// Queues norms_of(b). The gate refuses an extreme b, and b = 0 beside a guess.
  void queue_b(const Vector<T>& b, bool has_guess, const Gate& gate) const;

  /// Queues measure(). The gate refuses a residual that is huge, or may be little but rounding.
  void queue_guess(const MatrixBase<T>& matrix, const Vector<T>& b, const Vector<T>& x,
                   Vector<T>& residual, const Gate& gate) const;

  /// The result of a queued pass.
  Measured take(Subject subject) const { return mailbox_.take(static_cast<int>(subject)); }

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
  void queue(Subject subject, const Vector<T>& vector, const Vector<T>* x, const Gate& gate = {},
             bool refuses_zero = false) const;

  Vector<T> row_sizes_;  // first, since it keeps the device alive
  bool has_rows_ = false;
  Vector<T> magnitudes_;
  mutable Mailbox<Measured, 3> mailbox_;  // a slot for each Subject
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
