#include "vector/halo.hpp"

#include <algorithm>
#include <utility>

#include "backend/event.hpp"
#include "backend/for_each.hpp"
#include "core/scalar.hpp"
#include "vector/layout.hpp"

namespace krait::detail {

namespace {

std::map<int, Index> tell_counts(Communicator& ranks, const ByRank<Index>& outgoing) {
  ByRank<Index> counts;
  for (const auto& [rank, positions] : outgoing) {
    if (!positions.empty()) counts[rank] = {static_cast<Index>(positions.size())};
  }
  std::map<int, Index> incoming;
  for (const auto& [rank, count] : ranks.deliver(std::move(counts))) incoming[rank] = count[0];
  return incoming;
}

/// As local rows of their owners.
ByRank<Index> by_owner(const RowLayout& layout, std::span<const GlobalIndex> rows) {
  const Partition& partition = state_of(layout).partition;
  ByRank<Index> wanted;
  for (const GlobalIndex row : rows) {
    const int owner = partition.owner(row);
    wanted[owner].push_back(static_cast<Index>(row - partition.first(owner)));
  }
  return wanted;
}

}  // namespace

HaloPlan::HaloPlan(Runtime& owner, const ByRank<Index>& outgoing)
    : HaloPlan(owner, outgoing, tell_counts(*owner.communicator, outgoing)) {}

HaloPlan::HaloPlan(Runtime& owner, const ByRank<Index>& outgoing,
                   const std::map<int, Index>& incoming)
    : runtime(&owner), sent(*owner.device, concatenated(outgoing)) {
  for (Index first = 0; const auto& [rank, positions] : outgoing) {
    const auto count = static_cast<Index>(positions.size());
    if (count > 0) targets.push_back({.rank = rank, .first = first, .count = count});
    first += count;
  }
  for (const auto& [rank, count] : incoming) {
    if (count > 0) sources.push_back({.rank = rank, .first = received, .count = count});
    received += count;
  }
}

HaloPlan::HaloPlan(Runtime& owner, const HaloPlan& other)
    : runtime(&owner),
      targets(other.targets),
      sources(other.sources),
      sent(*owner.device, other.sent.to_host()),
      received(other.received) {}

void sort_distinct(std::vector<GlobalIndex>& indices) {
  std::ranges::sort(indices);
  indices.erase(std::ranges::unique(indices).begin(), indices.end());
  indices.shrink_to_fit();
}

ByRank<Index> ask_owners(const RowLayout& layout, std::span<const GlobalIndex> rows) {
  return runtime_of(layout).communicator->deliver(by_owner(layout, rows));
}

std::shared_ptr<const HaloPlan> HaloPlan::for_ghosts(const RowLayout& layout,
                                                     std::span<const GlobalIndex> ghosts) {
  Runtime& runtime = runtime_of(layout);
  ByRank<Index> wanted = by_owner(layout, ghosts);
  std::map<int, Index> incoming;
  for (const auto& [rank, rows] : wanted) incoming[rank] = static_cast<Index>(rows.size());
  return std::make_shared<HaloPlan>(runtime, runtime.communicator->deliver(std::move(wanted)),
                                    incoming);
}

template <class T>
Halo<T>::Halo(std::shared_ptr<const HaloPlan> plan) : plan_(std::move(plan)) {
  const Runtime& runtime = *plan_->runtime;
  Device& device = *runtime.device;
  const std::size_t both_ways = plan_->received + plan_->sent.size();
  staged_ = device.is_cuda() && !runtime.gpu_aware_mpi && !runtime.link;
  if (runtime.link) {
    on_device_ = Buffer<T>(device, both_ways);
  } else {
    for_mpi_ = PinnedBuffer<T>(device, both_ways, staged_ ? Memory::host : Memory::device);
    if (staged_) on_device_ = Buffer<T>(device, plan_->received);
  }
  incoming_ = runtime.link ? on_device_.data() : for_mpi_.data();
  outgoing_ = incoming_ + plan_->received;
}

template <class T>
void Halo<T>::start(const T* entries) {
  const Runtime& runtime = *plan_->runtime;
  runtime.communicator->check_others();
  if (is_empty()) return;
  Device& device = *runtime.device;
  const Index count = plan_->sent.count();
  const Event event(device, "VecScatterBegin", 0, bytes_of<T>(2.0 * count));
  const Index* from = plan_->sent.data();
  T* packed = outgoing_;
  for_each(device, count, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range) packed[i] = entries[from[i]];
  });
  if (staged_ && count > 0) device.log_copy(Memory::host, count * sizeof(T));
  device.profiler().add({.messages = static_cast<double>(plan_->targets.size()),
                         .message_bytes = bytes_of<T>(count)});

  // MPI gets a GPU's messages in finish(), so that the work to overlap is queued by then.
  if (device.is_cuda() && !runtime.link) {
    device.place_fence();
  } else {
    post_messages();
  }
}

template <class T>
void Halo<T>::post_messages() {
  const auto messages = [](const std::vector<HaloPlan::Neighbour>& neighbours, T* entries) {
    std::vector<Communicator::Message> list;
    list.reserve(neighbours.size());
    for (const auto& [rank, first, count] : neighbours) {
      list.push_back({rank, std::as_writable_bytes(std::span(entries + first, count))});
    }
    return list;
  };
  const Runtime& runtime = *plan_->runtime;
  const auto sends = messages(plan_->targets, outgoing_);
  const auto receives = messages(plan_->sources, incoming_);
  runtime.link ? runtime.link->start_exchange(sends, receives)
               : runtime.communicator->start_exchange(sends, receives);
}

template <class T>
const T* Halo<T>::finish() {
  if (is_empty()) return nullptr;
  const Runtime& runtime = *plan_->runtime;
  if (runtime.link) {
    runtime.link->finish();
    return incoming_;
  }
  Device& device = *runtime.device;
  const Event event(device, "VecScatterEnd", Event::whole_scope);
  device.wait_for_fence();
  device.while_current([&] {  // a GPU-aware MPI works on the current GPU
    if (device.is_cuda()) post_messages();
    runtime.communicator->finish_exchange();
  });
  if (!staged_) return incoming_;
  device.copy(Memory::device, on_device_.data(), incoming_, on_device_.size() * sizeof(T));
  return on_device_.data();
}

KRAIT_INSTANTIATE_CLASS(Halo)
template class Halo<GlobalIndex>;

}  // namespace krait::detail
