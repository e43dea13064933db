#pragma once

#include <memory>

#include "matrix/sparse_matrix.hpp"
#include "precond/multigrid/aggregates.hpp"

namespace krait::detail {

/// The prolongator before it is smoothed: its columns are the near-null space on each aggregate.
template <class T>
struct TentativeProlongator {
  std::shared_ptr<const SparseMatrix<T>> matrix;
  std::shared_ptr<const NearNullSpace<T>> coarse_modes;  // which it takes to the fine ones
};

/// With no `modes`, they are a constant for each row of a node. All ranks must call it.
template <class T>
TentativeProlongator<T> tentative_prolongator(const Pattern& fine, int block_size,
                                              const NearNullSpace<T>* modes,
                                              const Aggregates& aggregates);

}  // namespace krait::detail
