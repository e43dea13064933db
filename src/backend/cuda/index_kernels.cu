// The only uses of CUB's device-wide algorithms, which are slow to compile.

#include <algorithm>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "backend/buffer.hpp"
#include "backend/cuda/status.cuh"
#include "backend/kernels.hpp"

namespace krait::detail::gpu {
namespace {

/// Calls a CUB algorithm twice: to ask how much workspace it needs, and with that workspace.
template <class Algorithm>
void with_workspace(CudaDevice& device, const char* doing, const Algorithm& algorithm) {
  const CudaDevice::Current current(device);
  std::size_t bytes = 0;
  check(algorithm(nullptr, bytes), doing);
  const Buffer<std::byte> workspace(device, std::max<std::size_t>(bytes, 1));
  check(algorithm(workspace.data(), bytes), doing);
}

template <class T>
void move_result(CudaDevice& device, cub::DoubleBuffer<T>& sorted, T* target, Index count) {
  if (sorted.Current() == target) return;
  check(cudaMemcpyAsync(target, sorted.Current(), count * sizeof(T), cudaMemcpyDeviceToDevice,
                        device.stream()),
        "sorting");
}

}  // namespace

void execute(CudaDevice& device, const ExclusiveScan& job) {
  with_workspace(device, "scanning", [&](void* workspace, std::size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(workspace, bytes, job.values, job.values, job.count,
                                         device.stream());
  });
}

template <class Key>
void execute(CudaDevice& device, const SortByKey<Key>& job) {
  const Buffer<Key> spare_keys(device, job.count);
  const Buffer<Index> spare_positions(device, job.count);
  cub::DoubleBuffer keys(job.keys, spare_keys.data());
  cub::DoubleBuffer positions(job.positions, spare_positions.data());
  with_workspace(device, "sorting", [&](void* workspace, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(workspace, bytes, keys, positions, job.count,
                                           job.sorted_bits, job.key_bits, device.stream());
  });
  move_result(device, keys, job.keys, job.count);
  move_result(device, positions, job.positions, job.count);
}

template void execute(CudaDevice&, const SortByKey<std::uint32_t>&);
template void execute(CudaDevice&, const SortByKey<std::uint64_t>&);

}  // namespace krait::detail::gpu
