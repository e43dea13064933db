#include "context/start.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include "backend/cuda/nccl_link.hpp"
#include "backend/rank_group.hpp"
#include "core/errors.hpp"

namespace krait::detail {
namespace {

/// The rank that is to own this rank's device. With no `group_size`, each CPU rank is its own.
int find_owner(const Runtime& runtime, int group_size) {
  Communicator& ranks = *runtime.communicator;
  std::uint64_t device = 0;
  if constexpr (built_with_cuda) {
    ranks.share_errors([&] {
      if (runtime.device->is_cuda()) device = identity_of_gpu(*runtime.device);
    });
  }
  const std::vector<int> sharing = ranks.ranks_on_node_with(device);
  if (group_size == 0) group_size = runtime.device->is_cuda() ? ranks.size() : 1;
  const auto place = std::ranges::find(sharing, ranks.rank()) - sharing.begin();
  return sharing.at(place - (place % group_size));
}

}  // namespace

std::shared_ptr<RankGroup> make_group(Communicator& ranks, int owner) {
  const std::shared_ptr members = ranks.split(owner);
  const std::shared_ptr owners =
      ranks.split(owner == ranks.rank() ? std::optional(0) : std::nullopt);
  std::shared_ptr<RankGroup> group;
  ranks.share_errors([&] { group = std::make_shared<RankGroup>(members, owners, ranks.rank()); });
  return group;
}

std::shared_ptr<RankGroup> choose_group(const Runtime& runtime) {
  const int group_size = runtime.options.integer(
      "-comm_group_size", 0,
      "The most ranks that hand their rows to one of them; 0 is all that share a GPU",
      {.least = 0});
  Communicator& ranks = *runtime.communicator;
  if (ranks.size() == 1) return nullptr;
  const int owner = find_owner(runtime, group_size);
  if (!ranks.any(owner != ranks.rank())) return nullptr;
  try {
    return make_group(ranks, owner);
  } catch (const Error& error) {
    runtime.warn(
        fmt::format("each rank solves for its own rows, because {}. -comm_group_size 1 "
                    "silences this",
                    error.what()));
    return nullptr;
  }
}

}  // namespace krait::detail
