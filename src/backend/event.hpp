#pragma once

#include <cstdint>

#include "backend/device.hpp"

namespace krait::detail {

/// A scope's row in the profile, and its NVTX range.
class Event {
 public:
  enum Timing : std::uint8_t {
    kernels_only,  ///< From its first kernel to its last. Free, so fit for the inner loop.
    whole_scope,   ///< Host work and library calls too, for two more launches.
  };

  Event(Device& device, const char* name, Timing timing = kernels_only)
      : device_(&device), timing_(timing) {
    begin(device, name, timing);
  }

  /// An event of kernels that do `flops` and move `bytes`.
  Event(Device& device, const char* name, double flops, double bytes) : Event(device, name) {
    device.work += bytes;
    device.profiler().add({.flops = flops, .bytes = bytes});
  }

  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { end(*device_, timing_); }

  static void begin(Device& device, const char* name, Timing timing);
  static void end(Device& device, Timing timing) noexcept;

 private:
  Device* device_;
  Timing timing_;
};

/// The bytes in `count` values of type T, as the profile counts them.
template <class T>
constexpr double bytes_of(double count) {
  return count * sizeof(T);
}

}  // namespace krait::detail
