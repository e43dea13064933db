#pragma once

#include "backend/mailbox.hpp"
#include "matrix/sparse_matrix.hpp"

namespace krait::detail {

/// Sees from a sample of the diagonal that a matrix's values have jumped, which is far cheaper than
/// to learn it from a failing solve. All ranks must call each function together.
template <class T>
class JumpWatch {
 public:
  explicit JumpWatch(const RowLayout& layout);

  /// Queues a comparison of the matrix with the one that was last accepted.
  void look_at(const SparseMatrix<T>& matrix);

  /// Whether that look has found a jump. False if there has been no look since the last call.
  bool take_jump();

  /// The matrix of the last look is the one to compare with from now on.
  void accept();

 private:
  RowLayout layout_;  // first, since it keeps the device alive
  Index stride_;
  Buffer<Real<T>> accepted_;
  Buffer<Real<T>> latest_;
  bool has_accepted_ = false;
  bool has_latest_ = false;
  bool is_awaited_ = false;
  Mailbox<double, 1> jumped_rows_;
};

}  // namespace krait::detail
