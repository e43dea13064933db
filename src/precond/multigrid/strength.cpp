// A connection is judged against the others in its own row, and need not be mutual. So where a
// coefficient jumps, the soft side leans on the stiff one, and stiff regions are never joined
// through it.

#include "precond/multigrid/strength.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "backend/set_up_work.hpp"
#include "backend/team.hpp"
#include "matrix/block_copy.hpp"
#include "matrix/block_pattern.hpp"
#include "matrix/sparse_product.hpp"

namespace krait::detail {
namespace {

/// An entry with the diagonal's sign pushes its nodes apart. Stretched elements have large ones.
constexpr double weight_of_wrong_sign = 0.25;

/// With less than this part of the diagonal beside it, a node is nearly a Dirichlet row. The
/// smoother deals with it, and in an aggregate it would constrain the others too.
constexpr double dominant_below = 0.05;

/// A whole team makes one, and each member then sees its own part of the row.
template <class T>
class RowStrength {
 public:
  KRAIT_HOST_DEVICE RowStrength(const SparseRows<T>& matrix, Index row, Strength strength,
                                Team team)
      : matrix_(&matrix), row_(row), own_(team.part_of(matrix.begins[row], matrix.ends[row])) {
    // A few threads would take long over the row of a hub.
    is_isolated_ = matrix.ends[row] - matrix.begins[row] > strength.most_entries;
    diagonal_place_ = find(matrix.columns, own_.begin, own_.end, row);
    diagonal_ = team.sum(diagonal_place_ >= 0 ? matrix.values[diagonal_place_] : T{});
    double strongest = 0;
    double sum = 0;
    for (Index p = own_.begin; p < own_.end && !is_isolated_; ++p) {
      if (p == diagonal_place_) continue;
      strongest = std::max(strongest, weight(p));
      sum += weight(p);
    }
    is_isolated_ = team.sum(sum) < dominant_below * magnitude(diagonal_) || is_isolated_;
    weak_up_to_ = std::max(strength.relative * team.most(strongest), strength.absolute);
  }

  /// Calls `visit` with the place of the diagonal and of each strong connection.
  template <class Visit>
  KRAIT_HOST_DEVICE void each_kept(const Visit& visit) const {
    if (is_isolated_ && diagonal_place_ >= 0) visit(diagonal_place_);
    for (Index p = own_.begin; p < own_.end && !is_isolated_; ++p) {
      if (p == diagonal_place_ || weight(p) > weak_up_to_) visit(p);
    }
  }

  KRAIT_HOST_DEVICE Index count_kept() const {
    Index count = 0;
    each_kept([&](Index /*p*/) { ++count; });
    return count;
  }

  /// Whether an entry is far from being what it was in `graph`, strong or weak. A row that has
  /// become isolated does no harm where it is.
  KRAIT_HOST_DEVICE bool belies(const RowPattern& graph) const {
    if (is_isolated_ || own_.begin == own_.end) return false;
    const Index* columns = matrix_->columns;
    const Index end = graph.ends[row_];
    Index q = lower_bound(graph.columns, graph.begins[row_], end, columns[own_.begin]);
    for (Index p = own_.begin; p < own_.end; ++p) {
      const bool was_kept = q < end && graph.columns[q] == columns[p];
      if (was_kept) ++q;
      if (p != diagonal_place_ &&
          (was_kept ? 3 * weight(p) < weak_up_to_ : weight(p) > 2 * weak_up_to_))
        return true;
    }
    return false;
  }

 private:
  KRAIT_HOST_DEVICE double weight(Index p) const {
    const T entry = matrix_->values[p];
    return magnitude(entry) *
           (real_part(entry * conjugate(diagonal_)) > 0 ? weight_of_wrong_sign : 1);
  }

