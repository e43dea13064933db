#pragma once

#include <cstdint>
#include <memory>

#include "matrix/sparse_matrix.hpp"
#include "solver/operators.hpp"
#include "vector/vector.hpp"

namespace krait::detail {

/// -ksp_diagonal_scale: the method solves D A D y = D b, where D A D has a diagonal of size 1, and
/// x is D y. The matrices are copies. All ranks must call update().
template <class T>
class DiagonalScaling {
 public:
  explicit DiagonalScaling(const RowLayout& layout) : factors_(work_vector<T>(layout)) {}

  /// Returns whether anything is new.
  bool update(const Operators<T>& operators, const std::shared_ptr<const NullSpace<T>>& null_space);

  /// D's diagonal.
  const Vector<T>& factors() const { return factors_; }

  const MatrixBase<T>& system() const {
    return *(has_two_matrices_ ? system_ : to_precondition_).scaled;
  }

  /// The same object for as long as its pattern stays.
  const MatrixBase<T>& to_precondition() const { return *to_precondition_.scaled; }

  const std::shared_ptr<const NullSpace<T>>& null_space() const { return null_space_; }

 private:
  struct Copy {
    std::shared_ptr<const MatrixBase<T>> source;
    std::uint64_t version = 0;
    std::shared_ptr<SparseMatrix<T>> scaled;

    bool is_of(const std::shared_ptr<const MatrixBase<T>>& matrix) const {
      return source == matrix && version == matrix->version();
    }
  };

  void make_copy(const std::shared_ptr<const MatrixBase<T>>& matrix, Copy& copy) const;

  Vector<T> factors_;
  Copy system_;  // only if there are two
  Copy to_precondition_;
  bool has_two_matrices_ = false;
  std::shared_ptr<const NullSpace<T>> given_null_space_;
  std::shared_ptr<const NullSpace<T>> null_space_;
};

}  // namespace krait::detail
