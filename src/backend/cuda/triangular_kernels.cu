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

/// What a group of lanes knows of its row of a node before it has waited for anything. The node's
/// rows have `Slots` such groups, in the order of their solving.
template <class T, int Slots>
struct NodeRow {
  /// A spare slot repeats the last.
  __device__ NodeRow(const TriangularSolve<T>& job, Index node, int any_slot)
      : slot(std::min(any_slot, job.order.node_rows - 1)),
        row(row_of(job.order, node, slot)),
        begin(job.triangle.begins[row]),
        end(job.triangle.ends[row]),
        scale(job.inverse_diagonal != nullptr ? job.inverse_diagonal[row] : T{1}),
        b(job.b[row]) {
    // Take the entries within the node off the row's diagonal end.
    const bool downward = job.order.downward;
#pragma unroll
    for (int earlier = Slots - 2; earlier >= 0; --earlier) {
      const Index p = downward ? end - 1 : begin;
      if (earlier < slot && begin < end &&
          job.triangle.columns[p] == row_of(job.order, node, earlier)) {
        coupling[earlier] = job.triangle.values[p];
        end -= downward ? 1 : 0;
        begin += downward ? 0 : 1;
      }
    }
  }

  /// The row's x, given this lane's part of its sum over other nodes. The whole warp must call it.
  __device__ T solve(T part, int lanes) const {
    const int first_lane = lane() & -(Slots * lanes);
    T rest = b - warp_sum(part, lanes);
#pragma unroll
    for (int earlier = 0; earlier < Slots - 1; ++earlier) {
      const T solved = value_of_lane(rest * scale, first_lane + (earlier * lanes));
      if (earlier < slot) rest -= coupling[earlier] * solved;
    }
    return rest * scale;
  }

  int slot;
  Index row;
  Index begin;
  Index end;
  T scale;
  T b;
  std::array<T, Slots> coupling{};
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
    const NodeRow<T, Slots> own(job, node, lane() / lanes);
    T sum{};
    for (Index p = own.begin + (lane() % lanes); p < own.end; p += lanes) {
      const T value = job.triangle.values[p];
      sum += value * wait_for(job.x + job.triangle.columns[p]);
    }
    const T x = own.solve(sum, lanes);
    if (lane() == own.slot * lanes) publish(job.x + own.row, x);
  }
};

/// What every lane of a node needs to solve for all its rows, so that they exchange values once.
template <class T, int Slots, int Lanes>
class NodeTriangle {
 public:
  /// The whole warp must call it, as it must solve().
  __device__ explicit NodeTriangle(const NodeRow<T, Slots>& own) : scale_(own.scale) {
#pragma unroll
    for (int e = 0; e < Slots - 1; ++e) {
      own_[e] = own.scale * own.coupling[e];
#pragma unroll
      for (int later = e + 1; later < Slots - 1; ++later)
        others_[later][e] = of_slot(later, own_[e]);
    }
  }

  /// The row's x, given this lane's part of b less the sum over other nodes.
  __device__ T solve(T part) const {
    T x = warp_sum(scale_ * part, Lanes);
    std::array<T, Slots> earlier{};
#pragma unroll
    for (int e = 0; e < Slots - 1; ++e) earlier[e] = of_slot(e, x);
#pragma unroll
    for (int e = 0; e < Slots - 1; ++e) {
      x -= own_[e] * earlier[e];
#pragma unroll
      for (int later = e + 1; later < Slots - 1; ++later)
        earlier[later] -= others_[later][e] * earlier[e];
    }
    return x;
  }

 private:
  __device__ static T of_slot(int slot, T value) {
    return value_of_lane(value, (lane() & -(Slots * Lanes)) + (slot * Lanes));
  }

  T scale_;
  std::array<T, Slots> own_{};  // scaled, as the others are
  std::array<std::array<T, Slots>, Slots> others_{};
};

/// A block takes a band, with its x in shared memory, and the warps take the band's steps in turn.
/// Each loads all that it can, and then sleeps at a barrier until the one before it arrives there.
/// So the chain of steps never leaves the chip. Bands are dealt in order, so a block waits only for
/// those that are running or done.
///
/// Every instruction between the two barriers adds to the solve's time, so all else is done before.
template <class T, int Slots>
struct BandKernel {
  static constexpr int warps = 15;  // as many as there are barriers to spare
  static constexpr int threads = warps * warp_threads;
  static constexpr int held = Bands::lane_entries;

  TriangularSolve<T> job;
  NodeQueue queue;

  struct Band {
    unsigned address;  // of its x in shared memory, which a zero follows
    Index first_row;
    unsigned rows;

    // NOLINTNEXTLINE(modernize-use-integer-sign-comparison): an earlier row wraps round
    __device__ bool has(Index row) const { return static_cast<unsigned>(row - first_row) < rows; }

    /// The zero for a row of another band.
    __device__ T* x(Index row) const {
      const unsigned place = std::min<unsigned>(row - first_row, rows);
      return static_cast<T*>(__cvta_shared_to_generic(address + (place * unsigned{sizeof(T)})));
    }
  };

  struct Step {
    Index number;
    bool is_first;
    bool is_last;
  };

  /// A lane's first entries, and what is left of b without those in earlier bands.
  struct Entries {
    T rest;
    std::array<T, held> values{};
    std::array<const T*, held> x{};
  };

