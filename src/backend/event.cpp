#include "backend/event.hpp"

#include <exception>

namespace krait::detail {

void Event::begin(Device& device, const char* name, Timing timing) {
  device.push_trace_range(name);
  device.profiler().begin_event(name);
  if (timing == whole_scope && device.profiler().enabled()) device.mark_time();
}

void Event::end(Device& device, Timing timing) noexcept {
  device.pop_trace_range();
  try {
    if (timing == whole_scope && device.profiler().enabled()) device.mark_time();
    device.profiler().end_event();
    if (device.waits_after_events) device.synchronize();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // A failed device stays failed: its next call, at the latest the report's, throws again.
  }
}

}  // namespace krait::detail
