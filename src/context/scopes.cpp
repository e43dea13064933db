#include <krait/profile.hpp>

#include <cmath>
#include <exception>
#include <string>

#include "backend/event.hpp"
#include "backend/runtime.hpp"
#include "core/errors.hpp"
#include "core/internals.hpp"

namespace krait {
namespace {

std::string checked_name(std::string_view name) {
  if (name.empty() || name.find('\0') != std::string_view::npos) {
    detail::reject("an event or a stage needs a name, without null characters");
  }
  return std::string(name);
}

}  // namespace

ScopedEvent::ScopedEvent(const Context& context, std::string_view name, double flops, double bytes)
    : runtime_(detail::Internals::pointer(context)) {
  if (!std::isfinite(flops + bytes) || flops < 0 || bytes < 0) {
    detail::reject("event {}: flops and bytes must be finite and not negative", name);
  }
  detail::Event::begin(*runtime_->device, checked_name(name).c_str(), detail::Event::whole_scope);
  runtime_->device->profiler().add({.flops = flops, .bytes = bytes});
}

ScopedEvent::~ScopedEvent() { detail::Event::end(*runtime_->device, detail::Event::whole_scope); }

ScopedStage::ScopedStage(const Context& context, std::string_view name)
    : runtime_(detail::Internals::pointer(context)) {
  runtime_->device->push_trace_range(checked_name(name).c_str());
  runtime_->device->profiler().push_stage(name);
}

ScopedStage::~ScopedStage() {
  runtime_->device->pop_trace_range();
  try {
    runtime_->device->profiler().pop_stage();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // As in Event::end: the device's next call throws again.
  }
}

}  // namespace krait
