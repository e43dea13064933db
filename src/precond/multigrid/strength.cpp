// A connection is judged against the others in its own row, and need not be mutual. So where a
// coefficient jumps, the soft side leans on the stiff one, and stiff regions are never joined
// through it.

#include "precond/multigrid/strength.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "matrix/entry_list.hpp"

namespace krait::detail {
namespace {

/// An entry with the diagonal's sign pushes its nodes apart. Stretched elements have large ones.
constexpr double weight_of_wrong_sign = 0.25;

/// With less than this part of the diagonal beside it, a node is nearly a Dirichlet row. The
/// smoother deals with it, and in an aggregate it would constrain the others too.
constexpr double dominant_below = 0.05;

template <class T>
class RowStrength {
 public:
  KRAIT_HOST_DEVICE RowStrength(const SparseRows<T>& matrix, Index row, Strength strength)
      : matrix_(&matrix), row_(row), diagonal_(diagonal_of(matrix, row)) {
    double strongest = 0;
    double sum = 0;
    for (Index p = matrix.begins[row]; p < matrix.ends[row]; ++p) {
      if (matrix.columns[p] == row) continue;
      strongest = std::max(strongest, weight(p));
      sum += weight(p);
    }
    is_isolated_ = sum < dominant_below * magnitude(diagonal_) ||
                   matrix.ends[row] - matrix.begins[row] > strength.most_entries;
    weak_up_to_ =
        is_isolated_ ? strongest : std::max(strength.relative * strongest, strength.absolute);
  }

  KRAIT_HOST_DEVICE bool keeps(Index p) const {
    return matrix_->columns[p] == row_ || weight(p) > weak_up_to_;
  }

  /// Whether an entry is far from being what it was, strong or weak. A row that has become
  /// isolated does no harm where it is.
  KRAIT_HOST_DEVICE bool belies(Index p, bool was_kept) const {
    if (matrix_->columns[p] == row_ || is_isolated_) return false;
    return was_kept ? 3 * weight(p) < weak_up_to_ : weight(p) > 2 * weak_up_to_;
  }

 private:
  KRAIT_HOST_DEVICE double weight(Index p) const {
    const T entry = matrix_->values[p];
    return magnitude(entry) *
           (real_part(entry * conjugate(diagonal_)) > 0 ? weight_of_wrong_sign : 1);
  }

  const SparseRows<T>* matrix_;
  Index row_;
  T diagonal_;
  bool is_isolated_ = false;
  double weak_up_to_ = 0;
};

template <class T>
std::shared_ptr<const Pattern> drop_weak_connections(const SparseMatrix<T>& matrix,
                                                     Strength strength) {
  Device& device = device_of(matrix.shape().rows);
  const SparseRows<T> a = matrix.rows();
  const Buffer<Index> offsets(device, a.rows + 1);
  const Index entries =
      scan_lengths(device, a.rows, offsets.data(), [=] KRAIT_HOST_DEVICE(Index row) {
        const RowStrength<T> connections(a, row, strength);
        Index count = 0;
        for (Index p = a.begins[row]; p < a.ends[row]; ++p) count += connections.keeps(p) ? 1 : 0;
        return count;
      });

  auto graph = std::make_shared<Pattern>(matrix.shape(), entries, matrix.pattern().ghosts);
  const Index* starts = offsets.data();
  Index* kept_starts = writing(graph->offsets);
  Index* kept = writing(graph->columns);
  for_each(device, a.rows + 1, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      kept_starts[row] = starts[row];
      if (row == a.rows) continue;
      const RowStrength<T> connections(a, row, strength);
      for (Index to = starts[row], p = a.begins[row]; p < a.ends[row]; ++p) {
        if (connections.keeps(p)) kept[to++] = a.columns[p];
      }
    }
  });
  graph->complete();
  return graph;
}

