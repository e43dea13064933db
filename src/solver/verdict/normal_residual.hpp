#pragma once

#include "solver/verdict/residual_check.hpp"

namespace krait::detail {

/// How many times too large A' r is for x to be a least-squares solution.
struct NormalExcess {
  double strict;
  double beyond_rounding;  // if what the rounding errors of r put into A' r is excused
};

/// Compares A' r with `tolerance` times |A'| |r|, which is its size if no terms cancel. `check`
/// holds the terms of r, whose errors are `rounding` times those terms. All ranks must call it.
template <class T>
NormalExcess normal_excess(const MatrixBase<T>& matrix, const ResidualCheck<T>& check,
                           Vector<T>& residual, double tolerance, double rounding);

}  // namespace krait::detail
