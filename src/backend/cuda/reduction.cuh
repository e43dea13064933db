#pragma once

// Sums across a warp, a block and a grid, each in a fixed order, so that results repeat exactly.

#include <array>
#include <cstring>

#include <krait/detail/launch.hpp>

#include "backend/cuda/cuda_device.hpp"

namespace krait::detail::gpu {

inline constexpr int warp_threads = 32;
inline constexpr unsigned whole_warp = 0xffffffffU;

__device__ inline int lane() { return static_cast<int>(threadIdx.x % warp_threads); }
__device__ inline int warp_in_block() { return static_cast<int>(threadIdx.x / warp_threads); }

/// The `value` of lane `from`, for a value of any type. The whole warp must call it.
template <class Value>
__device__ Value value_of_lane(Value value, int from) {
  static_assert(sizeof(Value) % sizeof(int) == 0);
  std::array<int, sizeof(Value) / sizeof(int)> words{};  // NOLINT(bugprone-sizeof-expression)
  memcpy(words.data(), &value, sizeof(Value));
  for (int& word : words) word = __shfl_sync(whole_warp, word, from);
  memcpy(static_cast<void*>(&value), words.data(), sizeof(Value));
  return value;
}

/// The sum over each aligned group of `lanes` lanes, in all of them.
template <class Sum>
__device__ Sum warp_sum(Sum sum, int lanes = warp_threads) {
#pragma unroll
  for (int apart = warp_threads / 2; apart > 0; apart /= 2) {
    if (apart < lanes) sum = sum + value_of_lane(sum, lane() ^ apart);
  }
  return sum;
}

/// Sums each of `values` over the warp. Lane l gets the sum of values[l % Count]. Each step halves
/// the values that a lane holds, so eight take 9 shuffles in place of 40.
template <class T, std::size_t Count>
__device__ T warp_sum_each(std::array<T, Count> values) {
#pragma unroll
  for (int half = Count / 2; half > 0; half /= 2) {
    const bool upper = (lane() & half) != 0;
#pragma unroll
    for (int g = 0; g < half; ++g) {
      const T kept = upper ? values[g + half] : values[g];
      values[g] = kept + value_of_lane(upper ? values[g] : values[g + half], lane() ^ half);
    }
  }
#pragma unroll
  for (int apart = Count; apart < warp_threads; apart *= 2) {
    values[0] += value_of_lane(values[0], lane() ^ apart);
  }
  return values[0];
}

/// Shared memory for a type with a constructor, which __shared__ does not take.
template <class Value, int Count>
__device__ Value* shared_array() {
  __shared__ alignas(Value) std::array<std::byte, Count * sizeof(Value)> bytes;
  return reinterpret_cast<Value*>(bytes.data());
}

/// The shared memory that the launch asked for.
template <class Value>
__device__ Value* dynamic_shared_array() {
  extern __shared__ int4 dynamic_shared[];  // NOLINT(modernize-avoid-c-arrays): CUDA's syntax
  return reinterpret_cast<Value*>(static_cast<int4*>(dynamic_shared));
}

/// True in the block that calls it last, which then sees what all blocks wrote before they did.
__device__ inline bool is_last_block(unsigned* counter) {
  bool last = false;
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    last = atomicInc(counter, gridDim.x - 1) == gridDim.x - 1;  // and wraps to 0
    __threadfence();
  }
  return __syncthreads_or(last ? 1 : 0) != 0;
}

/// The sum of one value from each block, in all lanes of the calling warp.
template <class Sum>
__device__ Sum sum_over_blocks(const Sum* by_block) {
  Sum sum{};
#pragma unroll 8
  for (unsigned block = lane(); block < gridDim.x; block += warp_threads) {
    sum = sum + by_block[block];
  }
  return warp_sum(sum);
}

/// One thread calls `then` with the sum of all threads' `sum`. Every thread of the grid must call
/// it.
template <class Sum, class Then>
__device__ void with_grid_sum(Sum sum, CudaDevice::Scratch scratch, const Then& then) {
  Sum* by_warp = shared_array<Sum, warp_threads>();
  Sum* by_block = static_cast<Sum*>(scratch.partial_sums);
  sum = warp_sum(sum);
  if (lane() == 0) by_warp[warp_in_block()] = sum;
  __syncthreads();
  if (warp_in_block() == 0) {
    sum = warp_sum(lane() * warp_threads < static_cast<int>(blockDim.x) ? by_warp[lane()] : Sum{});
    if (lane() == 0) by_block[blockIdx.x] = sum;
  }
  if (is_last_block(scratch.counter) && warp_in_block() == 0) {
    sum = sum_over_blocks(by_block);
    if (lane() == 0) then(sum);
  }
}

struct Nothing {
  __device__ void operator()() const {}
};

/// Sets `count` totals from each warp's sums, which lie `stride` apart in shared memory. Every
/// thread of the grid must call it. True in the block that set them, which calls `meanwhile` first.
template <class T, class Meanwhile = Nothing>
__device__ bool sum_each_over_grid(const T* by_warp, int stride, int count,
                                   CudaDevice::Scratch scratch, T* totals,
                                   const Meanwhile& meanwhile = {}) {
  const int warps = static_cast<int>(blockDim.x) / warp_threads;
  T* by_block = static_cast<T*>(scratch.partial_sums);
  __syncthreads();
  if (const int j = static_cast<int>(threadIdx.x); j < count) {
    T sum{};
#pragma unroll 8
    for (int warp = 0; warp < warps; ++warp) sum += by_warp[(warp * stride) + j];
    by_block[(j * gridDim.x) + blockIdx.x] = sum;
  }
  if (!is_last_block(scratch.counter)) return false;
  meanwhile();

  // The whole GPU waits for this, so a few lanes share a total, with all their loads in flight.
  constexpr int lanes = 8;
  constexpr int batch = 20;
  for (int done = 0; done < count; done += static_cast<int>(blockDim.x) / lanes) {
    const int j = done + (static_cast<int>(threadIdx.x) / lanes);
    T sum{};
    for (unsigned first = lane() % lanes; j < count && first < gridDim.x; first += batch * lanes) {
      std::array<T, batch> parts{};
#pragma unroll
      for (int b = 0; b < batch; ++b) {
        const unsigned block = first + (b * lanes);
        if (block < gridDim.x) parts[b] = by_block[(j * gridDim.x) + block];
      }
      for (const T part : parts) sum += part;
    }
    sum = warp_sum(sum, lanes);
    if (j < count && lane() % lanes == 0) totals[j] = sum;
  }
  return true;
}

template <class Sum, class Body, class Then>
struct Reduction {
  Index count;
  Body body;
  Then then;
  CudaDevice::Scratch scratch;

  __device__ void operator()() const {
    with_grid_sum<Sum>(body(IndexRange(thread_number(), count)), scratch, then);
  }
};

template <class Sum, class Body, class Then>
void launch_reduction(CudaDevice& device, Index count, const Body& body, const Then& then) {
  device.launch([&](const Launch& launch) {
    launch_threads(launch, count, Reduction<Sum, Body, Then>{count, body, then, device.scratch()});
  });
}

}  // namespace krait::detail::gpu
