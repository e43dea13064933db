#include "precond/multigrid/nodes.hpp"

#include <cmath>
#include <utility>
#include <vector>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "matrix/block_copy.hpp"
#include "precond/multigrid/components.hpp"
#include "precond/multigrid/twin_rows.hpp"
#include "vector/layout.hpp"
#include "vector/redistribution.hpp"

namespace krait::detail {
namespace {

/// Two components on triangles give a row 14 entries, of which at most 4 are zeros.
constexpr int longest_scalar_rows = 8;

RowLayout layout_of_nodes(const RowLayout& rows, Partition nodes) {
  return make_layout({.runtime = state_of(rows).runtime, .partition = std::move(nodes)});
}

std::shared_ptr<const Pattern> membership_from(const RowLayout& rows, const RowLayout& nodes,
                                               const Buffer<GlobalIndex>& of_row) {
  auto membership =
      std::make_shared<Pattern>(Shape(rows, nodes), of_row.count(), ghosts_among(nodes, of_row));
  const Buffer<Index> local = to_local(nodes, membership->ghosts, of_row);
  const Index* node = local.data();
  const Index count = local.count();
  Index* offsets = writing(membership->offsets);
  Index* columns = writing(membership->columns);
  for_each(device_of(rows), count + 1, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index row : range) {
      offsets[row] = row;
      if (row < count) columns[row] = node[row];
    }
  });
  membership->complete();
  return membership;
}

std::shared_ptr<const Pattern> membership_in(const RowLayout& rows, const RowLayout& nodes,
                                             RegularOrder order) {
  const Buffer<GlobalIndex> of_row(device_of(rows), rows.local_size());
  GlobalIndex* node = of_row.data();
  const GlobalIndex first = rows.first_row();
  for_each(device_of(rows), rows.local_size(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index row : range) node[row] = order.node_of(first + row);
  });
  return membership_from(rows, nodes, of_row);
}

Nodes nodes_in(const RowLayout& rows, RegularOrder order) {
  const int size = order.components;
  const Partition& partition = state_of(rows).partition;
  // Each rank gets its share of the nodes.
  std::vector<GlobalIndex> counts(partition.parts());
  bool are_blocks = order.run == 1;
  for (int rank = 0; rank < partition.parts(); ++rank) {
    counts[rank] = (partition.first(rank + 1) / size) - (partition.first(rank) / size);
    are_blocks = are_blocks && partition.size(rank) % size == 0;
  }
  if (are_blocks) return {size};
  return {size, membership_in(rows, layout_of_nodes(rows, Partition(counts)), order)};
}

/// Single rows, unless they make nodes of nearly two on average.
Nodes nodes_of(const Pattern& pattern, const Twins& twins) {
  const RowLayout& rows = pattern.shape.rows;
  const TwinGroups groups = group_twins(pattern, twins);
  const RowLayout nodes = layout_of_nodes(rows, Partition(groups.counts));
  const auto size = static_cast<int>(
      std::lround(static_cast<double>(rows.size()) / static_cast<double>(nodes.size())));
  if (size == 1) return {};
  return {size, membership_from(rows, nodes, groups.of_row)};
}

}  // namespace

std::shared_ptr<const Pattern> membership_of(const Nodes& nodes, const RowLayout& rows) {
  if (nodes.membership) return nodes.membership;
  return membership_in(rows, node_layout(rows, nodes.size), {nodes.size, 1});
}

template <class T>
FoundNodes<T> find_nodes(const SparseMatrix<T>& matrix, bool has_modes) {
  const Pattern& pattern = matrix.pattern();
  const RowLayout& rows = pattern.shape.rows;
  if (pattern.total_entries <= longest_scalar_rows * rows.size()) return {};
  const Event event(device_of(rows), "PCGAMGNodes", Event::whole_scope);
  if (const std::optional<RegularOrder> order = find_regular_order(matrix))
    return {nodes_in(rows, *order), has_modes ? nullptr : translations_in<T>(rows, *order)};
  if (!may_have_twins(pattern)) return {};

  const Twins twins = find_twins(pattern);
  if (has_modes) return {nodes_of(pattern, twins)};
  auto translations = translations_of(matrix, twins);
  if (!translations) return {};
  return {nodes_of(pattern, twins), std::move(translations)};
}

KRAIT_INSTANTIATE_FUNCTION(find_nodes)

}  // namespace krait::detail
