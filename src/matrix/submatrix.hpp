#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "matrix/sparse_matrix.hpp"
#include "matrix/stacked_rows.hpp"
#include "vector/index_set.hpp"

namespace krait::detail {

/// A pattern, and where in another matrix's values each of its entries lies.
struct Extraction {
  static constexpr Index zero = -1;

  std::shared_ptr<const Pattern> pattern;
  Buffer<Index> sources;  // among this rank's values, followed by those that `remote_values` brings
  std::shared_ptr<const HaloPlan> remote_values = {};  // null if no rank has any to fetch
};

/// Which rows and columns of a pattern make up another. The arrays are on the device.
struct Selection {
  Shape shape;
  const Index* old_rows;     // of each new row
  const Index* new_columns;  // of each old column; -1 to drop it
  std::vector<GlobalIndex> ghosts = {};
};

/// All ranks of the new shape must call it.
Extraction extract(const RowPattern& from, Selection selection);

/// The same for rows that may be other ranks'.
Extraction extract(const StackedPattern& from, Selection selection);

/// The same for two index sets. All ranks must call it.
Extraction extract(const Pattern& from, IndexSetState& rows, IndexSetState& columns);

/// A part of a matrix, or all of it in another order, which can take its values again and again.
template <class T>
class Submatrix {
 public:
  explicit Submatrix(Extraction extraction);

  const SparseMatrix<T>& matrix() const { return *matrix_; }
  const std::shared_ptr<SparseMatrix<T>>& shared() const { return matrix_; }

  /// Takes the values. If some are remote, all ranks must call it.
  void load(const SparseMatrix<T>& whole);

 private:
  std::shared_ptr<SparseMatrix<T>> matrix_;
  Buffer<Index> sources_;
  std::optional<Halo<T>> remote_values_;
};

}  // namespace krait::detail
