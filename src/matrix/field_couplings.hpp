#pragma once

#include <vector>

#include "matrix/sparse_matrix.hpp"

namespace krait::detail {

/// How the unknowns of one field are coupled from cell to cell. Neither measure depends on the
/// order of a cell's unknowns, or on their units.
struct FieldCoupling {
  /// Multiply each cell's rows by the inverse of its diagonal block, and take the geometric mean
  /// of each of the field's couplings and its mirror image. Their sum in a row is near 1 for
  /// diffusion, and near 0 for a field that is carried downstream or does not move.
  double diffusion = 0;

  /// How far the field's columns differ between a block and its mirror image, from 0 to 1. A
  /// pressure's do not differ if one cell gains what the other loses.
  double imbalance = 0;
};

/// The means over a sample of the cells, for each field. All are zero if a diagonal block in the
/// sample is singular. All ranks must call it.
template <class T>
std::vector<FieldCoupling> measure_fields(const SparseMatrix<T>& matrix, int block_size);

/// The field that diffuses most, or the first of several.
int most_diffusive(const std::vector<FieldCoupling>& fields);

}  // namespace krait::detail
