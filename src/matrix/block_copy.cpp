#include "matrix/block_copy.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "backend/event.hpp"
#include "backend/team.hpp"
#include "matrix/block_pattern.hpp"
#include "matrix/sparse_product.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

/// Has an entry for each block in which `pattern` has any.
template <class T>
std::shared_ptr<const Pattern> pattern_of_nodes(const Pattern& pattern, int size) {
  const RowLayout& rows = pattern.shape.rows;
  const RowLayout nodes = node_layout(rows, size);
  const auto membership = block_diagonal_pattern({rows, nodes}, size, 1);
  const auto members = block_diagonal_pattern({nodes, rows}, 1, size);
  const SparseProduct<T> by_columns(pattern, *membership);
  return SparseProduct<T>(*members, *by_columns.pattern()).pattern();
}

std::shared_ptr<const Pattern> pattern_of_blocks(const Pattern& nodes, const RowLayout& rows,
                                                 int size) {
  runtime_of(rows).communicator->share_errors(
      [&] { require_entries_fit(GlobalIndex{nodes.entries()} * size * size); });
  std::vector<GlobalIndex> ghosts;
  for (const GlobalIndex node : nodes.ghosts) {
    for (int k = 0; k < size; ++k) ghosts.push_back((node * size) + k);
  }
  auto blocks = std::make_shared<Pattern>(rows, nodes.entries() * size * size, std::move(ghosts));
  expand_blocks({size, size}, device_of(rows), nodes.without_values(), writing(blocks->offsets),
                writing(blocks->columns));
  blocks->complete();
  return blocks;
}

}  // namespace

RowLayout node_layout(const RowLayout& rows, int block_size) {
  const Partition& partition = state_of(rows).partition;
  std::vector<GlobalIndex> nodes(partition.parts());
  for (int rank = 0; GlobalIndex& count : nodes) count = partition.size(rank++) / block_size;
  return make_layout({.runtime = state_of(rows).runtime, .partition = Partition(nodes)});
}

template <class T>
BlockCopy<T>::BlockCopy(const Pattern& source, const RowLayout& rows, int size) {
  const Event event(device_of(rows), "MatConvert", Event::whole_scope);
  matrix_ = std::make_shared<SparseMatrix<T>>(
      pattern_of_blocks(*pattern_of_nodes<T>(source, size), rows, size));
  matrix_->set_to_zero();
  const std::vector<GlobalIndex>& ghosts = matrix_->pattern().ghosts;
  std::vector<Index> columns;
  columns.reserve(source.ghosts.size());
  for (const GlobalIndex ghost : source.ghosts) {
    const auto place = std::ranges::lower_bound(ghosts, ghost) - ghosts.begin();
    columns.push_back(source.rows() + static_cast<Index>(place));
  }
  ghost_columns_ = Buffer<Index>(device_of(rows), columns);
}

template <class T>
void BlockCopy<T>::load(const SparseMatrix<T>& source) {
  if (std::exchange(version_, source.version()) == source.version()) return;
  Device& device = device_of(source.shape().rows);
  const Event event(device, "MatConvert", 0, bytes_of<T>(3.0 * source.pattern().entries()));
  const SparseRows<T> from = source.rows();
  const RowPattern to = matrix_->pattern().without_values();
  const Index* ghost_columns = ghost_columns_.data();
  T* values = updating(matrix_->values());
  const auto copy_row = [=] KRAIT_HOST_DEVICE(Index row, Team team) {
    // An entry lies as far into its new row as into its old, or past the zeros that were added.
    Index shift = to.begins[row] - from.begins[row];
    for (Index p = from.begins[row] + team.member; p < from.ends[row]; p += team.size) {
      const Index old = from.columns[p];
      const Index column = old < from.rows ? old : ghost_columns[old - from.rows];
      while (to.columns[p + shift] != column) ++shift;
      values[p + shift] = from.values[p];
    }
  };
  for_each_in_teams(device, from.rows, source.pattern().mean_length() / 2, copy_row);
}

KRAIT_INSTANTIATE_CLASS(BlockCopy)

}  // namespace krait::detail
