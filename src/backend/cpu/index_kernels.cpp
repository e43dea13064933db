#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "backend/buffer.hpp"
#include "backend/kernels.hpp"

namespace krait::detail::cpu {
namespace {

constexpr int digit_bits = 11;  // few enough places to write to that they stay in cache

/// One pass of a radix sort. Each thread counts its own part's digits, and then moves that part.
template <class Key>
void sort_by_digit(CpuDevice& device, const SortByKey<Key>& from, const SortByKey<Key>& to,
                   int shift) {
  constexpr std::size_t digits = 1U << digit_bits;
  const auto digit = [keys = from.keys, shift](Index i) { return (keys[i] >> shift) % digits; };
  std::vector places(device.threads(), std::vector<Index>(digits));
  device.in_parallel(from.count, [&](int part, IndexRange range) {
    for (const Index i : range) ++places[part][digit(i)];
  });
  Index sum = 0;
  for (std::size_t d = 0; d < digits; ++d) {
    for (std::vector<Index>& of_part : places) sum += std::exchange(of_part[d], sum);
  }
  device.in_parallel(from.count, [&](int part, IndexRange range) {
    for (const Index i : range) {
      const Index place = places[part][digit(i)]++;
      to.keys[place] = from.keys[i];
      to.positions[place] = from.positions[i];
    }
  });
}

}  // namespace

void execute(CpuDevice& device, const ExclusiveScan& job) {
  std::vector<Index> starts(device.threads() + 1);
  if (device.threads() > 1) {
    device.in_parallel(job.count, [&](int part, IndexRange range) {
      starts[part + 1] = std::reduce(job.values + *range.begin(), job.values + *range.end());
    });
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  device.in_parallel(job.count, [&](int part, IndexRange range) {
    Index sum = starts[part];
    for (const Index i : range) sum += std::exchange(job.values[i], sum);
  });
}

template <class Key>
void execute(CpuDevice& device, const SortByKey<Key>& job) {
  const Buffer<Key> spare_keys(device, job.count);
  const Buffer<Index> spare_positions(device, job.count);
  SortByKey<Key> from = job;
  SortByKey<Key> to{spare_keys.data(), spare_positions.data(), job.count, job.key_bits};
  for (int shift = job.sorted_bits; shift < job.key_bits; shift += digit_bits) {
    sort_by_digit(device, from, to, shift);
    std::swap(from, to);
  }
  if (from.keys == job.keys) return;
  std::copy_n(from.keys, job.count, job.keys);
  std::copy_n(from.positions, job.count, job.positions);
}

template void execute(CpuDevice&, const SortByKey<std::uint32_t>&);
template void execute(CpuDevice&, const SortByKey<std::uint64_t>&);

}  // namespace krait::detail::cpu
