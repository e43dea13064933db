#pragma once

// Loops over the entries of panels. A body takes a row and a column. A body should be a struct,
// since the host would call a lambda of nvcc's through a pointer.

#include <array>
#include <tuple>
#include <vector>

#include "backend/for_each.hpp"
#include "backend/kernels.hpp"

namespace krait::detail {

#ifdef __CUDACC__
namespace gpu {

/// Each thread stays in one column.
template <class Body>
__device__ void walk_down_column(Index rows, const Body& body) {
  const Index step = static_cast<Index>(gridDim.x * blockDim.x) / panel_width;
  for (Index row = thread_number() / panel_width; row < rows; row += step)
    body(row, lane() % panel_width);
}

template <class Body>
struct OverPanel {
  Index rows;
  Body body;

  __device__ void operator()() const { walk_down_column(rows, body); }
};

template <class Body>
void launch_over_panel(CudaDevice& device, Index rows, const Body& body) {
  device.launch([&](const Launch& launch) {
    launch_threads(launch, GlobalIndex{rows} * panel_width, OverPanel<Body>{rows, body});
  });
}

template <class T, int Count, class Body>
struct ColumnSums {
  static constexpr int totals_count = Count * panel_width;

  Index rows;
  Body body;
  T* totals;
  CudaDevice::Scratch scratch;

  __device__ void operator()() const {
    std::array<T, Count> sums{};
    walk_down_column(rows, [&](Index row, int column) {
      const std::array<T, Count> terms = body(row, column);
#pragma unroll
      for (int k = 0; k < Count; ++k) sums[k] += terms[k];
    });
    T* by_warp = shared_array<T, totals_count * default_block_threads / warp_threads>();
#pragma unroll
    for (int k = 0; k < Count; ++k) {
      const T sum = sums[k] + value_of_lane(sums[k], lane() ^ panel_width);
      if (lane() < panel_width)
        by_warp[(warp_in_block() * totals_count) + (k * panel_width) + lane()] = sum;
    }
    sum_each_over_grid(by_warp, totals_count, totals_count, scratch, totals);
  }
};

}  // namespace gpu
#endif

template <class Body>
void for_each_in_panel(Device& device, Index rows, const Body& body) {
#ifdef __CUDACC__
  if (device.is_cuda()) {
    gpu::launch_over_panel(as_cuda(device), rows, body);
    return;
  }
#endif
  const auto walk = [&](int /*part*/, IndexRange range) {
    const Body own = body;  // a local copy, which no store can alias
    for (const Index row : range) {
      for (int column = 0; column < panel_width; ++column) own(row, column);
    }
  };
  as_cpu(device).in_parallel(rows, walk, panel_width);
}

/// `body` returns an array of terms. Each term is summed down each column, in a fixed order, into
/// its row of `totals`, which is a small panel on the device.
template <class T, class Body>
void sum_columns(Device& device, Index rows, const Body& body, T* totals) {
  constexpr int count = std::tuple_size_v<std::invoke_result_t<Body, Index, int>>;
#ifdef __CUDACC__
  if (device.is_cuda()) {
    constexpr GlobalIndex most_blocks =
        CudaDevice::Scratch::bytes / (sizeof(T) * count * panel_width);
    constexpr GlobalIndex rows_a_thread = 4;  // since the last block has to add up all blocks
    const GlobalIndex threads = std::min(GlobalIndex{rows} * panel_width / rows_a_thread,
                                         most_blocks * default_block_threads);
    as_cuda(device).launch([&](const Launch& launch) {
      launch_threads(
          launch, threads,
          gpu::ColumnSums<T, count, Body>{rows, body, totals, as_cuda(device).scratch()});
    });
    return;
  }
#endif
  using Sums = std::array<T, std::size_t{count} * panel_width>;
  std::vector<Sums> by_part(as_cpu(device).threads());
  const auto walk = [&](int part, IndexRange range) {
    const Body own = body;
    Sums sums{};
    for (const Index row : range) {
      for (int column = 0; column < panel_width; ++column) {
        const std::array<T, count> terms = own(row, column);
        for (int k = 0; k < count; ++k) sums[panel_entry(k, column)] += terms[k];
      }
    }
    by_part[part] = sums;
  };
  as_cpu(device).in_parallel(rows, walk, panel_width);
  for (int i = 0; i < count * panel_width; ++i) {
    totals[i] = T{};
    for (const Sums& sums : by_part) totals[i] += sums[i];
  }
}

}  // namespace krait::detail
