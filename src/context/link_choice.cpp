#include "context/start.hpp"

#include <string>

#include "backend/cuda/nccl_library.hpp"
#include "backend/cuda/nccl_link.hpp"
#include "core/errors.hpp"
#include "core/stopwatch.hpp"

namespace krait::detail {
namespace {

[[maybe_unused]] std::shared_ptr<Link> open_nccl([[maybe_unused]] const Runtime& runtime) {
  std::shared_ptr<Link> link;
  Stopwatch watch;
  if constexpr (built_with_cuda) link = make_nccl_link(*runtime.communicator, runtime.device);
  runtime.device->profiler().add_host_time("NCCLInit", watch.lap());
  return link;
}

/// Null unless each rank has a GPU of its own, and NCCL.
std::shared_ptr<Link> open_nccl_if_it_suits(const Runtime& runtime) {
  if constexpr (built_with_cuda) {
    Communicator& ranks = *runtime.communicator;
    if (ranks.any(ranks.ranks_on_node_with(identity_of_gpu(*runtime.device)).size() > 1) ||
        ranks.any(nccl::library().is_absent()))
      return nullptr;
    try {
      return open_nccl(runtime);
    } catch (const Error& error) {
      runtime.warn(fmt::format("messages go through MPI, because {}. -comm_type mpi silences this",
                               error.what()));
    }
  }
  return nullptr;
}

}  // namespace

std::shared_ptr<Link> open_link(const Runtime& runtime) {
  const std::string type = runtime.options.choice(
      "-comm_type", "auto", "What GPUs talk through; auto is nccl if each rank has its own",
      {"auto", "nccl", "mpi"});
  Communicator& ranks = *runtime.communicator;
  if (ranks.size() == 1 || type == "mpi") return nullptr;
  const bool all_have_gpus = !ranks.any(!runtime.device->is_cuda());
  if (type == "auto")
    return all_have_gpus && !runtime.gpu_aware_mpi ? open_nccl_if_it_suits(runtime) : nullptr;

  if (!all_have_gpus) reject("-comm_type nccl needs a GPU on every rank");
  if constexpr (built_with_cuda) {
    ranks.share_errors([] {
      if (!has_nccl()) reject("-comm_type nccl: {}", nccl::library().failure());
    });
    try {
      return open_nccl(runtime);
    } catch (const Error& error) {
      fail(error.kind(),
           "-comm_type nccl: {}. Each rank needs a GPU of its own; NCCL_DEBUG=WARN shows the cause",
           error.what());
    }
  }
  return nullptr;
}

}  // namespace krait::detail
