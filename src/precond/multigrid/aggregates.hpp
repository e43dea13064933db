#pragma once

#include <vector>

#include "matrix/pattern.hpp"

namespace krait::detail {

/// Groups of nodes. A group belongs to the rank of its root, and may reach into other ranks.
struct Aggregates {
  static constexpr GlobalIndex none = -1;

  std::vector<GlobalIndex> counts;  // by rank
  Buffer<GlobalIndex> of_node;      // none, for a node with no strong connections
};

/// Each row of `graph` has the node itself and those that it may join. All ranks must call it.
Aggregates aggregate(const Pattern& graph);

}  // namespace krait::detail
