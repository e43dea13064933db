#include "precond/multigrid/dependence.hpp"

#include <algorithm>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "backend/set_up_work.hpp"
#include "backend/team.hpp"
#include "precond/multigrid/galerkin.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

template <class T>
struct RowPulls {
  Real<T> strongest = 0;
  T diagonal;
  T sum{};

  /// Of the entries whose columns are in the row's group.
  KRAIT_HOST_DEVICE RowPulls(const SparseRows<T>& a, const ByColumn<GlobalIndex>& groups, Index row,
                             Team team)
      : diagonal(diagonal_of(a, row)) {
    for (Index p = a.begins[row] + team.member; p < a.ends[row]; p += team.size) {
      if (groups[a.columns[p]] != groups[row]) continue;
      sum += a.values[p];
      strongest = std::max(strongest, pull_of(a.values[p], diagonal));
    }
    sum = team.sum(sum);
    strongest = team.most(strongest);
  }
};

}  // namespace

template <class T>
Dependences find_dependences(const SparseMatrix<T>& matrix, const GlobalIndex* fields,
                             DependenceSettings settings) {
  const Pattern& pattern = matrix.pattern();
  Device& device = device_of(pattern.shape.rows);
  const Event event(device, "PCGAMGCreateG", Event::whole_scope);
  count_work(device, SetUpStep::strength, pattern.entries());
  const SparseRows<T> a = matrix.rows();
  const double members = pattern.mean_length() / 4;
  const Index longest = most_entries_of_a_node(pattern, 1);
  Dependences found{Buffer<GlobalIndex>(device, a.rows), longest,
                    EntryFlags(device, pattern.entries())};
  ColumnLookup<GlobalIndex> lookup(pattern);

  const ByColumn<GlobalIndex> field = lookup.of(fields);
  GlobalIndex* groups = found.groups.data();
  for_each_in_teams(device, a.rows, members, [=] KRAIT_HOST_DEVICE(Index row, Team team) {
    const RowPulls<T> pulls(a, field, row, team);
    const bool is_dominant =
        settings.most_row_sum < 1 &&
        -pull_of(pulls.sum, pulls.diagonal) > settings.most_row_sum * magnitude(pulls.diagonal);
    if (team.member != 0) return;
    groups[row] = pulls.strongest == 0 || is_dominant ? Dependences::isolated : field[row];
    if (a.ends[row] - a.begins[row] > longest) groups[row] = Dependences::hub;
  });

  const ByColumn<GlobalIndex> group = lookup.of(groups);
  std::uint8_t* is_strong = found.is_strong.data();
  for_each_in_teams(device, a.rows, members, [=] KRAIT_HOST_DEVICE(Index row, Team team) {
    const RowPulls<T> pulls(a, field, row, team);
    for (Index p = a.begins[row] + team.member; p < a.ends[row]; p += team.size) {
      const bool is_near = group[row] >= 0 && group[a.columns[p]] == group[row];
      is_strong[p] =
          is_near && pull_of(a.values[p], pulls.diagonal) > settings.threshold * pulls.strongest
              ? 1
              : 0;
    }
  });
  return found;
}

KRAIT_INSTANTIATE_FUNCTION(find_dependences)

}  // namespace krait::detail
