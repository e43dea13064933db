#include "precond/multigrid/marks.hpp"

namespace krait::detail {

std::vector<GlobalIndex> number_marked(const RowLayout& nodes, GlobalIndex mark,
                                       GlobalIndex* marks) {
  const Runtime& runtime = runtime_of(nodes);
  const Buffer<Index> places(*runtime.device, nodes.local_size() + 1);
  const Index* place = places.data();
  const GlobalIndex own = scan_lengths(*runtime.device, nodes.local_size(), places.data(),
                                       [=] KRAIT_HOST_DEVICE(Index i) { return marks[i] == mark; });
  std::vector<GlobalIndex> counts = runtime.communicator->gather_all(own);
  const GlobalIndex first = Partition(counts).first(runtime.communicator->rank());
  for_each(*runtime.device, nodes.local_size(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range) marks[i] = marks[i] == mark ? first + place[i] : unmarked;
  });
  return counts;
}

}  // namespace krait::detail
