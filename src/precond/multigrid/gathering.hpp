#pragma once

// A coarse level with few rows a rank would spend its time on messages, to ever more ranks. So it
// is gathered onto fewer ranks, and the others hold none of it. Its rows keep their numbers, on
// which all coarsening depends, so the hierarchy is the same as on one rank.

#include <optional>
#include <vector>

#include <krait/options.hpp>

#include "vector/index_set.hpp"

namespace krait::detail {

class Gathering {
 public:
  /// Gathers nothing.
  Gathering() = default;

  explicit Gathering(const Options& options);

  /// How many ranks should hold a level that `holders` would hold if it were not gathered.
  int ranks_for(GlobalIndex rows, int holders) const;

  /// The nodes that each rank should hold, in place of `counts`.
  std::vector<GlobalIndex> counts_for(std::vector<GlobalIndex> counts, int rows_a_node) const;

  /// All of `rows`, in the layout that they should have; nothing if they have it. All ranks must
  /// call it.
  std::optional<IndexSet> move_of(const RowLayout& rows) const;

 private:
  int least_rows_ = 0;
};

}  // namespace krait::detail
