#pragma once

#include "matrix/submatrix.hpp"

namespace krait::detail {

/// The local block with the fill that elimination makes, up to that level. Found on the host.
Extraction with_fill(const Pattern& pattern, int levels);

struct DropRule {
  double tolerance;   // as a fraction of the largest entry in the matrix's row
  double most_fill;   // the factors' entries, as a multiple of the matrix's
  bool is_symmetric;  // whether the pattern has to be
};

/// The local block with the fill that is large enough to keep. Found on the device.
template <class T>
Extraction with_large_fill(const SparseMatrix<T>& matrix, DropRule rule);

}  // namespace krait::detail
