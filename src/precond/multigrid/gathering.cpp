#include "precond/multigrid/gathering.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "vector/layout.hpp"

namespace krait::detail {

Gathering::Gathering(const Options& options)
    : least_rows_(options.integer("-pc_mg_process_eq_limit", 256,
                                  "A level with fewer rows a rank is gathered onto fewer ranks",
                                  {.least = 0})) {}

/// It at least halves them, since a move that gains less is not worth its cost.
int Gathering::ranks_for(GlobalIndex rows, int holders) const {
  if (rows >= GlobalIndex{least_rows_} * holders) return holders;
  return static_cast<int>(std::max<GlobalIndex>(1, rows / 2 / least_rows_));
}

std::vector<GlobalIndex> Gathering::counts_for(std::vector<GlobalIndex> counts,
                                               int rows_a_node) const {
  const GlobalIndex nodes = std::accumulate(counts.begin(), counts.end(), GlobalIndex{0});
  const auto holders = static_cast<int>(std::ssize(counts) - std::ranges::count(counts, 0));
  const int ranks = ranks_for(nodes * rows_a_node, holders);
  if (ranks == holders) return counts;

  // Evenly spaced, so that rows stay near where they were, and no node gets them all.
  const Partition shares = Partition::even(nodes, ranks);
  std::ranges::fill(counts, 0);
  for (int share = 0; share < ranks; ++share)
    counts[share * counts.size() / ranks] = shares.size(share);
  return counts;
}

std::optional<IndexSet> Gathering::move_of(const RowLayout& rows) const {
  const LayoutState& state = state_of(rows);
  std::vector<GlobalIndex> counts(state.partition.parts());
  for (int rank = 0; GlobalIndex& count : counts)
    count = state.partition.size(rank++) / state.block_size;
  counts = counts_for(std::move(counts), state.block_size);
  for (GlobalIndex& count : counts) count *= state.block_size;
  if (Partition(counts) == state.partition) return std::nullopt;

  const RowLayout gathered = make_layout(
      {.runtime = state.runtime, .partition = Partition(counts), .block_size = state.block_size});
  std::vector<GlobalIndex> own(gathered.local_size());
  std::iota(own.begin(), own.end(), gathered.first_row());
  return Internals::make<IndexSet>(std::make_shared<IndexSetState>(rows, std::move(own), gathered));
}

}  // namespace krait::detail
