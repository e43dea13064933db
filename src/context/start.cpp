#include "context/start.hpp"

#include <cstdlib>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/rank_group.hpp"
#include "core/errors.hpp"
#include "core/internals.hpp"
#include "core/option_database.hpp"
#include "core/registry.hpp"
#include "core/stopwatch.hpp"

namespace krait::detail {
namespace {

Options read_options(std::span<const char* const> command, std::string_view defaults) {
  auto database = std::make_shared<OptionDatabase>();
  if (const char* text = std::getenv("KRAIT_OPTIONS")) database->user->add_text(text);
  if (!command.empty()) {
    database->user->add_words(std::vector<std::string>(command.begin() + 1, command.end()));
  }
  return Internals::make<Options>(std::move(database)).with_defaults(defaults);
}

bool read_gpu_aware_mpi(const Runtime& runtime) {
  const bool wanted = runtime.options.flag("-use_gpu_aware_mpi", false,
                                           "Hand MPI device memory, not a copy on the host");
  runtime.communicator->share_errors([&] {
    if (wanted && !runtime.communicator->reaches_device_memory()) {
      reject(
          "-use_gpu_aware_mpi: this MPI can't reach a GPU's memory. Leave the option out, or use "
          "an Open MPI or MPICH that is built with CUDA support and has it switched on");
    }
  });
  return wanted;
}

/// The other members of a group open their GPU only if the program has work for it.
void open_devices(Runtime& runtime) {
  if (RankGroup* group = runtime.group.get()) {
    group->on_owner([&] {
      group->open(runtime.device);
      group->link = open_link(*runtime.among_owners());
    });
    return;
  }
  runtime.communicator->share_errors([&] { runtime.device->open(); });
  runtime.link = open_link(runtime);
}

}  // namespace

std::shared_ptr<Runtime> start_runtime(std::shared_ptr<Communicator> communicator,
                                       std::span<const char* const> command,
                                       std::string_view defaults, std::shared_ptr<Device> device) {
  Stopwatch whole_start;
  auto runtime =
      std::make_shared<Runtime>(read_options(command, defaults), std::move(communicator));
  const Options& options = runtime->options;
  runtime->preconditioners = std::make_shared<Registry>();
  runtime->methods = std::make_shared<Registry>();
  runtime->command = fmt::to_string(fmt::join(command, " "));
  runtime->wants_help = options.flag("-help", false, "List the options");
  options.text("-options_file", "none", "Read more options from a file, at this place in the line");
  runtime->warns_of_unused_options =
      options.flag("-options_left", !command.empty(), "Warn of unused options at the end");
  const bool collects =
      options.flag("-log_collect", false, "Keep a profile for the program to read");
  runtime->profile_destination =
      read_destination(options, *runtime->communicator, "-log_view",
                       "Print the profile at the end; or :FILE, or json:FILE", {"ascii", "json"});
  runtime->gpu_aware_mpi = read_gpu_aware_mpi(*runtime);
  runtime->most_narrow_entries =
      runtime->options.integer("-mat_wide_above", max_local_count,
                               "A CSR matrix with more entries on a rank has 64-bit offsets",
                               {.least = 1, .most = max_local_count});
  Stopwatch watch;
  runtime->device = choose_device(*runtime, std::move(device));

  Profiler& profiler = runtime->device->profiler();
  if (collects || runtime->profile_destination) profiler.start(*runtime->device);
  const double starting_mpi = runtime->communicator->seconds_to_start;
  if (starting_mpi > 0) profiler.add_host_time("MPIInit", starting_mpi);
  if (runtime->device->is_cuda()) profiler.add_host_time("CUDAInit", watch.lap());
  runtime->group = choose_group(*runtime);
  open_devices(*runtime);
  if (collects || runtime->profile_destination)
    profiler.add_start_up(starting_mpi + whole_start.lap());
  return runtime;
}

}  // namespace krait::detail
