#include <krait/context.hpp>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <utility>

#include <fmt/core.h>

#include "context/start.hpp"
#include "core/internals.hpp"
#include "core/option_database.hpp"
#include "core/output_file.hpp"
#include "core/report.hpp"
#include "core/world.hpp"

namespace krait {
namespace detail {
namespace {

Report make_report(const Runtime& runtime) {
  Device& device = *runtime.device;
  Communicator& communicator = *runtime.communicator;
  Profile profile;
  communicator.share_errors([&] { profile = device.profiler().finish(); });

  const auto peak = [&](Memory side) {
    return static_cast<double>(std::ranges::max(communicator.gather_all(device.peak_bytes(side))));
  };
  Report report;
  report.command = runtime.command;
  report.device = device.description();
  report.peak_device_bytes = peak(Memory::device);
  report.peak_host_bytes = peak(Memory::host);
  merge_profiles(communicator, profile, report);
  return report;
}

void write_report(const Runtime& runtime, const Destination& destination) {
  Report report = make_report(runtime);
  runtime.communicator->share_errors([&] {
    if (runtime.communicator->rank() != 0) return;
    auto [bandwidth, basis] = runtime.device->bandwidth();
    report.bandwidth = bandwidth;
    report.bandwidth_basis = std::move(basis);
    const std::string text = destination.format == "json" ? as_json(report) : as_text(report);
    if (destination.file.empty()) {
      runtime.print(text);
      return;
    }
    OutputFile file(destination.file);
    file.write(text);
    file.commit();
  });
}

}  // namespace
}  // namespace detail

Context::Context(std::shared_ptr<detail::Runtime> state)
    : state_(std::move(state)), exceptions_at_start_(std::uncaught_exceptions()) {}

Context::Context(int argc, const char* const* argv)
    : Context(detail::start_runtime(detail::join_world(), {argv, argv + argc}, {})) {}

Context::Context(std::string_view options)
    : Context(detail::start_runtime(detail::join_world(), {}, options)) {}

Context::~Context() {
  if (std::uncaught_exceptions() > exceptions_at_start_) return;
  try {
    finish();
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "error: %s\n", error.what()));
  }
}

const Options& Context::options() const { return state_->options; }
bool Context::wants_help() const { return state_->wants_help; }
bool Context::uses_cuda() const { return state_->device->is_cuda(); }
int Context::cuda_device() const { return state_->device->gpu_number(); }
CUstream_st* Context::stream() const { return state_->device->stream(); }
void Context::synchronize() const { state_->device->synchronize(); }
int Context::rank() const { return state_->communicator->rank(); }
int Context::ranks() const { return state_->communicator->size(); }
void Context::print_line(std::string_view line) const { state_->print(fmt::format("{}\n", line)); }

void Context::finish() {
  if (std::exchange(state_->finished, true)) return;
  synchronize();
  const detail::OptionDatabase& database = detail::state_of(options());
  if (wants_help()) state_->print(database.help());
  if (state_->profile_destination) detail::write_report(*state_, *state_->profile_destination);
  for (const std::string& warning : database.warnings()) state_->warn(warning);
}

}  // namespace krait
