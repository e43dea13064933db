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

/// Where the entries of x are polled and published.
template <class T>
struct InGlobalMemory {
  T* x;

  __device__ T get(Index row) const { return wait_for(x + row); }
  __device__ void set(Index row, T value) const { publish(x + row, value); }
};

/// The same with a copy of one band in shared memory, whose latency is a tenth.
template <class T>
struct WithBand {
  T* x;
  T* band;
  Index first;
  unsigned rows;
  int nap;

  __device__ T get(Index row) const {
    const auto place = static_cast<unsigned>(row - first);
    const T* entry = place < rows ? band + place : x + row;
    T value = poll(entry);
    while (is_marker(value)) {
      if (nap) __nanosleep(nap);
      value = poll(entry);
    }
    return value;
  }

  __device__ void set(Index row, T value) const {
    publish(band + (row - first), value);
    publish(x + row, value);
  }
};

/// The warp splits into `Slots` groups of lanes, one for each row of the node.
template <class T, int Slots>
struct TriangularKernel {
  static constexpr int lanes = warp_threads / Slots;

  TriangularSolve<T> job;
  NodeQueue queue;

  __device__ void operator()() const {
    for (Index node = queue.next(); node >= 0; node = queue.next())
      solve(node, InGlobalMemory<T>{job.x});
  }

  template <class Solution>
  __device__ void solve(Index node, const Solution& x) const {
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
      sum += value * x.get(triangle.columns[p]);
    }
    rest -= warp_sum(sum, lanes);
#pragma unroll
    for (int earlier = 0; earlier < Slots - 1; ++earlier) {
      const T solved = value_of_lane(rest * scale, earlier * lanes);
      if (earlier < slot) rest -= coupling[earlier] * solved;
    }
    if (lane() == slot * lanes) x.set(row, rest * scale);
  }
};

/// A block takes a band, and its warps take the band's nodes in turn. Bands are dealt in order, so
/// a block waits only for those that are running or done.
template <class T, int Slots>
struct BandKernel {
  static constexpr int threads = 1024;

  TriangularKernel<T, Slots> solver;
  int nap;
  int ahead;

  __device__ void operator()() const {
    const TriangularSolve<T>& job = solver.job;
    const SweepOrder& order = job.order;
    Index& first_place = *shared_array<Index, 1>();
    if (threadIdx.x == 0)
      first_place =
          static_cast<Index>(atomicInc(solver.queue.counter, gridDim.x - 1)) * order.band_size;
    T* band = dynamic_shared_array<T>();
    for (auto i = static_cast<Index>(threadIdx.x); i < order.band_size * order.node_rows;
         i += blockDim.x)
      mark(band + i);
    __syncthreads();

    const Index nodes = std::min(order.band_size, solver.queue.count - first_place);
    const Index first_node =
        order.downward ? first_place : solver.queue.count - first_place - nodes;
    const WithBand<T> x{job.x, band, first_node * order.node_rows,
                        static_cast<unsigned>(nodes * order.node_rows), nap};
    for (Index i = warp_in_block(); i < nodes; i += blockDim.x / warp_threads) {
      const Index node = order.banded_nodes[first_place + i];
      if (ahead) prefetch_after(node);
      solver.solve(node, x);
    }
  }

  /// The nodes that follow in the sweep are likely to come soon.
  __device__ void prefetch_after(Index node) const {
    const SparseRows<T>& triangle = solver.job.triangle;
    const SweepOrder& order = solver.job.order;
    const Index later =
        std::clamp(node + (order.downward ? ahead : -ahead), 0, solver.queue.count - 1);
    const Index row = later * order.node_rows;
    const Index p = triangle.begins[row] + (lane() * 4);
    if (p >= triangle.ends[row + order.node_rows - 1]) return;
    asm volatile("prefetch.global.L1 [%0];" ::"l"(triangle.values + p));
    asm volatile("prefetch.global.L1 [%0];" ::"l"(triangle.columns + p));
  }
};

template <class T, int Slots>
void launch_sweeping(const Launch& launch, const TriangularKernel<T, Slots>& solver) {
  const SweepOrder& order = solver.job.order;
  if (order.band_size == 0) {
    launch_blocks(launch, solver.queue.blocks(launch), solver);
    return;
  }
  static const int nap = std::getenv("NAP") ? std::atoi(std::getenv("NAP")) : 0;
  static const int ahead = std::getenv("AHEAD") ? std::atoi(std::getenv("AHEAD")) : 32;
  static const int th = std::getenv("TH") ? std::atoi(std::getenv("TH")) : 1024;
  using Kernel = BandKernel<T, Slots>;
  launch_blocks<Kernel::threads>(launch, ((solver.queue.count - 1) / order.band_size) + 1,
                                 Kernel{solver, nap, ahead}, th,
                                 sizeof(T) * order.band_size * order.node_rows);
}

/// One level of middling width: a warp takes a node, and finds all that it polls for there.
template <class T, int Slots>
struct WarpLevelKernel {
  TriangularKernel<T, Slots> solver;
  const Index* nodes;
  Index count;

  __device__ void operator()() const {
    const auto warps = static_cast<Index>(gridDim.x * blockDim.x / warp_threads);
    for (Index i = thread_number() / warp_threads; i < count; i += warps)
      solver.solve(nodes[i], InGlobalMemory<T>{solver.job.x});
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
      launch_sweeping(launch, TriangularKernel<T, 1>{job, queue});
    } else {
      launch_sweeping(launch, TriangularKernel<T, SweepOrder::most_node_rows>{job, queue});
    }
  });
}

#define KRAIT_INSTANTIATE(T) template void execute(CudaDevice&, const TriangularSolve<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail::gpu
