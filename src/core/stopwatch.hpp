#pragma once

#include <chrono>
#include <utility>

namespace krait::detail {

/// The host's clock, for the profile's rows of starting and loading. No choice may depend on it.
class Stopwatch {
 public:
  /// The seconds since the last lap, or since the start.
  double lap() {
    const auto before = std::exchange(last_, std::chrono::steady_clock::now());
    return std::chrono::duration<double>(last_ - before).count();
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

}  // namespace krait::detail