template <class T>
bool has_few_changed_rows(const Pattern& graph, const SparseMatrix<T>& matrix, Strength strength) {
  const Runtime& runtime = runtime_of(graph.shape.rows);
  const SparseRows<T> a = matrix.rows();
  const RowPattern old = graph.without_values();
  const GlobalIndex own =
      reduce<Index>(*runtime.device, a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        Index count = 0;
        for (const Index row : rows) {
          const RowStrength<T> connections(a, row, strength);
          bool has_changed = false;
          for (Index q = old.begins[row], p = a.begins[row]; p < a.ends[row] && !has_changed; ++p) {
            const bool was_kept = q < old.ends[row] && old.columns[q] == a.columns[p];
            if (was_kept) ++q;
            has_changed = connections.belies(p, was_kept);
          }
          count += has_changed ? 1 : 0;
        }
        return count;
      });
  const std::vector<GlobalIndex> counts = runtime.communicator->gather_all(own);
  return 500 * std::accumulate(counts.begin(), counts.end(), GlobalIndex{0}) <=
         graph.shape.rows.size();
}

RowLayout node_layout(const RowLayout& rows, int block_size) {
  const LayoutState& state = state_of(rows);
  std::vector<GlobalIndex> nodes(state.partition.parts());
  for (int rank = 0; GlobalIndex& count : nodes) count = state.partition.size(rank++) / block_size;
  return make_layout({.runtime = state.runtime, .partition = Partition(nodes)});
}

/// A matrix of nodes, with zeros on its diagonal. Each entry sums the sizes of a block's, scaled to
/// a unit diagonal so that the units of the fields don't matter.
template <class T>
std::shared_ptr<SparseMatrix<T>> condense(const SparseMatrix<T>& matrix, int block_size) {
  const Pattern& pattern = matrix.pattern();
  Device& device = device_of(pattern.shape.rows);
  const SparseRows<T> a = matrix.rows();
  const Buffer<T> scales(device, a.rows);
  T* scale = scales.data();
  for_each(device, a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      const Real<T> diagonal = magnitude(diagonal_of(a, row));
      scale[row] = diagonal > 0 ? 1 / std::sqrt(diagonal) : 0;
    }
  });

  Halo<T> halo(pattern.halo);
  const T* ghost_scale = halo.exchange(scale);
  const ColumnNumbers numbers = pattern.column_numbers();
  const EntryList<T> entries(device, pattern.entries());
  const auto write = entries.writer();
  for_each(device, a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      for (Index p = a.begins[row]; p < a.ends[row]; ++p) {
        const Index j = a.columns[p];
        const GlobalIndex node = numbers[row] / block_size;
        const GlobalIndex other = numbers[j] / block_size;
        const T size =
            scale[row] * magnitude(a.values[p]) * (j < a.rows ? scale[j] : ghost_scale[j - a.rows]);
        write(p, node, other, node == other ? T{} : size);
      }
    }
  });
  return entries.assemble(block_size == 1 ? pattern.shape.rows
                                          : node_layout(pattern.shape.rows, block_size));
}

}  // namespace

template <class T>
std::shared_ptr<const Pattern> strength_graph(const SparseMatrix<T>& matrix, int block_size,
                                              Strength strength) {
  const Event event(device_of(matrix.shape().rows), "PCGAMGCreateG", Event::whole_scope);
  if (block_size == 1 && strength.absolute == 0) return drop_weak_connections(matrix, strength);
  return drop_weak_connections(*condense(matrix, block_size), strength);
}

template <class T>
bool graph_still_holds(const Pattern& graph, const SparseMatrix<T>& matrix, int block_size,
                       Strength strength) {
  const Event event(device_of(matrix.shape().rows), "PCGAMGCheckG", Event::whole_scope);
  if (block_size == 1 && strength.absolute == 0)
    return has_few_changed_rows(graph, matrix, strength);
  return has_few_changed_rows(graph, *condense(matrix, block_size), strength);
}

#define KRAIT_INSTANTIATE(T)                                                              \
  template bool graph_still_holds(const Pattern&, const SparseMatrix<T>&, int, Strength); \
  template std::shared_ptr<const Pattern> strength_graph(const SparseMatrix<T>&, int, Strength);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
