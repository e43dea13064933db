#pragma once

// The rows that belong to one point of a mesh, and so to one aggregate. All ranks must call each
// function together.

#include <memory>

#include "matrix/sparse_matrix.hpp"

namespace krait::detail {

struct Nodes {
  /// The rows of a node: consecutive ones, or with a `membership` about as many on average.
  int size = 1;

  /// Has one entry in each row, in the column of its node. A node's rows may be on several ranks.
  std::shared_ptr<const Pattern> membership = {};

  bool are_rows() const { return size == 1 && !membership; }

  /// The consecutive rows that are sure to be of one node.
  int block_size() const { return membership ? 1 : size; }
};

/// The nodes' own membership, or else one for their consecutive `rows`.
std::shared_ptr<const Pattern> membership_of(const Nodes& nodes, const RowLayout& rows);

template <class T>
struct FoundNodes {
  Nodes nodes = {};                                           // single rows, if there are none
  std::shared_ptr<const NearNullSpace<T>> translations = {};  // null if it `has_modes`
};

/// For a matrix with no block size. Several modes show that it is a system of equations. Without
/// them, its values must show that.
template <class T>
FoundNodes<T> find_nodes(const SparseMatrix<T>& matrix, bool has_modes);

}  // namespace krait::detail
