#pragma once

#include "matrix/submatrix.hpp"

namespace krait::detail {

/// The local block with the fill that elimination makes, up to that level. Found on the host.
Extraction with_fill(const Pattern& pattern, int levels);

}  // namespace krait::detail
