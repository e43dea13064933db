#pragma once

#include <memory>
#include <span>
#include <vector>

#include <krait/layout.hpp>

#include "backend/buffer.hpp"
#include "backend/runtime.hpp"

namespace krait::detail {

/// Sorts global indices, and drops the repeats.
void sort_distinct(std::vector<GlobalIndex>& indices);

/// Tells the owners of `rows` that this rank wants them. Returns the local rows that each rank
/// wants of this one. All ranks must call it.
std::vector<std::vector<Index>> ask_owners(const RowLayout& layout,
                                           std::span<const GlobalIndex> rows);

/// Which entries of an array go to which ranks, and how many come from each.
class HaloPlan {
 public:
  struct Neighbour {
    int rank;
    Index first;  // in the packed entries
    Index count;
  };

  /// Sends the entries at outgoing[r] to rank r. All ranks must call it.
  HaloPlan(Runtime& owner, const std::vector<std::vector<Index>>& outgoing);

  /// Fetches other ranks' rows of a vector, given in rising order. All ranks must call it.
  static std::shared_ptr<const HaloPlan> for_ghosts(const RowLayout& layout,
                                                    std::span<const GlobalIndex> ghosts);

  Runtime* runtime;
  std::vector<Neighbour> targets;
  std::vector<Neighbour> sources;
  Buffer<Index> sent;  // where in the array each packed entry comes from
  Index received = 0;
};

/// Exchanges a plan's entries. Device work queued between start() and finish() overlaps with that.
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
  bool staged_;  // whether messages pass through the host, since MPI can't reach the device
  PinnedBuffer<T> outgoing_;
  PinnedBuffer<T> incoming_;
  Buffer<T> uploaded_;  // what came in, if staged
};

}  // namespace krait::detail
