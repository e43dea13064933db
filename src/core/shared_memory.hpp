#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "core/communicator.hpp"

namespace krait::detail {

/// Zeroed memory that the ranks of one node all map.
///
/// It is a System V segment. Freeing one of MPI's windows would need all ranks together, which a
/// garbage collector can't promise, and a container's /dev/shm is often too small.
class SharedMemory {
 public:
  /// All ranks must call it.
  SharedMemory(Communicator& ranks, std::size_t bytes);

  std::span<std::byte> bytes() const { return {first_.get(), size_}; }

 private:
  struct Detach {
    void operator()(std::byte* first) const;
  };

  std::unique_ptr<std::byte, Detach> first_;
  std::size_t size_;
};

/// A barrier in zeroed shared memory. Ranks that wait for long sleep, where MPI's would spin.
class SleepingBarrier {
 public:
  /// Returns once that many ranks have come. A sleeping rank calls `stir` now and then.
  void wait(int ranks, const std::function<void()>& stir);

 private:
  std::atomic<std::uint32_t> arrived_;
  std::atomic<std::uint32_t> sleepers_;
  std::atomic<std::uint32_t> round_;
};

}  // namespace krait::detail
