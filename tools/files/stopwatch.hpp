#pragma once

#include <chrono>
#include <utility>

#include <krait/context.hpp>

class Stopwatch {
 public:
  explicit Stopwatch(const krait::Context& context) : context_(&context) {}

  /// Seconds since the last lap, once the device has caught up.
  double lap() {
    context_->synchronize();
    const auto before = std::exchange(last_, std::chrono::steady_clock::now());
    return std::chrono::duration<double>(last_ - before).count();
  }

 private:
  const krait::Context* context_;
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};
