#pragma once

#include "matrix/extracted_matrix.hpp"
#include "matrix/remote_rows.hpp"

namespace krait::detail {

/// This rank's rows of a square matrix and the rows around them, as a matrix of this rank's alone.
/// Rows and columns keep their global order. All ranks must call each function together.
template <class T>
class Subdomain {
 public:
  /// Takes the pattern, with the rows that are at most `overlap` entries away.
  Subdomain(const SparseMatrix<T>& whole, int overlap)
      : Subdomain(whole.pattern(), fetch_overlap(whole.pattern(), overlap)) {}

  const SparseMatrix<T>& matrix() const { return picked_.matrix(); }

  /// Takes the values.
  void load(const SparseMatrix<T>& whole);

  /// Copies the subdomain's entries of a vector of the whole.
  void gather(const Vector<T>& whole, Vector<T>& part);

  /// Copies back the entries of this rank's own rows.
  void keep_own(const Vector<T>& part, Vector<T>& whole) const;

 private:
  Subdomain(const Pattern& whole, const RemoteRows& around);

  ExtractedMatrix<T> picked_;
  Index rows_before_;  // this rank's own
  Halo<T> values_;
  Halo<T> rows_;
};

}  // namespace krait::detail
