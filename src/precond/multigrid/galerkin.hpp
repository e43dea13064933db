#pragma once

// What makes R A P a sound level, for any algebraic multigrid. All ranks must call each function
// together.

#include <algorithm>
#include <memory>
#include <optional>
#include <string>

#include "matrix/sparse_product.hpp"

namespace krait::detail {

/// Throws if a row has a zero on the diagonal, and anything else beside it.
template <class T>
void require_diagonal(const SparseMatrix<T>& matrix, const std::string& type,
                      const std::string& prefix);

/// P's conjugate transpose. If A's diagonal has both signs, it negates the negative rows of A too,
/// which would otherwise cancel the others.
template <class T>
std::shared_ptr<const SparseMatrix<T>> restriction_for(const SparseMatrix<T>& a,
                                                       const SparseMatrix<T>& p);

/// R A P, as often as A has new values.
///
/// A part of the domain that floats freely ends up as a node whose rows hold nothing but rounding,
/// and a zero column of P leaves a row of zeros. Each gets a diagonal that is safe to divide by.
template <class T>
class CoarseProduct {
 public:
  using Result = std::shared_ptr<SparseMatrix<T>>;

  /// R must have no entries for rows of A that are longer than `longest_row`.
  explicit CoarseProduct(Index longest_row = max_local_count) : longest_row_(longest_row) {}

  /// For new values in all three. A and P must be the same objects for as long as there is a plan.
  Result set_up(const SparseMatrix<T>& r, const SparseMatrix<T>& a, const SparseMatrix<T>& p);

  /// For new values in A alone. Once it has a plan, it does not wait for the device.
  Result update(const SparseMatrix<T>& r, const SparseMatrix<T>& a, const SparseMatrix<T>& p);

  /// Frees all but the result. While that is held, a later plan still writes into it.
  void forget_plan() {
    plan_.reset();
    terms_.reset();
  }

 private:
  /// The sizes of the terms that add up to each diagonal entry of the product.
  struct Terms {
    Vector<T> fine;
    Vector<T> coarse;
  };

  const Vector<T>& measure_terms(const SparseMatrix<T>& r, const SparseMatrix<T>& a,
                                 const SparseMatrix<T>& p);
  void make_plan(const SparseMatrix<T>& r, const SparseMatrix<T>& a, const SparseMatrix<T>& p);
  Result multiply(const SparseMatrix<T>& r, const SparseMatrix<T>& a, const SparseMatrix<T>& p);

  Index longest_row_;
  std::unique_ptr<GalerkinProduct<T>> plan_;
  std::weak_ptr<SparseMatrix<T>> result_;
  std::optional<int> null_sign_;  // of the diagonal for null rows; 0 if the product can have none
  std::optional<Terms> terms_;
};

/// A node that is connected to very many, as a ground or a well is, would couple all their
/// coarse points to each other. It is left to the smoother.
inline Index most_entries_of_a_node(const Pattern& pattern, int block_size) {
  const double mean =
      static_cast<double>(pattern.total_entries) / static_cast<double>(pattern.shape.rows.size());
  return static_cast<Index>(std::max(256.0, 20 * mean / block_size));
}

/// Whether a level has so many rows beside the one above that it is not worth having.
inline bool gains_nothing(const RowLayout& fine, const RowLayout& coarse) {
  return coarse.size() == 0 || 10 * coarse.size() > 9 * fine.size();
}

}  // namespace krait::detail
