#pragma once

// What the parallel searches for independent sets share. Each node has a mark, and a round reads
// only the marks of the round before, so the result does not depend on the threads.

#include <algorithm>
#include <vector>

#include "backend/indices.hpp"
#include "matrix/pattern.hpp"
#include "vector/layout.hpp"

namespace krait::detail {

inline constexpr GlobalIndex unmarked = -1;
inline constexpr unsigned number_bits = 42;

/// A positive mark that no other number has. It goes by `weight`, and then by a hash.
KRAIT_HOST_DEVICE inline GlobalIndex priority_of(GlobalIndex number, int weight_bits = 0,
                                                 GlobalIndex weight = 0) {
  const std::uint64_t noise = scramble(number) >> (number_bits + 2 + weight_bits) << number_bits;
  const GlobalIndex held = std::min(weight, (GlobalIndex{1} << weight_bits) - 1);
  return (held << (62 - weight_bits)) + static_cast<GlobalIndex>(noise) + number;
}

KRAIT_HOST_DEVICE inline GlobalIndex number_in(GlobalIndex priority) {
  return priority % (GlobalIndex{1} << number_bits);
}

struct Marks {
  RowPattern graph;
  ByColumn<GlobalIndex> of;

  KRAIT_HOST_DEVICE GlobalIndex highest_around(Index node) const {
    GlobalIndex highest = unmarked;
    for (Index p = graph.begins[node]; p < graph.ends[node]; ++p)
      highest = std::max(highest, of[graph.columns[p]]);
    return highest;
  }

  KRAIT_HOST_DEVICE bool is_around(Index node, GlobalIndex mark) const {
    for (Index p = graph.begins[node]; p < graph.ends[node]; ++p) {
      if (of[graph.columns[p]] == mark) return true;
    }
    return false;
  }
};

/// All ranks must call each function together.
class Neighbours {
 public:
  explicit Neighbours(const Pattern& graph) : graph_(&graph), lookup_(graph) {}

  /// Valid until the next call.
  Marks with(const GlobalIndex* marks) { return {graph_->without_values(), lookup_.of(marks)}; }

 private:
  const Pattern* graph_;
  ColumnLookup<GlobalIndex> lookup_;
};

/// Gives the nodes with that mark the numbers from 0, over all ranks, and unmarks the others.
/// Returns how many each rank has.
std::vector<GlobalIndex> number_marked(const RowLayout& nodes, GlobalIndex mark,
                                       GlobalIndex* marks);

}  // namespace krait::detail
