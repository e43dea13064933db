#pragma once

// A whole sweep is one launch, in which a warp takes a node and waits for the nodes that it needs.

#include <algorithm>

#include <cuda/atomic>

#include "backend/buffer.hpp"
#include "backend/cuda/reduction.cuh"
#include "backend/cuda/status.cuh"
#include "backend/kernels.hpp"

namespace krait::detail::gpu {

/// A node's rows take their `slot`s in the order in which they are solved.
__device__ inline Index row_of(const SweepOrder& order, Index node, int slot) {
  return (node * order.node_rows) + (order.downward ? slot : order.node_rows - 1 - slot);
}

/// Deals nodes to warps in order. A warp waits only for nodes that running warps already hold, so
/// a sweep can't deadlock, however few of its blocks the GPU runs at once.
struct NodeQueue {
  SweepOrder order;
  Index count;
  unsigned* counter;

  /// The warp's next node, or -1 once there is none, after which it must not ask again.
  __device__ Index next() const {
    const unsigned tickets = count + (gridDim.x * blockDim.x / warp_threads);
    unsigned ticket = 0;
    if (lane() == 0) ticket = atomicInc(counter, tickets - 1);  // the last one wraps it to 0
    const auto place = static_cast<Index>(value_of_lane(ticket, 0));
    if (place >= count) return -1;
    if (order.nodes != nullptr) return order.nodes[place];
    return order.downward ? place : count - 1 - place;
  }

  /// Warps for a few levels at once. Any more would only slow the others with their polling.
  int blocks(const Launch& launch) const {
    constexpr GlobalIndex levels_ahead = 8;
    const GlobalIndex warps = order.levels > 0 ? levels_ahead * count / order.levels : count;
    return blocks_for(launch, std::min<GlobalIndex>(warps, count) * warp_threads);
  }
};

inline NodeQueue queue_for(const CudaDevice& device, Index rows, const SweepOrder& order) {
  return {.order = order, .count = rows / order.node_rows, .counter = device.scratch().counter};
}

using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;

__device__ inline void poll(int& flag) {
  while (Flag(flag).load(cuda::memory_order_relaxed) == 0) __nanosleep(64);
}

/// Shows all that was written before the polled flags were released. It empties the
/// multiprocessor's cache, so it is not part of each load.
__device__ inline void acquire_polled() {
  cuda::atomic_thread_fence(cuda::memory_order_acquire, cuda::thread_scope_device);
}

template <class Team, class Awaited, class Pattern, class Body>
struct SweepKernel {
  Pattern triangle;
  NodeQueue queue;
  int* done;  // by node
  bool is_eager;
  Body body;

  __device__ void wait_for_all(Index node) const {
    const int node_rows = queue.order.node_rows;
    for (Index row = node * node_rows; row < (node + 1) * node_rows; ++row) {
      for (Index p = triangle.begins[row] + lane(); p < triangle.ends[row]; p += warp_threads) {
        if (const Index needed = triangle.columns[p] / node_rows; needed != node)
          poll(done[needed]);
      }
    }
    acquire_polled();
    __syncwarp();
  }

  __device__ void operator()() const {
    const int node_rows = queue.order.node_rows;
    for (Index node = queue.next(); node >= 0; node = queue.next()) {
      if (!is_eager) wait_for_all(node);
      for (int r = 0; r < node_rows; ++r) {
        body(row_of(queue.order, node, r), Team{lane(), warp_threads},
             Awaited{is_eager ? done : nullptr, node_rows, node});
        __syncwarp();
      }
      if (lane() == 0) Flag(done[node]).store(1, cuda::memory_order_release);
    }
  }
};

template <class Team, class Awaited, class Pattern, class Body>
void launch_sweep(CudaDevice& device, const Pattern& triangle, const SweepOrder& order,
                  bool is_eager, const Body& body) {
  const NodeQueue queue = queue_for(device, triangle.rows, order);
  if (queue.count == 0) return;
  const Buffer<int> done(device, queue.count);
  check(cudaMemsetAsync(done.data(), 0, done.size() * sizeof(int), device.stream()),
        "starting a sweep");
  device.launch([&](const Launch& launch) {
    const int blocks = is_eager ? blocks_for(launch, GlobalIndex{queue.count} * warp_threads)
                                : queue.blocks(launch);
    launch_blocks(
        launch, blocks,
        SweepKernel<Team, Awaited, Pattern, Body>{triangle, queue, done.data(), is_eager, body});
  });
}

}  // namespace krait::detail::gpu
