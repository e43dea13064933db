#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "backend/buffer.hpp"
#include "backend/kernels.hpp"

namespace krait::detail::cpu {
namespace {

constexpr int digit_bits = 11;  // few enough places to write to that they stay in cache

/// One pass of a radix sort.
void sort_by_digit(const SortByKey& from, const SortByKey& to, int shift) {
  const auto digit = [&](Index i) { return (from.keys[i] >> shift) & ((1U << digit_bits) - 1); };
  std::vector<Index> places(1U << digit_bits);
  for (Index i = 0; i < from.count; ++i) ++places[digit(i)];
  for (Index sum = 0; Index& place : places) sum += std::exchange(place, sum);
  for (Index i = 0; i < from.count; ++i) {
    const Index place = places[digit(i)]++;
    to.keys[place] = from.keys[i];
    to.positions[place] = from.positions[i];
  }
}

}  // namespace

void execute(CpuDevice& device, const ExclusiveScan& job) {
  device.in_sequence([&] {
    Index sum = 0;
    for (Index i = 0; i < job.count; ++i) sum += std::exchange(job.values[i], sum);
  });
}

void execute(CpuDevice& device, const SortByKey& job) {
  const Buffer<std::uint64_t> spare_keys(device, job.count);
  const Buffer<Index> spare_positions(device, job.count);
  device.in_sequence([&] {
    SortByKey from = job;
    SortByKey to{spare_keys.data(), spare_positions.data(), job.count, job.key_bits};
    for (int shift = 0; shift < job.key_bits; shift += digit_bits) {
      sort_by_digit(from, to, shift);
      std::swap(from, to);
    }
    if (from.keys == job.keys) return;
    std::copy_n(from.keys, job.count, job.keys);
    std::copy_n(from.positions, job.count, job.positions);
  });
}

}  // namespace krait::detail::cpu
