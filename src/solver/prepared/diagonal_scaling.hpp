#pragma once

#include <cstdint>
#include <memory>

#include "matrix/sparse_matrix.hpp"
#include "solver/operators.hpp"
#include "vector/vector.hpp"

namespace krait::detail {

/// Whether rows that only fix a value have the opposite sign to all others, as MODFLOW's constant
/// heads do. The matrix is then definite only with those rows negated. All ranks must call it.
template <class T>
bool has_contrary_rows(const MatrixBase<T>& matrix);

/// The method solves S D A D y = S D b, and x is D y. Under -ksp_diagonal_scale, D A D has a
/// diagonal of size 1, and otherwise D is the identity. S negates any contrary rows. The matrices
/// are copies. All ranks must call update().
template <class T>
class DiagonalScaling {
 public:
  DiagonalScaling(const RowLayout& layout, bool to_unit_diagonal, bool negates_rows)
      : factors_(work_vector<T>(layout)),
        row_factors_(work_vector<T>(layout)),
        to_unit_diagonal_(to_unit_diagonal),
        negates_rows_(negates_rows) {}

  /// Returns whether anything is new.
  bool update(const Operators<T>& operators, const std::shared_ptr<const NullSpace<T>>& null_space);

  void let_go_of_matrices() { system_ = to_precondition_ = Copy(); }

  /// D's diagonal.
  const Vector<T>& factors() const { return factors_; }

  /// The diagonal of S D.
  const Vector<T>& row_factors() const { return row_factors_; }

  bool negates_rows() const { return negates_rows_; }
  bool changes_norms() const { return to_unit_diagonal_; }

  void describe(Section& section) const {
    section.say_if(to_unit_diagonal_, "is_diagonally_scaled", "diagonally scaled system\n")
        .say_if(negates_rows_, "negates_fixed_rows", "rows that fix a value are negated\n");
  }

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

  void make_copy(const std::shared_ptr<const MatrixBase<T>>& matrix, Copy& copy);

  Vector<T> factors_;
  Vector<T> row_factors_;
  bool to_unit_diagonal_;
  bool negates_rows_;
  Copy system_;  // only if there are two
  Copy to_precondition_;
  bool has_two_matrices_ = false;
  std::shared_ptr<const NullSpace<T>> given_null_space_;
  std::shared_ptr<const NullSpace<T>> null_space_;
};

}  // namespace krait::detail
