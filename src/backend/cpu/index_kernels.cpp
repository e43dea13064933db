#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "backend/kernels.hpp"

namespace krait::detail::cpu {

void execute(CpuDevice& device, const ExclusiveScan& job) {
  device.in_sequence([&] {
    Index sum = 0;
    for (Index i = 0; i < job.count; ++i) sum += std::exchange(job.values[i], sum);
  });
}

void execute(CpuDevice& device, const SortByKey& job) {
  device.in_sequence([&] {
    using Pair = std::pair<std::uint64_t, Index>;
    std::vector<Pair> pairs(job.count);
    for (Index i = 0; i < job.count; ++i) pairs[i] = {job.keys[i], job.positions[i]};
    std::ranges::stable_sort(pairs, {}, &Pair::first);
    for (Index i = 0; i < job.count; ++i) std::tie(job.keys[i], job.positions[i]) = pairs[i];
  });
}

}  // namespace krait::detail::cpu
