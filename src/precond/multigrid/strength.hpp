#pragma once

#include <memory>

#include "core/partition.hpp"
#include "matrix/sparse_matrix.hpp"
#include "precond/multigrid/nodes.hpp"

namespace krait::detail {

/// Which entries of a matrix connect two nodes strongly enough to aggregate them.
struct Strength {
  /// A fraction of the strongest connection in the same row.
  double relative;

  /// The size of the connection, after scaling the matrix to a unit diagonal.
  double absolute;

  /// A node with more entries than this has no strong connections.
  Index most_entries = max_local_count;
};

/// For each node, itself and the nodes that it is strongly connected to. With
/// one row a node, that is part of the matrix's own pattern, numbered alike. All ranks must call
/// it.
template <class T>
std::shared_ptr<const Pattern> strength_graph(const SparseMatrix<T>& matrix, const Nodes& nodes,
                                              Strength strength);

/// Whether next to no node's connections have changed by far since that graph was made. All ranks
/// must call it.
template <class T>
bool graph_still_holds(const Pattern& graph, const SparseMatrix<T>& matrix, const Nodes& nodes,
                       Strength strength);

/// The threads for a loop that goes over each row more than once. With longer parts than this, the
/// rows of all threads would not stay in a GPU's cache.
inline double members_for_rows(const Pattern& pattern) {
  constexpr int part = 8;
  return pattern.mean_length() / part;
}

}  // namespace krait::detail