  __device__ Entries fetch(const Band& band, T b, Index first, Index end) const {
    Entries entries{b};
    std::array<Index, held> columns{};
#pragma unroll
    for (int k = 0; k < held; ++k) {
      const Index p = first + (k * job.order.bands.row_lanes);
      columns[k] = p < end ? job.triangle.columns[p] : -1;
      if (p < end) entries.values[k] = job.triangle.values[p];
    }
    std::array<T, held> outside{};
#pragma unroll
    for (int k = 0; k < held; ++k) {
      entries.x[k] = band.x(columns[k]);
      if (columns[k] >= 0 && !band.has(columns[k])) outside[k] = poll(job.x + columns[k]);
    }
    while (poll_missing(outside, job.x, columns)) {
    }
#pragma unroll
    for (int k = 0; k < held; ++k) entries.rest -= entries.values[k] * outside[k];
    return entries;
  }

  /// Of the entries that a lane could not hold.
  __device__ T sum_of(const Band& band, Index first, Index end) const {
    T sum{};
#pragma unroll 1
    for (Index p = first; p < end; p += job.order.bands.row_lanes) {
      const Index column = job.triangle.columns[p];
      sum +=
          job.triangle.values[p] * (band.has(column) ? *band.x(column) : wait_for(job.x + column));
    }
    return sum;
  }

  template <int Lanes>
  __device__ void take_step(const Band& band, Step step) const {
    const Bands& bands = job.order.bands;
    const int group = lane() / Lanes;
    const int member = lane() % Lanes;
    const Index place = bands.step_starts[step.number] + (group / Slots);
    const Index last_place = bands.step_starts[step.number + 1] - 1;
    const NodeRow<T, Slots> own(job, bands.nodes[std::min(place, last_place)], group % Slots);
    const bool has_row = place <= last_place && own.slot == group % Slots;
    const Index end = has_row ? own.end : own.begin;
    const NodeTriangle<T, Slots, Lanes> node(own);
    const Entries entries = fetch(band, member == 0 ? own.b : T{}, own.begin + member, end);
    const Index not_held = own.begin + member + (held * Lanes);
    const bool is_long = __any_sync(whole_warp, not_held < end) != 0;
    T* result = band.x(own.row);
    const int next_barrier = 1 + ((warp_in_block() + 1) % warps);

    if (!step.is_first) asm volatile("bar.sync %0, 64;" ::"r"(1 + warp_in_block()) : "memory");
    T rest = entries.rest;
#pragma unroll
    for (int k = 0; k < held; ++k) rest -= entries.values[k] * *entries.x[k];
    if (is_long) rest -= sum_of(band, not_held, end);
    const T x = node.solve(rest);
    if (has_row && member == 0) *result = x;
    __syncwarp();
    if (!step.is_last) asm volatile("bar.arrive %0, 64;" ::"r"(next_barrier) : "memory");
    if (has_row && member == 0) publish(job.x + own.row, x);
  }

  template <int Lanes = 1>
  __device__ void take_steps(const Band& band, Index first, Index end) const {
    if constexpr (Slots * Lanes < warp_threads) {
      if (job.order.bands.row_lanes > Lanes) {
        take_steps<2 * Lanes>(band, first, end);
        return;
      }
    }
    for (Index step = first + warp_in_block(); step < end; step += warps)
      take_step<Lanes>(band, {step, step == first, step + 1 == end});
  }

  __device__ void operator()() const {
    const SweepOrder& order = job.order;
    Index& number = *shared_array<Index, 1>();
    if (threadIdx.x == 0) number = static_cast<Index>(atomicInc(queue.counter, gridDim.x - 1));
    __syncthreads();

    const Index first_place = number * order.bands.size;
    const Index nodes = std::min(order.bands.size, queue.count - first_place);
    const Index first_node = order.downward ? first_place : queue.count - first_place - nodes;
    // Through a shuffle, or the compiler would work the address out again between the barriers.
    const auto address = static_cast<unsigned>(__cvta_generic_to_shared(dynamic_shared_array<T>()));
    const Band band{value_of_lane(address, 0), first_node * order.node_rows,
                    static_cast<unsigned>(nodes * order.node_rows)};
    if (threadIdx.x == 0) *band.x(-1) = T{};
    __syncthreads();
    take_steps(band, order.bands.first_steps[number], order.bands.first_steps[number + 1]);
  }
};

template <class T, int Slots>
void launch_sweeping(const Launch& launch, const TriangularSolve<T>& job, const NodeQueue& queue) {
  using Kernel = BandKernel<T, Slots>;
  const Index band_size = job.order.bands.size;
  if (band_size == 0) {
    launch_blocks(launch, queue.blocks(launch), TriangularKernel<T, Slots>{job, queue});
    return;
  }
  launch_blocks<Kernel::threads>(launch, ((queue.count - 1) / band_size) + 1, Kernel{job, queue},
                                 Kernel::threads,
                                 sizeof(T) * ((band_size * job.order.node_rows) + 1));
}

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
        const Index row = row_of(job.order, nodes[i], r);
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
      launch_sweeping<T, 1>(launch, job, queue);
    } else {
      launch_sweeping<T, SweepOrder::most_node_rows>(launch, job, queue);
    }
  });
}

#define KRAIT_INSTANTIATE(T) template void execute(CudaDevice&, const TriangularSolve<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail::gpu
