#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "matrix/matrix_base.hpp"
#include "vector/basis.hpp"

namespace krait::detail {

/// Where to start: the combination of recent solutions X that leaves the least residual (Fischer,
/// 1998), from the factorisation A X = Q R. All ranks must call each function together.
template <class T>
class RecentSolutions {
 public:
  RecentSolutions(Shape shape, int most) : shape_(std::move(shape)), most_(most) {}

  /// When there are too many solutions, the older half makes room.
  void add(const Vector<T>& x);

  /// Adds the best combination to x, or to zero. With none it returns false, and leaves x alone.
  bool improve_guess(const MatrixBase<T>& matrix, const Vector<T>& b, Vector<T>& x, bool from_zero);

  void describe(Section& section) const {
    section.say(
        "guess type: {guess/type}, with {guess/solutions} of at most {guess/size} solutions\n",
        "fischer", solutions_.size(), most_);
  }

 private:
  void factor_next(const MatrixBase<T>& matrix);

  Shape shape_;
  int most_;
  std::uint64_t version_ = 0;             // of the matrix that Q and R are for
  std::vector<Vector<T>> solutions_;      // X, the oldest first
  std::unique_ptr<Basis<T>> images_;      // Q
  std::vector<std::vector<T>> triangle_;  // the columns of R so far
};

}  // namespace krait::detail
