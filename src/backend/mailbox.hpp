#pragma once

// Results that a kernel writes to pinned memory, which the host gets sooner than a copy.

#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <stdexcept>

#include "backend/buffer.hpp"

namespace krait::detail {

/// Spins for as long as a kernel's result `is_awaited`.
template <class Predicate>
void wait_while(Device& device, const Predicate& is_awaited) {
  // A failed kernel never posts, so call is_idle() now and then, which throws after a failure.
  constexpr unsigned spins_between_checks = 1U << 16U;
  for (unsigned spins = 1; is_awaited(); ++spins) {
    if (spins % spins_between_checks == 0 && device.is_idle() && is_awaited())
      throw std::logic_error("the host waits for a result that no kernel has posted");
  }
}

/// `Slots` places for a Value that consists of doubles, none of them negative. A negative word has
/// yet to arrive, so the device needs no fence. Takes its memory when it is first opened.
template <class Value, int Slots>
class Mailbox {
 public:
  static constexpr int words = sizeof(Value) / sizeof(double);  // NOLINT(bugprone-sizeof-*)

  struct Address {
    volatile double* first;

    KRAIT_HOST_DEVICE void post(const Value& value) const {
      std::array<double, words> parts{};
      memcpy(parts.data(), &value, sizeof(Value));
      for (int k = 0; k < words; ++k) first[k] = parts[k];
    }
  };

  explicit Mailbox(Device& device) : device_(&device) {}

  /// Empties a slot, for one kernel to post to.
  Address open(int slot) {
    if (memory_.data() == nullptr) memory_ = PinnedBuffer<Words>(*device_, Slots);
    if (is_open_[slot]) device_->synchronize();  // a result that no one took may still come
    is_open_[slot] = true;
    memory_.data()[slot].fill(-1);
    return {memory_.data()[slot].data()};
  }

  /// Waits for the value, and for no later kernel.
  Value take(int slot) {
    Words arrived{};
    for (int k = 0; k < words; ++k) {
      const std::atomic_ref word(memory_.data()[slot][k]);
      wait_while(*device_, [&] { return (arrived[k] = word.load(std::memory_order_acquire)) < 0; });
    }
    is_open_[slot] = false;
    device_->log_copy(Memory::host, sizeof(Value));
    return std::bit_cast<Value>(arrived);
  }

 private:
  using Words = std::array<double, words>;

  Device* device_;
  PinnedBuffer<Words> memory_;
  std::array<bool, Slots> is_open_{};
};

}  // namespace krait::detail
