#include "contexts.hpp"

#include <sched.h>

#include <algorithm>
#include <string>
#include <vector>

#include <krait/mpi.hpp>

#include "gpu.hpp"
#include "objects.hpp"

namespace krait::petsc {
namespace {

int ranks_sharing_cores = 1;

std::unique_ptr<Context> context_with(PetscObject owner, const Settings& options) {
  std::vector<std::string> words{"libkrait_petsc"};
  for (const auto& [name, value] : options) {
    words.push_back('-' + name);
    if (!value.empty()) words.push_back(value);
  }
  std::vector<const char*> command(words.size());
  std::ranges::transform(words, command.begin(), &std::string::c_str);
  // NOLINTNEXTLINE(modernize-make-unique): a Context can't be moved
  return std::unique_ptr<Context>(new Context(
      make_context(PetscObjectComm(owner), static_cast<int>(command.size()), command.data())));
}

}  // namespace

void count_ranks_sharing_cores() {
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(PETSC_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  int ranks = 0;
  MPI_Comm_size(node, &ranks);
  cpu_set_t own{};
  sched_getaffinity(0, sizeof(own), &own);
  std::vector<cpu_set_t> cores(ranks);
  MPI_Allgather(&own, sizeof(own), MPI_BYTE, cores.data(), sizeof(own), MPI_BYTE, node);
  MPI_Comm_free(&node);
  const auto overlaps = [&](cpu_set_t other) {
    CPU_AND(&other, &other, &own);
    return CPU_COUNT(&other) > 0;
  };
  ranks_sharing_cores = std::max(1, static_cast<int>(std::ranges::count_if(cores, overlaps)));
}

std::unique_ptr<Context> context_for(PetscObject owner, const Settings& options) {
  Settings all = options;
  if (ranks_sharing_cores > 1)
    all.emplace("cpu_sharing_ranks", std::to_string(ranks_sharing_cores));
  std::unique_ptr<Context> context = context_with(owner, all);
  if (!is_on_other_gpu(*context, owner)) return context;
  all.emplace("cuda_set_device", std::to_string(petscs_gpu()));
  return context_with(owner, all);
}

bool is_on_other_gpu(const Context& context, PetscObject owner) {
  return on_any_rank(owner, context.uses_cuda() && petscs_gpu() >= 0 && !shares_gpu(context) &&
                                context.options().integer("-cuda_set_device", -1, "") < 0);
}

}  // namespace krait::petsc