  const SparseRows<T>* matrix_;
  Index row_;
  Team::Run own_;
  Index diagonal_place_ = -1;
  T diagonal_{};
  bool is_isolated_ = false;
  double weak_up_to_ = 0;
};

template <class T>
std::shared_ptr<const Pattern> drop_weak_connections(const SparseMatrix<T>& matrix,
                                                     Strength strength) {
  Device& device = device_of(matrix.shape().rows);
  const SparseRows<T> a = matrix.rows();
  const Buffer<Index> offsets(device, a.rows + 1);
  const double members = members_for_rows(matrix.pattern());
  Index* starts = offsets.data();
  for_each_in_teams(device, a.rows, members, [=] KRAIT_HOST_DEVICE(Index row, Team team) {
    const Index count = team.sum(RowStrength<T>(a, row, strength, team).count_kept());
    if (team.member == 0) starts[row] = count;
  });
  const Index entries = scan_lengths(device, a.rows, starts,
                                     [=] KRAIT_HOST_DEVICE(Index row) { return starts[row]; });

  if (!runtime_of(matrix.shape().rows).communicator->any(entries < matrix.pattern().entries()))
    return matrix.shared_pattern();
  auto graph = std::make_shared<Pattern>(matrix.shape(), entries, matrix.pattern().ghosts);
  Index* kept_starts = writing(graph->offsets);
  Index* kept = writing(graph->columns);
  for_each_in_teams(device, a.rows + 1, members, [=] KRAIT_HOST_DEVICE(Index row, Team team) {
    if (team.member == 0) kept_starts[row] = starts[row];
    if (row == a.rows) return;
    const RowStrength<T> connections(a, row, strength, team);
    Index to = starts[row] + (team.size > 1 ? team.sum_before(connections.count_kept()) : 0);
    connections.each_kept([&](Index p) { kept[to++] = a.columns[p]; });
  });
  graph->complete();
  return graph;
}

template <class T>
bool has_few_changed_rows(const Pattern& graph, const SparseMatrix<T>& matrix, Strength strength) {
  const Runtime& runtime = runtime_of(graph.shape.rows);
  const SparseRows<T> a = matrix.rows();
  const RowPattern old = graph.without_values();
  const Buffer<Index> flags(*runtime.device, a.rows + 1);
  Index* has_changed = flags.data();
  for_each_in_teams(*runtime.device, a.rows, members_for_rows(matrix.pattern()),
                    [=] KRAIT_HOST_DEVICE(Index row, Team team) {
                      const Index any =
                          team.most(RowStrength<T>(a, row, strength, team).belies(old) ? 1 : 0);
                      if (team.member == 0) has_changed[row] = any;
                    });
  const GlobalIndex own =
      scan_lengths(*runtime.device, a.rows, has_changed,
                   [=] KRAIT_HOST_DEVICE(Index row) { return has_changed[row]; });
  return 500 * runtime.communicator->total(own) <= graph.shape.rows.size();
}

/// The size of an entry, with the diagonal scaled to 1 so that the units of the fields don't
/// matter.
template <class T>
struct ScaledSizes {
  SparseRows<T> a;
  ByColumn<T> scale;

  KRAIT_HOST_DEVICE T operator()(Index row, Index p) const {
    return scale[row] * magnitude(a.values[p]) * scale[a.columns[p]];
  }
};

/// condense(), for a matrix whose blocks are all whole.
template <class T>
std::shared_ptr<SparseMatrix<T>> sum_whole_blocks(const Pattern& pattern, const RowLayout& nodes,
                                                  int size, const ScaledSizes<T>& size_of) {
  Device& device = device_of(nodes);
  std::vector<GlobalIndex> ghosts;
  for (std::size_t k = 0; k < pattern.ghosts.size(); k += size)
    ghosts.push_back(pattern.ghosts[k] / size);
  auto graph =
      std::make_shared<Pattern>(nodes, pattern.entries() / (size * size), std::move(ghosts));
  condense_blocks({size, size}, device, pattern.without_values(), writing(graph->offsets),
                  writing(graph->columns));
  graph->complete();

  auto condensed = std::make_shared<SparseMatrix<T>>(graph);
  const RowPattern g = graph->without_values();
  T* values = writing(condensed->values());
  for_each_in_teams(
      device, g.rows, graph->mean_length(), [=] KRAIT_HOST_DEVICE(Index node, Team team) {
        for (Index q = g.begins[node] + team.member; q < g.ends[node]; q += team.size) {
          T sum{};
          for (Index row = node * size; row < (node + 1) * size; ++row) {
            const Index first = size_of.a.begins[row] + ((q - g.begins[node]) * size);
            for (Index p = first; p < first + size; ++p) sum += size_of(row, p);
          }
          values[q] = g.columns[q] == node ? T{} : sum;
        }
      });
  return condensed;
}

/// condense() for any nodes, as the product M' S M of the sizes and the membership.
template <class T>
std::shared_ptr<SparseMatrix<T>> sum_by_membership(const Pattern& pattern,
                                                   const Pattern& membership,
                                                   const ScaledSizes<T>& size_of) {
  Device& device = device_of(pattern.shape.rows);
  const std::shared_ptr<const Pattern> members = assemble_transpose(membership).pattern;
  const Buffer<T> sizes(device, pattern.entries());
  const Buffer<T> ones(device, std::max(membership.entries(), members->entries()));
  T* size = sizes.data();
  T* one = ones.data();
  for_each_in_teams(
      device, pattern.rows(), pattern.mean_length(), [=] KRAIT_HOST_DEVICE(Index row, Team team) {
        for (Index p = size_of.a.begins[row] + team.member; p < size_of.a.ends[row]; p += team.size)
          size[p] = size_of(row, p);
      });
  for_each(device, ones.count(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range) one[i] = T{1};
  });

