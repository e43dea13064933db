#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

#include "backend/buffer.hpp"

namespace krait::detail {

/// An array on the device that receives a caller's array at each step. It spares the step an
/// allocation, and knows when an upload need not wait for the work that is queued.
class Landing {
 public:
  SpareArray open(Device& device, std::size_t bytes) {
    const bool is_idle = device.waits() > std::exchange(waits_at_close_, never);
    if (array_.size() == bytes) return {.memory = array_.data(), .is_idle = is_idle};
    array_ = Buffer<std::byte>(device, bytes);
    return {.memory = array_.data(),
            .is_idle = false};  // queued work may use what a pool hands out
  }

  /// All work that uses the array has been queued, so the next wait for the device leaves it idle.
  void close(const Device& device) { waits_at_close_ = device.waits(); }

 private:
  static constexpr std::uint64_t never = std::numeric_limits<std::uint64_t>::max();

  Buffer<std::byte> array_;
  std::uint64_t waits_at_close_ = never;
};

}  // namespace krait::detail
