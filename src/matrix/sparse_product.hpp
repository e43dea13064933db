#pragma once

#include <memory>

#include "core/partition.hpp"
#include "matrix/sparse_matrix.hpp"
#include "matrix/stacked_rows.hpp"

namespace krait::detail {

/// A's dense blocks are `rows` x `inner`, and B's are `inner` x `columns`.
struct ProductBlocks {
  int rows = 1;
  int inner = 1;
  int columns = 1;
};

/// The product of two sparse matrices: its pattern once, and its values as often as theirs change.
/// All ranks must call the constructor and multiply() together.
template <class T>
class SparseProduct {
 public:
  /// Both patterns must outlive it. A row of `left` that is longer than `longest` counts as empty.
  /// A `known` pattern is that of an earlier product of the same patterns, and is not found again.
  SparseProduct(const Pattern& left, const Pattern& right, Index longest = max_local_count,
                std::shared_ptr<const Pattern> known = {});

  const std::shared_ptr<const Pattern>& pattern() const { return pattern_; }

  /// The values of each, in the order of its pattern, are on the device.
  void multiply(const T* left, const T* right, T* product);

 private:
  const Pattern* left_;
  StackedRows<T> right_;  // a row for each of left's columns
  double right_length_;   // of a row, on average
  ProductBlocks blocks_;
  std::shared_ptr<const Pattern> pattern_;
};

/// The coarse operator R A P. All ranks must call each function together.
template <class T>
class GalerkinProduct {
 public:
  /// The matrices must outlive it. R must have no entries for rows of A longer than `longest`.
  /// The values go into the matrix of an `earlier` product of the same patterns, if there is one.
  GalerkinProduct(const SparseMatrix<T>& r, const SparseMatrix<T>& a, const SparseMatrix<T>& p,
                  Index longest = max_local_count, std::shared_ptr<SparseMatrix<T>> earlier = {});

  /// From now on, the memory for A P stays between updates.
  void keep_workspace();

  /// Computes its values from theirs.
  void update() { update(*r_); }

  /// The same, with another R that has the first one's pattern.
  void update(const SparseMatrix<T>& r);

  SparseMatrix<T>& matrix() const { return *matrix_; }
  const std::shared_ptr<SparseMatrix<T>>& shared() const { return matrix_; }

 private:
  const SparseMatrix<T>* r_;
  const SparseMatrix<T>* a_;
  const SparseMatrix<T>* p_;
  SparseProduct<T> ap_;
  SparseProduct<T> whole_;
  std::shared_ptr<SparseMatrix<T>> matrix_;
  Buffer<T> workspace_;  // empty unless it is kept
};

}  // namespace krait::detail