  SparseProduct<T> by_columns(pattern, membership);
  const Buffer<T> partial(device, by_columns.pattern()->entries());
  by_columns.multiply(size, one, partial.data());
  SparseProduct<T> by_rows(*members, *by_columns.pattern());
  auto condensed = std::make_shared<SparseMatrix<T>>(by_rows.pattern());
  T* values = writing(condensed->values());
  by_rows.multiply(one, partial.data(), values);

  const RowPattern g = condensed->pattern().without_values();
  for_each(device, g.rows, [=] KRAIT_HOST_DEVICE(IndexRange nodes) {
    for (const Index node : nodes) {
      const Index diagonal = find(g.columns, g.begins[node], g.ends[node], node);
      if (diagonal >= 0) values[diagonal] = T{};
    }
  });
  return condensed;
}

/// A matrix of nodes, with zeros on its diagonal. Each entry sums the scaled sizes of a block's.
template <class T>
std::shared_ptr<SparseMatrix<T>> condense(const SparseMatrix<T>& matrix, const Nodes& nodes) {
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

  ColumnLookup<T> lookup(pattern);
  const ScaledSizes<T> size_of{a, lookup.of(scale)};
  const RowLayout& rows = pattern.shape.rows;
  if (nodes.membership || !has_whole_blocks(pattern, nodes.size))
    return sum_by_membership(pattern, *membership_of(nodes, rows), size_of);
  return sum_whole_blocks(pattern, nodes.are_rows() ? rows : node_layout(rows, nodes.size),
                          nodes.size, size_of);
}

}  // namespace

template <class T>
std::shared_ptr<const Pattern> strength_graph(const SparseMatrix<T>& matrix, const Nodes& nodes,
                                              Strength strength) {
  const Event event(device_of(matrix.shape().rows), "PCGAMGCreateG", Event::whole_scope);
  count_work(device_of(matrix.shape().rows), SetUpStep::strength, matrix.pattern().entries());
  if (nodes.are_rows() && strength.absolute == 0) return drop_weak_connections(matrix, strength);
  return drop_weak_connections(*condense(matrix, nodes), strength);
}

template <class T>
bool graph_still_holds(const Pattern& graph, const SparseMatrix<T>& matrix, const Nodes& nodes,
                       Strength strength) {
  const Event event(device_of(matrix.shape().rows), "PCGAMGCheckG", Event::whole_scope);
  count_work(device_of(matrix.shape().rows), SetUpStep::strength, matrix.pattern().entries());
  if (nodes.are_rows() && strength.absolute == 0)
    return has_few_changed_rows(graph, matrix, strength);
  return has_few_changed_rows(graph, *condense(matrix, nodes), strength);
}

KRAIT_INSTANTIATE_FUNCTION(graph_still_holds)
KRAIT_INSTANTIATE_FUNCTION(strength_graph)

}  // namespace krait::detail
