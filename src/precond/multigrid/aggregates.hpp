#pragma once

#include <memory>
#include <vector>

#include "matrix/pattern.hpp"
#include "matrix/sparse_matrix.hpp"

namespace krait::detail {

/// Groups of nodes. A group belongs to the rank of its root, and may reach into other ranks.
struct Aggregates {
  static constexpr GlobalIndex none = -1;

  std::vector<GlobalIndex> counts;  // by rank
  Buffer<GlobalIndex> of_node;      // none, for a node with no strong connections
};

/// Each row of `graph` has the node itself and those that it may join. All ranks must call it.
Aggregates aggregate(const Pattern& graph);

/// The same aggregates with an entry for each row, by the `membership` of Nodes. A row of `fine`
/// that is longer than `longest` is in none. All ranks must call it.
Aggregates spread_to_rows(Aggregates aggregates, const Pattern& membership, const Pattern& fine,
                          Index longest);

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
