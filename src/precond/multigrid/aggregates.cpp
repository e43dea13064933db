// The roots are a distance-2 maximal independent set of the graph, found in parallel rounds (Bell,
// Dalton and Olson, 2012). Each other node then joins a root in one step or two. Priorities are
// hashes and each round reads only the one before, so the result does not depend on the threads.

#include "precond/multigrid/aggregates.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

// A node's mark is one of these, or the priority of a number: its own, or its aggregate's.
constexpr GlobalIndex unmarked = -1;
constexpr GlobalIndex root = std::numeric_limits<GlobalIndex>::max();

constexpr unsigned number_bits = 42;

KRAIT_HOST_DEVICE GlobalIndex priority_of(GlobalIndex number) {
  const std::uint64_t noise = scramble(number) >> (number_bits + 2) << number_bits;
  return static_cast<GlobalIndex>(noise) + number;
}

KRAIT_HOST_DEVICE GlobalIndex number_in(GlobalIndex priority) {
  return priority % (GlobalIndex{1} << number_bits);
}

struct Marks {
  const Index* offsets;
  const Index* columns;
  Index nodes;
  const GlobalIndex* own;
  const GlobalIndex* ghosts;

  KRAIT_HOST_DEVICE GlobalIndex highest_around(Index node) const {
    GlobalIndex highest = unmarked;
    for (Index p = offsets[node]; p < offsets[node + 1]; ++p) {
      highest =
          std::max(highest, columns[p] < nodes ? own[columns[p]] : ghosts[columns[p] - nodes]);
    }
    return highest;
  }
};

/// Valid until the halo's next exchange.
Marks shared(const Pattern& graph, Halo<GlobalIndex>& halo, const GlobalIndex* marks) {
  return {.offsets = reading(graph.offsets),
          .columns = reading(graph.columns),
          .nodes = graph.rows(),
          .own = marks,
          .ghosts = halo.exchange(marks)};
}

/// Returns how many of this rank's nodes are still undecided.
Index decide_some(const Pattern& graph, Halo<GlobalIndex>& halo, GlobalIndex* marks,
                  GlobalIndex* nearby) {
  Device& device = device_of(graph.shape.rows);
  const Marks one_step = shared(graph, halo, marks);
  for_each(device, graph.rows(), [=] KRAIT_HOST_DEVICE(IndexRange nodes) {
    for (const Index i : nodes) {
      if (nearby[i] != root && nearby[i] != unmarked) nearby[i] = one_step.highest_around(i);
    }
  });
  const Marks two_steps = shared(graph, halo, nearby);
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

void mark_roots(const Pattern& graph, Halo<GlobalIndex>& halo, GlobalIndex* marks,
                GlobalIndex* nearby) {
  const Runtime& runtime = runtime_of(graph.shape.rows);
  const Index* offsets = reading(graph.offsets);
  const GlobalIndex first = graph.shape.rows.first_row();
  for_each(*runtime.device, graph.rows(), [=] KRAIT_HOST_DEVICE(IndexRange nodes) {
    for (const Index i : nodes) {
      marks[i] = nearby[i] = offsets[i + 1] - offsets[i] > 1 ? priority_of(first + i) : unmarked;
    }
  });
  while (runtime.communicator->any(decide_some(graph, halo, marks, nearby) > 0)) {
  }
}

/// Marks each root with its aggregate, and returns how many each rank has.
std::vector<GlobalIndex> number_roots(const RowLayout& nodes, GlobalIndex* marks) {
  const Runtime& runtime = runtime_of(nodes);
  const Buffer<Index> places(*runtime.device, nodes.local_size() + 1);
  const Index* place = places.data();
  const GlobalIndex own = scan_lengths(*runtime.device, nodes.local_size(), places.data(),
                                       [=] KRAIT_HOST_DEVICE(Index i) { return marks[i] == root; });
  std::vector<GlobalIndex> counts = runtime.communicator->gather_all(own);
  const GlobalIndex first = Partition(counts).first(runtime.communicator->rank());
  for_each(*runtime.device, nodes.local_size(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range) {
      if (marks[i] == root) marks[i] = priority_of(first + place[i]);
    }
  });
  return counts;
}

void join_neighbours(Device& device, const Marks& before, GlobalIndex* after) {
  for_each(device, before.nodes, [=] KRAIT_HOST_DEVICE(IndexRange nodes) {
    for (const Index i : nodes) {
      after[i] = before.own[i] != unmarked ? before.own[i] : before.highest_around(i);
    }
  });
}

}  // namespace

Aggregates aggregate(const Pattern& graph) {
  Device& device = device_of(graph.shape.rows);
  const Event event(device, "MatCoarsen", Event::whole_scope);
  Halo<GlobalIndex> halo(graph.halo);
  Buffer<GlobalIndex> of_node(device, graph.rows());
  const Buffer<GlobalIndex> spare(device, graph.rows());
  GlobalIndex* marks = of_node.data();

  mark_roots(graph, halo, marks, spare.data());
  std::vector<GlobalIndex> counts = number_roots(graph.shape.rows, marks);
  join_neighbours(device, shared(graph, halo, marks), spare.data());
  join_neighbours(device, shared(graph, halo, spare.data()), marks);
  for_each(device, graph.rows(), [=] KRAIT_HOST_DEVICE(IndexRange nodes) {
    for (const Index i : nodes)
      marks[i] = marks[i] == unmarked ? Aggregates::none : number_in(marks[i]);
  });
  return {.counts = std::move(counts), .of_node = std::move(of_node)};
}

}  // namespace krait::detail
