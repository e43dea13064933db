#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include <krait/layout.hpp>

#include "backend/late_buffer.hpp"
#include "backend/runtime.hpp"

namespace krait::detail {

/// Sorts global indices, and drops the repeats.
void sort_distinct(std::vector<GlobalIndex>& indices);

/// Tells the owners of `rows` that this rank wants them. Returns the local rows that each rank
/// wants of this one. All ranks must call it.
ByRank<Index> ask_owners(const RowLayout& layout, std::span<const GlobalIndex> rows);

/// Which entries of an array go to which ranks, and how many come from each.
class HaloPlan {
 public:
  struct Neighbour {
    int rank;
    Index first;  // in the packed entries
    Index count;
  };

  /// Sends the entries at outgoing[r] to rank r. All ranks must call it.
  HaloPlan(Runtime& owner, const ByRank<Index>& outgoing);

  /// The same where each rank knows how many will come from which. It does not communicate.
  HaloPlan(Runtime& owner, const ByRank<Index>& outgoing, const std::map<int, Index>& incoming);

  /// The same plan for another back end. It does not communicate.
  HaloPlan(Runtime& owner, const HaloPlan& other);

  /// Fetches other ranks' rows of a vector, given in rising order. All ranks must call it.
  static std::shared_ptr<const HaloPlan> for_ghosts(const RowLayout& layout,
                                                    std::span<const GlobalIndex> ghosts);

  Runtime* runtime;
  std::vector<Neighbour> targets;
  std::vector<Neighbour> sources;
  LateBuffer<Index> sent;  // where in the array each packed entry comes from
  Index received = 0;
};

/// Exchanges a plan's entries. Device work queued between start() and finish() overlaps with that.
/// All ranks must call start() together, even those that have nothing to exchange.
template <class T>
class Halo {
 public:
  explicit Halo(std::shared_ptr<const HaloPlan> plan);

  const HaloPlan& plan() const { return *plan_; }

  /// `entries` is on the device.
  void start(const T* entries);

  /// The entries received, on the device, in order of their ranks. Valid until the next start().
  const T* finish();

  const T* exchange(const T* entries) {
    start(entries);
    return finish();
  }

 private:
  bool is_empty() const { return plan_->targets.empty() && plan_->sources.empty(); }
  void post_messages();

  std::shared_ptr<const HaloPlan> plan_;
  bool staged_ = false;  // whether messages pass through the host, since MPI can't reach the device
  PinnedBuffer<T> for_mpi_;
  Buffer<T> on_device_;  // the messages of a Link, or what came in if they are staged
  T* incoming_ = nullptr;
  T* outgoing_ = nullptr;
};

}  // namespace krait::detail
