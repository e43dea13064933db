#include "vector/halo.hpp"

#include <algorithm>
#include <utility>

#include "backend/event.hpp"
#include "backend/for_each.hpp"
#include "core/scalar.hpp"
#include "vector/layout.hpp"

namespace krait::detail {

HaloPlan::HaloPlan(Runtime& owner, const std::vector<std::vector<Index>>& outgoing)
    : runtime(&owner) {
  std::vector<Index> positions;
  std::vector<std::vector<Index>> counts;
  for (int rank = 0; const std::vector<Index>& wanted : outgoing) {
    const auto count = static_cast<Index>(wanted.size());
    if (count > 0) {
      targets.push_back(
          {.rank = rank, .first = static_cast<Index>(positions.size()), .count = count});
    }
    positions.insert(positions.end(), wanted.begin(), wanted.end());
    counts.push_back({count});
    ++rank;
  }
  for (int rank = 0; const auto& count : owner.communicator->all_to_all_values(counts)) {
    if (count[0] > 0) sources.push_back({.rank = rank, .first = received, .count = count[0]});
    received += count[0];
    ++rank;
  }
  sent = Buffer<Index>(*owner.device, positions);
}

void sort_distinct(std::vector<GlobalIndex>& indices) {
  std::ranges::sort(indices);
  indices.erase(std::ranges::unique(indices).begin(), indices.end());
  indices.shrink_to_fit();
}

std::vector<std::vector<Index>> ask_owners(const RowLayout& layout,
                                           std::span<const GlobalIndex> rows) {
  const Partition& partition = state_of(layout).partition;
  std::vector<std::vector<Index>> wanted(partition.parts());
  for (const GlobalIndex row : rows) {
    const int owner = partition.owner(row);
    wanted[owner].push_back(static_cast<Index>(row - partition.first(owner)));
  }
  return runtime_of(layout).communicator->all_to_all_values(wanted);
}

std::shared_ptr<const HaloPlan> HaloPlan::for_ghosts(const RowLayout& layout,
                                                     std::span<const GlobalIndex> ghosts) {
  return std::make_shared<HaloPlan>(runtime_of(layout), ask_owners(layout, ghosts));
}

template <class T>
Halo<T>::Halo(std::shared_ptr<const HaloPlan> plan)
    : plan_(std::move(plan)),
      staged_(plan_->runtime->device->is_cuda() && !plan_->runtime->gpu_aware_mpi) {
  Device& device = *plan_->runtime->device;
  const Memory side = staged_ ? Memory::host : Memory::device;
  outgoing_ = PinnedBuffer<T>(device, plan_->sent.size(), side);
  incoming_ = PinnedBuffer<T>(device, plan_->received, side);
  if (staged_) uploaded_ = Buffer<T>(device, plan_->received);
}

template <class T>
void Halo<T>::start(const T* entries) {
  if (is_empty()) return;
  Device& device = *plan_->runtime->device;
  const Index count = plan_->sent.count();
  const Event event(device, "VecScatterBegin", 0, bytes_of<T>(2.0 * count));
  const Index* from = plan_->sent.data();
  T* packed = outgoing_.data();
  for_each(device, count, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range) packed[i] = entries[from[i]];
  });
  if (staged_ && count > 0) device.log_copy(Memory::host, count * sizeof(T));
  device.profiler().add({.messages = static_cast<double>(plan_->targets.size()),
                         .message_bytes = bytes_of<T>(count)});

  // A GPU's messages wait for finish(), so that the work to overlap is queued by then.
  device.place_fence();
  if (!device.is_cuda()) post_messages();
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
  plan_->runtime->communicator->start_exchange(messages(plan_->targets, outgoing_.data()),
                                               messages(plan_->sources, incoming_.data()));
}

template <class T>
const T* Halo<T>::finish() {
  if (is_empty()) return nullptr;
  Device& device = *plan_->runtime->device;
  const Event event(device, "VecScatterEnd", Event::whole_scope);
  device.wait_for_fence();
  device.while_current([&] {  // a GPU-aware MPI works on the current GPU
    if (device.is_cuda()) post_messages();
    plan_->runtime->communicator->finish_exchange();
  });
  if (!staged_) return incoming_.data();
  device.copy(Memory::device, uploaded_.data(), incoming_.data(), uploaded_.size() * sizeof(T));
  return uploaded_.data();
}

#define KRAIT_INSTANTIATE(T) template class Halo<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)
template class Halo<GlobalIndex>;

}  // namespace krait::detail
