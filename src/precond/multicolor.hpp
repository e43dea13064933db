#pragma once

#include "matrix/pattern.hpp"

namespace krait::detail {

/// The local block's rows, sorted by colour: the old row of each new one.
Buffer<Index> order_by_color(const Pattern& pattern);

}  // namespace krait::detail
