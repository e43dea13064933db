// The roots are a distance-2 maximal independent set of the graph, found in parallel rounds (Bell,
// Dalton and Olson, 2012). Each other node then joins a root in one step or two.

#include "precond/multigrid/aggregates.hpp"

#include <limits>
#include <utility>

#include "backend/event.hpp"
#include "backend/set_up_work.hpp"
#include "precond/multigrid/marks.hpp"

namespace krait::detail {
namespace {

// Any other mark is the priority of a number: the node's own, or its aggregate's.
constexpr GlobalIndex root = std::numeric_limits<GlobalIndex>::max();

/// Returns how many of this rank's nodes are still undecided.
Index decide_some(const Pattern& graph, Neighbours& neighbours, GlobalIndex* marks,
                  GlobalIndex* nearby) {
  Device& device = device_of(graph.shape.rows);
  const Marks one_step = neighbours.with(marks);
  for_each(device, graph.rows(), [=] KRAIT_HOST_DEVICE(IndexRange nodes) {
    for (const Index i : nodes) {
      if (nearby[i] != root && nearby[i] != unmarked) nearby[i] = one_step.highest_around(i);
    }
  });
  const Marks two_steps = neighbours.with(nearby);
  return reduce<Index>(device, graph.rows(), [=] KRAIT_HOST_DEVICE(IndexRange nodes) {
    Index undecided = 0;
    for (const Index i : nodes) {
      if (marks[i] == root || marks[i] == unmarked) continue;
      const GlobalIndex highest = two_steps.highest_around(i);
      if (highest == root) {
        marks[i] = unmarked;
      } else if (highest == marks[i]) {
        marks[i] = root;
      } else {
        ++undecided;
      }
    }
    return undecided;
  });
}

void mark_roots(const Pattern& graph, Neighbours& neighbours, GlobalIndex* marks,
                GlobalIndex* nearby) {
  const Runtime& runtime = runtime_of(graph.shape.rows);
  const Index* offsets = reading(graph.offsets);
  const GlobalIndex first = graph.shape.rows.first_row();
  for_each(*runtime.device, graph.rows(), [=] KRAIT_HOST_DEVICE(IndexRange nodes) {
    for (const Index i : nodes) {
      marks[i] = nearby[i] = offsets[i + 1] - offsets[i] > 1 ? priority_of(first + i) : unmarked;
    }
  });
  while (runtime.communicator->any(decide_some(graph, neighbours, marks, nearby) > 0)) {
  }
}

/// Marks each root with its aggregate, and returns how many each rank has.
std::vector<GlobalIndex> number_roots(const RowLayout& nodes, GlobalIndex* marks) {
  std::vector<GlobalIndex> counts = number_marked(nodes, root, marks);
  for_each(device_of(nodes), nodes.local_size(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range) {
      if (marks[i] != unmarked) marks[i] = priority_of(marks[i]);
    }
  });
  return counts;
}

void join_neighbours(Device& device, const Marks& before, GlobalIndex* after) {
  for_each(device, before.graph.rows, [=] KRAIT_HOST_DEVICE(IndexRange nodes) {
    for (const Index i : nodes) {
      after[i] = before.of[i] != unmarked ? before.of[i] : before.highest_around(i);
    }
  });
}

}  // namespace

Aggregates aggregate(const Pattern& graph) {
  Device& device = device_of(graph.shape.rows);
  const Event event(device, "MatCoarsen", Event::whole_scope);
  count_work(device, SetUpStep::independent_set, graph.entries() + (1.0 * graph.rows()));
  Neighbours neighbours(graph);
  Buffer<GlobalIndex> of_node(device, graph.rows());
  const Buffer<GlobalIndex> spare(device, graph.rows());
  GlobalIndex* marks = of_node.data();

  mark_roots(graph, neighbours, marks, spare.data());
  std::vector<GlobalIndex> counts = number_roots(graph.shape.rows, marks);
  join_neighbours(device, neighbours.with(marks), spare.data());
  join_neighbours(device, neighbours.with(spare.data()), marks);
  for_each(device, graph.rows(), [=] KRAIT_HOST_DEVICE(IndexRange nodes) {
    for (const Index i : nodes)
      marks[i] = marks[i] == unmarked ? Aggregates::none : number_in(marks[i]);
  });
  return {.counts = std::move(counts), .of_node = std::move(of_node)};
}

Aggregates spread_to_rows(Aggregates aggregates, const Pattern& membership, const Pattern& fine,
                          Index longest) {
  Device& device = device_of(fine.shape.rows);
  ColumnLookup<GlobalIndex> lookup(membership);
  const ByColumn<GlobalIndex> of_node = lookup.of(aggregates.of_node.data());
  const Index* node = reading(membership.columns);
  const RowPattern a = fine.without_values();
  Buffer<GlobalIndex> spread(device, a.rows);
  GlobalIndex* of_row = spread.data();
  for_each(device, a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows)
      of_row[row] = a.ends[row] - a.begins[row] > longest ? Aggregates::none : of_node[node[row]];
  });
  return {.counts = std::move(aggregates.counts), .of_node = std::move(spread)};
}

}  // namespace krait::detail
