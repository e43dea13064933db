#include "session.hpp"

#include <chrono>
#include <cstdlib>
#include <utility>

#include "backend/runtime.hpp"
#include "context/start.hpp"
#include "core/internals.hpp"

namespace krait::python {
namespace {

/// Opening a GPU's stream, memory pool and libraries takes longer than a small solve. The GIL
/// guards it.
struct IdleDevice {
  std::string request;
  std::shared_ptr<detail::Device> device;
};

IdleDevice& idle() {
  static auto* const kept = new IdleDevice;  // never destroyed, since CUDA may have ended by then
  return *kept;
}

/// Taking the GIL may wait for another thread, so it looks only now and then.
struct LookForSignals {
  static constexpr std::chrono::milliseconds period{50};

  void operator()() {
    const auto now = std::chrono::steady_clock::now();
    if (now < due) return;
    due = now + period;
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }

  std::chrono::steady_clock::time_point due = std::chrono::steady_clock::now() + period;
};

}  // namespace

Session::Session(const std::string& options, const std::optional<nb::capsule>& ranks) {
  using Ranks = std::shared_ptr<detail::Communicator>;
  const char* overrides = std::getenv("KRAIT_OPTIONS");
  if (!ranks) request_ = options + '\n' + (overrides != nullptr ? overrides : "");
  const std::shared_ptr runtime = detail::start_runtime(
      ranks ? *static_cast<Ranks*>(ranks->data()) : std::make_shared<detail::Communicator>(), {},
      options, request_ == idle().request ? std::exchange(idle(), {}).device : nullptr);
  if (runtime->device->profiler().enabled()) request_.clear();
  if (runtime->communicator->size() == 1) runtime->device->interruption = LookForSignals();
  // NOLINTNEXTLINE(modernize-make-unique): a Context can't be moved
  context_.reset(new Context(detail::Internals::make<Context>(runtime)));
}

// NOLINTNEXTLINE(bugprone-exception-escape): only a context that was moved from throws
Session::~Session() {
  std::shared_ptr device = detail::state_of(*context_).device;
  context_.reset();
  if (!request_.empty() && device.use_count() == 1)
    idle() = IdleDevice{request_, std::move(device)};
}

void Session::close_idle_device() { idle() = {}; }

Session::OnStream::OnStream(Context& context, Stream stream)
    : context_(&context), before_(context.stream()) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (stream != 0) context.set_stream(reinterpret_cast<CUstream_st*>(stream));
}

Session::OnStream::~OnStream() {
  try {
    context_->set_stream(before_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
                            // The next call meets the device's failure too.
  }
}

}  // namespace krait::python
