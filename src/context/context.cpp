#include <krait/context.hpp>

#include <cstdio>
#include <exception>
#include <utility>

#include <fmt/core.h>

#include <krait/profile.hpp>

#include "backend/rank_group.hpp"
#include "context/start.hpp"
#include "core/errors.hpp"
#include "core/internals.hpp"
#include "core/option_database.hpp"
#include "core/output_file.hpp"
#include "core/report.hpp"
#include "core/world.hpp"

namespace krait {
namespace detail {
namespace {

/// On the first rank only.
std::string report_as(const Runtime& runtime, ProfileFormat format) {
  Device& device = *runtime.device;
  Communicator& communicator = *runtime.communicator;
  Profile profile;
  communicator.share_errors([&] { profile = device.profiler().so_far(); });

  const auto peak = [&](Memory side) {
    return communicator.largest(static_cast<double>(device.peak_bytes(side)));
  };
  Report report;
  report.command = runtime.command;
  report.device = device.description();
  const RankGroup* group = runtime.group.get();
  if (group != nullptr)
    report.device += fmt::format(", owned for a group of {}", group->members().size());
  if (const auto& link = group != nullptr ? group->link : runtime.link)
    report.device += ", linked by " + link->name();
  report.peak_device_bytes = peak(Memory::device);
  report.peak_host_bytes = peak(Memory::host);
  merge_profiles(communicator, profile, report);

  std::string text;
  communicator.share_errors([&] {
    if (communicator.rank() != 0) return;
    auto [bandwidth, basis] = device.bandwidth();
    report.bandwidth = bandwidth;
    report.bandwidth_basis = std::move(basis);
    text = format == ProfileFormat::json ? as_json(report) : as_text(report);
  });
  return text;
}

void write_report(const Runtime& runtime, const Destination& destination) {
  const std::string text =
      report_as(runtime, destination.format == "json" ? ProfileFormat::json : ProfileFormat::text);
  runtime.communicator->share_errors([&] {
    if (runtime.communicator->rank() != 0) return;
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
    : Context(detail::start_runtime(detail::join_world_if_running(), {}, options)) {}

Context::~Context() {
  if (std::uncaught_exceptions() > exceptions_at_start_) return;
  try {
    finish();
  } catch (const std::exception& error) {
    if (!state_->profile_destination && state_->command.empty()) return;  // no one asked
    static_cast<void>(std::fprintf(stderr, "error: %s\n", error.what()));
  }
}

const Options& Context::options() const { return state_->options; }
bool Context::wants_help() const { return state_->wants_help; }
bool Context::uses_cuda() const { return state_->device->is_cuda(); }
int Context::cuda_device() const { return state_->device->gpu_number(); }
CUstream_st* Context::stream() const { return state_->device->stream(); }
void Context::set_stream(CUstream_st* stream) { state_->device->set_stream(stream); }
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
  state_->device->profiler().stop();
  if (state_->warns_of_unused_options) {
    for (const std::string& warning : database.warnings()) state_->warn(warning);
  }
  state_->output->require_written();
}

std::string profile_report(const Context& context, ProfileFormat format) {
  const detail::Runtime& runtime = detail::state_of(context);
  if (!runtime.device->profiler().enabled()) {
    detail::reject(
        "this context keeps no profile: make it with -log_collect, and ask before its end");
  }
  return detail::report_as(runtime, format);
}

std::string_view version() { return KRAIT_VERSION; }

}  // namespace krait
