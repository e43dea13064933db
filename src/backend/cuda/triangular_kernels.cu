// A triangular solve's time is its levels times the latency of one. So a warp polls the entries of
// x themselves: see marker.cuh.

#include <array>

#include "backend/cuda/marker.cuh"
#include "backend/cuda/sweep.cuh"

namespace krait::detail::gpu {
namespace {

template <class T>
struct MarkUnsolved {
  T* x;

  __device__ void operator()(IndexRange rows) const {
    for (const Index row : rows) mark(x + row);
  }
};

/// The warp splits into `Slots` groups of lanes, one for each row of the node.
template <class T, int Slots>
struct TriangularKernel {
  static constexpr int lanes = warp_threads / Slots;

  TriangularSolve<T> job;
  NodeQueue queue;

  __device__ void operator()() const {
    for (Index node = queue.next(); node >= 0; node = queue.next()) solve(node);
  }

  __device__ void solve(Index node) const {
    const SparseRows<T>& triangle = job.triangle;
    const int node_rows = job.order.node_rows;
    const bool downward = job.order.downward;

    // Slots count the node's rows in the order of their solving. A spare slot repeats the last.
    const auto row_of = [&](int slot) {
      return (node * node_rows) + (downward ? slot : node_rows - 1 - slot);
    };
    const int slot = std::min(lane() / lanes, node_rows - 1);
    const Index row = row_of(slot);
    Index begin = triangle.begins[row];
    Index end = triangle.ends[row];
    const T scale = job.inverse_diagonal != nullptr ? job.inverse_diagonal[row] : T{1};
    T rest = job.b[row];

    // Take the entries within the node off the row's diagonal end, before there is any waiting.
    std::array<T, Slots> coupling{};
#pragma unroll
    for (int earlier = Slots - 2; earlier >= 0; --earlier) {
      const Index p = downward ? end - 1 : begin;
      if (earlier < slot && begin < end && triangle.columns[p] == row_of(earlier)) {
        coupling[earlier] = triangle.values[p];
        end -= downward ? 1 : 0;
        begin += downward ? 0 : 1;
      }
    }

    T sum{};
    for (Index p = begin + (lane() % lanes); p < end; p += lanes) {
      const T value = triangle.values[p];
      sum += value * wait_for(job.x + triangle.columns[p]);
    }
    rest -= warp_sum(sum, lanes);
#pragma unroll
    for (int earlier = 0; earlier < Slots - 1; ++earlier) {
      const T solved = value_of_lane(rest * scale, earlier * lanes);
      if (earlier < slot) rest -= coupling[earlier] * solved;
    }
    if (lane() == slot * lanes) publish(job.x + row, rest * scale);
  }
};

/// One level of middling width: a warp takes a node, and finds all that it polls for there.
template <class T, int Slots>
struct WarpLevelKernel {
  TriangularKernel<T, Slots> solver;
  const Index* nodes;
  Index count;

  __device__ void operator()() const {
    const auto warps = static_cast<Index>(gridDim.x * blockDim.x / warp_threads);
    for (Index i = thread_number() / warp_threads; i < count; i += warps) solver.solve(nodes[i]);
  }
};

/// One level that fills the GPU by itself: a thread takes a node, and nothing waits.
template <class T>
struct LevelKernel {
  TriangularSolve<T> job;
  const Index* nodes;

  __device__ void operator()(IndexRange range) const {
    const SparseRows<T>& triangle = job.triangle;
    const int node_rows = job.order.node_rows;
    for (const Index i : range) {
      for (int r = 0; r < node_rows; ++r) {
        const Index row = (nodes[i] * node_rows) + (job.order.downward ? r : node_rows - 1 - r);
        T rest = job.b[row];
        const Index end = triangle.ends[row];
        for (Index p = triangle.begins[row]; p < end; ++p) {
          rest -= triangle.values[p] * job.x[triangle.columns[p]];
        }
        job.x[row] = job.inverse_diagonal != nullptr ? rest * job.inverse_diagonal[row] : rest;
      }
    }
  }
};

template <class T>
void solve_by_levels(CudaDevice& device, const TriangularSolve<T>& job) {
  const Index* starts = job.order.level_starts;
  constexpr Index fills_the_gpu = 4096;  // nodes
  constexpr int slots = SweepOrder::most_node_rows;
  const bool has_wide_levels = starts[job.order.levels] / job.order.levels >= fills_the_gpu;
  for (Index level = 0; level < job.order.levels; ++level) {
    const Index count = starts[level + 1] - starts[level];
    const Index* nodes = job.order.nodes + starts[level];
    device.launch([&](const Launch& launch) {
      if (has_wide_levels) {
        launch_over(launch, count, LevelKernel<T>{job, nodes});
      } else if (job.order.node_rows == 1) {
        launch_threads(launch, GlobalIndex{count} * warp_threads,
                       WarpLevelKernel<T, 1>{{job, {}}, nodes, count});
      } else {
        launch_threads(launch, GlobalIndex{count} * warp_threads,
                       WarpLevelKernel<T, slots>{{job, {}}, nodes, count});
      }
    });
  }
}

}  // namespace

template <class T>
void execute(CudaDevice& device, const TriangularSolve<T>& job) {
  if (job.order.level_starts != nullptr) {
    solve_by_levels(device, job);
    return;
  }
  const Index rows = job.triangle.rows;
  const NodeQueue queue = queue_for(device, rows, job.order);
  device.launch([&](const Launch& launch) { launch_over(launch, rows, MarkUnsolved<T>{job.x}); });
  device.launch([&](const Launch& launch) {
    if (job.order.node_rows == 1) {
      launch_blocks(launch, queue.blocks(launch), TriangularKernel<T, 1>{job, queue});
    } else {
      launch_blocks(launch, queue.blocks(launch),
                    TriangularKernel<T, SweepOrder::most_node_rows>{job, queue});
    }
  });
}

#define KRAIT_INSTANTIATE(T) template void execute(CudaDevice&, const TriangularSolve<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail::gpu
