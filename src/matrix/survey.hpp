#pragma once

// What can be seen of a matrix in a few passes over it. All ranks must call each function together.

#include <algorithm>
#include <optional>
#include <vector>

#include "matrix/constraints.hpp"
#include "matrix/field_couplings.hpp"
#include "matrix/sparse_matrix.hpp"

namespace krait::detail {

/// How many rows have each kind of diagonal entry, by its real part.
struct DiagonalCounts {
  GlobalIndex positive = 0;
  GlobalIndex negative = 0;
  GlobalIndex zero = 0;            // in a row that has other entries
  GlobalIndex coupled_zero = 0;    // zero, in a row with an entry in the column of another zero
  GlobalIndex outweighed = 0;      // well below the sum of the others
  GlobalIndex fixed_positive = 0;  // positive, and alone in its row
  GlobalIndex fixed_negative = 0;

  /// The largest ratio, in any row, of the sum of the other entries' sizes to the diagonal's size.
  /// It is 1 if the diagonal does not dominate every row.
  double jacobi_bound = 0;

  KRAIT_HOST_DEVICE DiagonalCounts operator+(const DiagonalCounts& other) const {
    return {positive + other.positive,
            negative + other.negative,
            zero + other.zero,
            coupled_zero + other.coupled_zero,
            outweighed + other.outweighed,
            fixed_positive + other.fixed_positive,
            fixed_negative + other.fixed_negative,
            std::max(jacobi_bound, other.jacobi_bound)};
  }

  /// The sign of the diagonal, or 0 if it has both. Rows that only fix a value may have the other.
  int sign() const {
    if (negative == 0 || (negative == fixed_negative && positive > fixed_positive)) return 1;
    return positive == 0 || (positive == fixed_positive && negative > fixed_negative) ? -1 : 0;
  }
};

template <class T>
DiagonalCounts count_diagonal(const SparseMatrix<T>& matrix);

/// The rest is known only of a square, sparse matrix. Symmetry is judged from a sample.
struct Survey {
  GlobalIndex rows = 0;
  GlobalIndex columns = 0;
  Storage storage = Storage::none;

  GlobalIndex entries = 0;
  double longest_row = 0;
  bool is_hermitian = false;
  bool is_complex_symmetric = false;
  bool bears_single_precision = false;  // looked at only for a Hermitian matrix on a CPU
  DiagonalCounts diagonal = {};
  std::vector<double> skewness = {};       // of each field
  std::vector<FieldCoupling> fields = {};  // if there are several, and the matrix is not Hermitian
  int modes = 0;                           // of the near-null space
  std::optional<Constraints> constraints = {};  // from survey_constraints()

  /// The greatest diagonal entry over the least, in the coupled rows of the first field. Looked at
  /// only in double precision, and otherwise 0.
  double contrast = 0;

  // Looked at only if the matrix is symmetric.
  bool is_constant_rough = false;  // whether a constant is far from the near-null space
  double inertia = 0;  // about a negative mass term over the stiffness of the smoothest mode
};

inline bool is_symmetric(const Survey& matrix) {
  return matrix.is_hermitian || matrix.is_complex_symmetric;
}

/// `block_size` is the number of fields.
template <class T>
Survey survey(const MatrixBase<T>& matrix, int block_size);

/// Adds to the survey that has been `found` whether the matrix is a saddle point, and of what kind.
template <class T>
void survey_constraints(const MatrixBase<T>& matrix, Survey& found);

}  // namespace krait::detail
