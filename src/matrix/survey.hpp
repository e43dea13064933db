#pragma once

// What can be seen of a matrix in a few passes over it. All ranks must call each function together.

#include <vector>

#include "matrix/sparse_matrix.hpp"

namespace krait::detail {

/// How many rows have each kind of diagonal entry, by its real part.
struct DiagonalCounts {
  GlobalIndex positive = 0;
  GlobalIndex negative = 0;
  GlobalIndex zero = 0;            // in a row that has other entries
  GlobalIndex dominant = 0;        // well above the sum of the others
  GlobalIndex coupled_zero = 0;    // zero, in a row with an entry in the column of another zero
  GlobalIndex outweighed = 0;      // well below the sum of the others
  GlobalIndex fixed_positive = 0;  // positive, and alone in its row
  GlobalIndex fixed_negative = 0;

  KRAIT_HOST_DEVICE DiagonalCounts operator+(const DiagonalCounts& other) const {
    return {positive + other.positive,
            negative + other.negative,
            zero + other.zero,
            dominant + other.dominant,
            coupled_zero + other.coupled_zero,
            outweighed + other.outweighed,
            fixed_positive + other.fixed_positive,
            fixed_negative + other.fixed_negative};
  }

  /// The sign of the diagonal, or 0 if it has both. Rows that only fix a value may have the other.
  int sign() const {
    if (negative == 0 || (negative == fixed_negative && positive > fixed_positive)) return 1;
    return positive == 0 || (positive == fixed_positive && negative > fixed_negative) ? -1 : 0;
  }
};

template <class T>
DiagonalCounts count_diagonal(const SparseMatrix<T>& matrix);

/// This rank's rows that have a zero on the diagonal, or those that have not.
template <class T>
Buffer<Index> rows_by_diagonal(const SparseMatrix<T>& matrix, bool with_zero);

/// The rest is known only of a square, sparse matrix. Symmetry is judged from a sample.
struct Survey {
  GlobalIndex rows = 0;
  GlobalIndex columns = 0;
  Storage storage = Storage::none;

  GlobalIndex entries = 0;
  bool is_hermitian = false;
  bool is_complex_symmetric = false;
  DiagonalCounts diagonal = {};
  std::vector<double> skewness = {};  // of each field
};

/// `block_size` is the number of fields.
template <class T>
Survey survey(const MatrixBase<T>& matrix, int block_size);

}  // namespace krait::detail
