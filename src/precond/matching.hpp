#pragma once

#include <span>
#include <vector>

#include "matrix/pattern.hpp"

namespace krait::detail {

/// An order of the rows of a local block, and factors for its rows and columns. Together they give
/// the diagonal entries size 1, and leave no other entry larger.
struct Matching {
  std::vector<Index> rows;  // the old row of each new one
  std::vector<double> row_factors;
  std::vector<double> column_factors;
};

/// Makes the product of the diagonal's `sizes` as large as it can be. If no order gives a diagonal
/// without zeros, the rows that are left over fill the gaps. Found on the host.
Matching match_largest_product(const Pattern& pattern, std::span<const double> sizes);

}  // namespace krait::detail
