#pragma once

#include <memory>

#include "matrix/sparse_matrix.hpp"
#include "precond/multigrid/aggregates.hpp"

namespace krait::detail {

/// The near-null space, cut into a piece for each aggregate: interpolation before it is smoothed.
template <class T>
struct Tentative {
  std::shared_ptr<const SparseMatrix<T>> matrix;
  std::shared_ptr<const Modes<T>> coarse_modes;  // which it takes to the fine ones
};

/// With no `modes`, they are a constant for each row of a node. All ranks must call it.
template <class T>
Tentative<T> cut_into_pieces(const RowLayout& rows, int block_size, const Modes<T>* modes,
                             const Aggregates& aggregates);

}  // namespace krait::detail
