#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <krait/context.hpp>

namespace krait {

enum class ProfileFormat : std::uint8_t { text, json };

/// What -log_view would write now, on the first rank; empty on the others. All ranks must call it.
/// The context needs that option, or -log_collect, which prints nothing.
KRAIT_API std::string profile_report(const Context& context,
                                     ProfileFormat format = ProfileFormat::text);

/// Gives the rest of a scope a row in -log_view, and an NVTX range.
///
/// The time covers host work, and device work on Context::stream(). Events nest.
class KRAIT_API ScopedEvent {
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
class KRAIT_API ScopedStage {
 public:
  ScopedStage(const Context& context, std::string_view name);
  ScopedStage(const ScopedStage&) = delete;
  ScopedStage& operator=(const ScopedStage&) = delete;
  ~ScopedStage();

 private:
  std::shared_ptr<detail::Runtime> runtime_;
};

}  // namespace krait
