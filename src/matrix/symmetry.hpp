#pragma once

// Entries beside their mirror images. Only a rank's own columns are compared.

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "matrix/sparse_matrix.hpp"

namespace krait::detail {

/// What a difference between two entries is measured against. Beside the geometric mean of their
/// rows' sizes, a row with a penalty may differ from its column.
enum class Beside : std::uint8_t { both_rows, smaller_row };

/// The row and column of an entry that is not its mirror image, or with `conjugates` the conjugate
/// of that, to within `slack` times the size of their rows. It looks at every `step`th entry.
template <class T>
std::optional<std::pair<Index, Index>> find_unsymmetric_entry(const SparseMatrix<T>& matrix,
                                                              bool conjugates, double slack,
                                                              Index step = 1,
                                                              Beside beside = Beside::both_rows);

/// How far the couplings among the unknowns of one field are from Hermitian: 0 if they are, and 1
/// if each goes one way only. Rows with a zero on the diagonal are left out. All ranks must call
/// it.
template <class T>
double skewness(const SparseMatrix<T>& matrix, int field, int block_size, Index step);

/// The kind of symmetry that cholesky can use, for a matrix on one rank. Throws if there is none.
/// A real matrix is never called hermitian.
template <class T>
Symmetry require_symmetry(const SparseMatrix<T>& matrix, const std::string& prefix);

[[noreturn]] void reject_unsymmetric(bool is_complex, Index row, Index column,
                                     const std::string& prefix);

}  // namespace krait::detail
