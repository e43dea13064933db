#pragma once

// The constraints of a saddle point [A B'; B -C]. The other rows are the primal ones. All ranks
// must call each function together.

#include <optional>

#include "matrix/constraint_rule.hpp"
#include "matrix/sparse_matrix.hpp"

namespace krait::detail {

struct Survey;

struct Constraints {
  ConstraintRule rule;
  GlobalIndex rows = 0;
  double fill = 0;             // a bound on the entries of B' B
  double hub_fill = 0;         // one on those of B B' that a few very long primal rows make
  double dominated_share = 0;  // of the constraints, where C far outweighs B inverse(diag A) B'
  double touched_share = 0;    // of the primal rows, which have an entry of B'

  // Of the touched rows, those whose entries in A sum to nearly zero, as in a stiffness matrix, and
  // those whose entries sum to about the diagonal or more, as in a mass matrix.
  double diffusive_share = 0;
  double massive_share = 0;
};

/// Empty unless the matrix, of which the rest of the survey is `known`, is a saddle point.
template <class T>
std::optional<Constraints> find_constraints(const SparseMatrix<T>& matrix, const Survey& known);

/// This rank's constraints, or its primal rows.
template <class T>
Buffer<Index> rows_of_kind(const SparseMatrix<T>& matrix, ConstraintRule rule, int block_size,
                           bool are_constraints);

}  // namespace krait::detail
