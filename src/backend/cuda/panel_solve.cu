// A triangular solve for a panel. As for one vector, a warp polls the entries of x themselves.

#include <array>

#include "backend/cuda/marker.cuh"
#include "backend/cuda/sweep.cuh"
#include "backend/panel_loops.hpp"

namespace krait::detail::gpu {
namespace {

template <class T>
struct MarkPanel {
  T* x;

  __device__ void operator()(Index row, int column) const { mark(x + panel_entry(row, column)); }
};

/// A warp takes a node. Each lane takes one vector, and every second entry of a row.
template <class T>
struct PanelSolveKernel {
  static constexpr int halves = warp_threads / panel_width;
  static constexpr int held = 8;

  PanelSolve<T> job;
  NodeQueue queue;

  /// Of this lane's entries among those that are `nearest` or a few more places from the diagonal.
  __device__ T sum_of(Index begin, Index end, Index nearest) const {
    const T* x = job.x + (lane() % panel_width);
    std::array<T, held> values{};
    std::array<std::size_t, held> places{};
    std::array<T, held> solved{};
#pragma unroll
    for (int k = 0; k < held; ++k) {
      const Index distance = nearest + (k * halves) + (lane() / panel_width);
      if (distance >= end - begin) continue;
      const Index p = job.order.downward ? end - 1 - distance : begin + distance;
      values[k] = job.triangle.values[p];
      places[k] = panel_entry(job.triangle.columns[p], 0);
      solved[k] = poll(x + places[k]);
    }
    while (poll_missing(solved, x, places)) {
    }
    T sum{};
#pragma unroll
    for (int k = 0; k < held; ++k) sum += values[k] * solved[k];
    return sum;
  }

  __device__ void solve(Index row) const {
    const std::size_t own = panel_entry(row, lane() % panel_width);
    const T b = job.b[own];
    const T scale = job.inverse_diagonal != nullptr ? job.inverse_diagonal[row] : T{1};
    const Index begin = job.triangle.begins[row];
    const Index end = job.triangle.ends[row];
    // The rows near the diagonal are likely to be solved last.
    constexpr int batch = held * halves;
    T sum{};
    for (Index nearest = (end - begin - 1) / batch * batch; nearest >= 0; nearest -= batch)
      sum += sum_of(begin, end, nearest);
    sum += value_of_lane(sum, lane() ^ panel_width);
    if (lane() < panel_width) publish(job.x + own, (b - sum) * scale);
  }

  __device__ void operator()() const {
    for (Index node = queue.next(); node >= 0; node = queue.next()) {
      for (int r = 0; r < job.order.node_rows; ++r) solve(row_of(job.order, node, r));
    }
  }
};

}  // namespace

template <class T>
void execute(CudaDevice& device, const PanelSolve<T>& job) {
  const NodeQueue queue = queue_for(device, job.triangle.rows, job.order);
  launch_over_panel(device, job.triangle.rows, MarkPanel<T>{job.x});
  device.launch([&](const Launch& launch) {
    launch_blocks(launch, queue.blocks(launch), PanelSolveKernel<T>{job, queue});
  });
}

#define KRAIT_INSTANTIATE(T) template void execute(CudaDevice&, const PanelSolve<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail::gpu
