#include "precond/graph_orderings.hpp"

#if KRAIT_WITH_AMD
#include <amd.h>
#endif
#if KRAIT_WITH_METIS
#include <metis.h>
#endif

#include <algorithm>
#include <array>
#include <new>
#include <span>
#include <utility>

#include "core/errors.hpp"
#include "precond/metis_sandbox.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

/// Each edge is listed at both its ends, and there are no loops.
struct Graph {
  std::vector<Index> offsets;
  std::vector<Index> neighbours;

  Index nodes() const { return static_cast<Index>(offsets.size()) - 1; }
  Index degree(Index node) const { return offsets[node + 1] - offsets[node]; }
  std::span<const Index> around(Index node) const {
    return std::span(neighbours).subspan(offsets[node], degree(node));
  }
};

Graph graph_of_nodes(const Pattern& pattern, int block_size) {
  const View<const Index> offsets = pattern.offsets.read(Memory::host);
  const View<const Index> columns = pattern.columns.read(Memory::host);
  std::vector<std::vector<Index>> lists(pattern.rows() / block_size);
  for (Index row = 0; row < pattern.rows(); ++row) {
    for (Index p = offsets[row]; p < offsets[row + 1] && columns[p] < pattern.rows(); ++p) {
      const Index node = row / block_size;
      const Index other = columns[p] / block_size;
      if (node == other || (!lists[node].empty() && lists[node].back() == other)) continue;
      lists[node].push_back(other);
      lists[other].push_back(node);
    }
  }
  Graph graph{.offsets = {0}, .neighbours = {}};
  for (std::vector<Index>& list : lists) {
    std::ranges::sort(list);
    graph.neighbours.insert(graph.neighbours.end(), list.begin(),
                            std::ranges::unique(list).begin());
    require_entries_fit(std::ssize(graph.neighbours));
    graph.offsets.push_back(static_cast<Index>(graph.neighbours.size()));
  }
  return graph;
}

/// Cuthill and McKee's order, reversed. Each component is searched from the far end of a search
/// from the far end of a first one, which stands in for a peripheral node.
std::vector<Index> reverse_cuthill_mckee(const Graph& graph) {
  constexpr int searches = 3;
  std::vector<Index> order;
  std::vector<int> visits(graph.nodes());
  for (Index seed = 0; seed < graph.nodes(); ++seed) {
    if (visits[seed] > 0) continue;
    const std::size_t first = order.size();
    for (int search = 1; search <= searches; ++search) {
      const Index start = search == 1 ? seed : order.back();
      order.resize(first);
      order.push_back(start);
      visits[start] = search;
      for (std::size_t next = first; next < order.size(); ++next) {
        const auto known = std::ssize(order);
        for (const Index other : graph.around(order[next])) {
          if (std::exchange(visits[other], search) < search) order.push_back(other);
        }
        std::ranges::sort(order.begin() + known, order.end(), {},
                          [&](Index node) { return std::pair(graph.degree(node), node); });
      }
    }
  }
  std::ranges::reverse(order);
  return order;
}

std::vector<Index> order_nodes(const Graph& graph, std::string_view name) {
  if (name == "rcm" || graph.neighbours.empty()) return reverse_cuthill_mckee(graph);
  std::vector<Index> order(graph.nodes());
#if KRAIT_WITH_AMD
  // With sound arguments, each library can fail only for lack of memory.
  if (name == "amd" && amd_order(graph.nodes(), graph.offsets.data(), graph.neighbours.data(),
                                 order.data(), nullptr, nullptr) != AMD_OK)
    throw std::bad_alloc();
#endif
#if KRAIT_WITH_METIS
  if (name == "nd") {
    idx_t nodes = graph.nodes();
    std::vector<idx_t> offsets(graph.offsets.begin(), graph.offsets.end());
    std::vector<idx_t> neighbours(graph.neighbours.begin(), graph.neighbours.end());
    std::vector<idx_t> old_nodes(nodes);
    std::vector<idx_t> new_nodes(nodes);
    const MetisSandbox sandbox;
    if (METIS_NodeND(&nodes, offsets.data(), neighbours.data(), nullptr, nullptr, old_nodes.data(),
                     new_nodes.data()) != METIS_OK)
      throw std::bad_alloc();
    order.assign(old_nodes.begin(), old_nodes.end());
  }
#endif
  return order;
}

}  // namespace

void require_ordering_is_built(std::string_view name) {
  if ((name == "nd" && KRAIT_WITH_METIS == 0) || (name == "amd" && KRAIT_WITH_AMD == 0)) {
    reject("the ordering {} needs {}, and this Krait was built without it", name,
           name == "nd" ? "METIS" : "SuiteSparse's AMD");
  }
}

std::string options_for_zero_diagonal(std::string_view prefix) {
  return fmt::format(
      "-{0}pc_type ilu -{0}pc_factor_nonzeros_along_diagonal -{0}pc_factor_drop_tolerance 1e-4 "
      "-{0}pc_factor_mat_ordering_type {1} -ksp_pc_side right",
      prefix, KRAIT_WITH_AMD != 0 ? "amd" : "rcm");
}

std::vector<Index> order_graph(const Pattern& pattern, std::string_view name) {
  const int block_size = state_of(pattern.shape.rows).block_size;
  std::vector<Index> rows;
  rows.reserve(pattern.rows());
  for (const Index node : order_nodes(graph_of_nodes(pattern, block_size), name)) {
    for (int r = 0; r < block_size; ++r) rows.push_back((node * block_size) + r);
  }
  return rows;
}

double flops_in_band(const Pattern& pattern) {
  const View<const Index> offsets = pattern.offsets.read(Memory::host);
  const View<const Index> columns = pattern.columns.read(Memory::host);
  const auto width_of = [&](Index row) -> double {
    if (offsets[row] == offsets[row + 1]) return 0;
    return std::max(columns[offsets[row + 1] - 1], row) - std::min(columns[offsets[row]], row);
  };
  // The rows at the two ends may close a ring, and then cost only their length times the band's.
  constexpr Index end_rows = 8;
  const double middle = pattern.rows() > 0 ? width_of(pattern.rows() / 2) : 0;
  double flops = 0;
  for (Index row = 0; row < pattern.rows(); ++row) {
    const bool is_at_end = row < end_rows || row >= pattern.rows() - end_rows;
    flops += width_of(row) * (is_at_end ? middle : width_of(row)) / 2;
  }
  return flops;
}

std::optional<double> flops_of_factors([[maybe_unused]] const Pattern& pattern) {
#if KRAIT_WITH_AMD
  std::vector<Index> order(pattern.rows());
  std::array<double, AMD_INFO> found{};
  if (amd_order(pattern.rows(), pattern.offsets.read(Memory::host).data(),
                pattern.columns.read(Memory::host).data(), order.data(), nullptr,
                found.data()) == AMD_OK)
    return 2 * found[AMD_NMULTSUBS_LDL];
#endif
  return std::nullopt;
}

}  // namespace krait::detail
