#pragma once

// Most rows balance a quantity over a cell, and a coarse cell sums the residuals of the fine ones.
// A boundary condition such as u = g or du/dn = 0 holds at a point, and has units of its own, so
// its residual is sampled and never mixed with the others. All ranks must call each function.

#include <memory>

#include <krait/vector.hpp>

#include "matrix/sparse_matrix.hpp"

namespace krait::detail {

/// 1 for each row of a grid's matrix that is such a condition, and otherwise 0. A row on the
/// boundary is one if it couples its field to fewer other points than the grid has dimensions.
template <class T>
Vector<T> find_boundary_conditions(const SparseMatrix<T>& matrix);

/// The rows of `sampling` where `conditions` is above 1/2, and those of `summing` elsewhere.
template <class T>
std::shared_ptr<const SparseMatrix<T>> restriction(const SparseMatrix<T>& summing,
                                                   const SparseMatrix<T>& sampling,
                                                   const Vector<T>& conditions);

}  // namespace krait::detail
