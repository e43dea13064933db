#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "matrix/pattern.hpp"

namespace krait::detail {

/// Throws if the ordering needs a library that this build lacks.
void require_ordering_is_built(std::string_view name);

/// The options under which ILU factors most matrices with zeros on their diagonals.
std::string options_for_zero_diagonal(std::string_view prefix);

/// rcm, nd or amd of the local block and its transpose together: the old row of each new one. The
/// rows of a node stay together. Found on the host.
std::vector<Index> order_graph(const Pattern& pattern, std::string_view name);

/// Of Cholesky's method for a pattern on one rank, in the amd ordering. It takes about 85 ns an
/// entry. Nothing if this build lacks that ordering.
std::optional<double> flops_of_factors(const Pattern& pattern);

/// About the flops of LU factors that stay within each row's first and last column. Found on the
/// host.
double flops_in_band(const Pattern& pattern);

/// The local block's rows, sorted by colour: the old row of each new one.
Buffer<Index> order_by_color(const Pattern& pattern);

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
