#pragma once

#include <optional>

#include "matrix/constraint_rule.hpp"
#include "matrix/survey.hpp"

namespace krait::detail {

template <class T>
struct IsConstraint {
  SparseRows<T> block;
  ConstraintRule rule;
  int block_size;

  KRAIT_HOST_DEVICE bool operator()(Index row) const {
    if (rule.field >= 0) return row % block_size == rule.field;
    const T diagonal = diagonal_of(block, row);
    return diagonal == T{} || rule.sign * real_part(diagonal) > 0;
  }
};

/// Empty unless some rows are coupled to the others as a saddle point's constraints are. All ranks
/// must call it.
template <class T>
std::optional<ConstraintRule> find_constraint_rule(const SparseMatrix<T>& matrix,
                                                   const Survey& known);

}  // namespace krait::detail
