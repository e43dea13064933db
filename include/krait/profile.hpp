#pragma once

#include <memory>
#include <string_view>

#include <krait/context.hpp>

namespace krait {

/// Gives the rest of a scope a row in -log_view, and an NVTX range.
///
/// The time covers host work, and device work on Context::stream(). Events nest.
class ScopedEvent {
 public:
  /// `flops` and `bytes` are this rank's work in the scope, beyond what Krait's own calls log.
  ScopedEvent(const Context& context, std::string_view name, double flops = 0, double bytes = 0);
  ScopedEvent(const ScopedEvent&) = delete;
  ScopedEvent& operator=(const ScopedEvent&) = delete;
  ~ScopedEvent();

 private:
  std::shared_ptr<detail::Runtime> runtime_;
};

/// Gives the events in the rest of a scope a section of their own in -log_view.
class ScopedStage {
 public:
  ScopedStage(const Context& context, std::string_view name);
  ScopedStage(const ScopedStage&) = delete;
  ScopedStage& operator=(const ScopedStage&) = delete;
  ~ScopedStage();

 private:
  std::shared_ptr<detail::Runtime> runtime_;
};

}  // namespace krait
