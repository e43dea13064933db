#pragma once

#include "backend/buffer.hpp"
#include "backend/cuda/cuda_device.hpp"
#include "backend/cuda/status.cuh"

namespace krait::detail::gpu {

/// Rows that one kernel leaves to the next, in no order. Without `rows`, it stands for all.
struct RowList {
  Index* rows = nullptr;
  Index* count = nullptr;

  __device__ Index size(Index all) const { return rows != nullptr ? *count : all; }
  __device__ Index operator[](Index k) const { return rows != nullptr ? rows[k] : k; }
  __device__ void add(Index row) const { rows[atomicAdd(count, 1)] = row; }
};

/// The memory of one, which starts empty.
class RowListStore {
 public:
  RowListStore(CudaDevice& device, Index rows) : memory_(device, rows + 2) {
    device.while_current([&] {
      check(cudaMemsetAsync(memory_.data(), 0, 2 * sizeof(Index), device.stream()),
            "starting a product");
    });
  }

  RowList list() const { return {memory_.data() + 2, memory_.data()}; }

  /// Another count that starts at 0, which saves a launch to clear it.
  Index* spare_count() const { return memory_.data() + 1; }

 private:
  Buffer<Index> memory_;
};

/// The most entries of a row of A, and of A B, that one thread takes by itself.
inline constexpr Index short_row = 64;
inline constexpr Index short_result = 32;

/// Whether a thread for each row of a product will keep the GPU busy, and mostly find them short.
inline bool suits_single_threads(const CudaDevice& device, Index rows, double terms) {
  return rows > 128 * device.multiprocessors() && terms < short_row;
}

}  // namespace krait::detail::gpu
