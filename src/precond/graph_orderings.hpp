#pragma once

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

/// The local block's rows, sorted by colour: the old row of each new one.
Buffer<Index> order_by_color(const Pattern& pattern);

}  // namespace krait::detail
