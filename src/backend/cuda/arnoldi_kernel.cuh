#pragma once

// An ArnoldiStep. In each round a warp has three slices of the basis in shared memory: one is on
// its way there, one makes its rows of u, and one, a round older, meets its rows of the product.
// The warps move through the rows as one front, far wider than the matrix's reach, so nearly all
// that a product needs of u was published a round before.

#include <cuda_pipeline_primitives.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "backend/cuda/marker.cuh"
#include "backend/cuda/slices.cuh"
#include "backend/cuda/status.cuh"

namespace krait::detail::gpu {

inline constexpr int copy_bytes = 16;  // of one asynchronous copy

/// A slice's rows of one vector. The padding spreads neighbouring vectors over the banks.
template <class T>
struct alignas(copy_bytes) SliceOfVector {
  std::array<T, cuda_slice_rows> rows;
  std::array<std::byte, copy_bytes> padding;
};

/// As many warps a block as shared memory has room for.
template <class T, class Stored>
struct ArnoldiShape {
  static constexpr int stages = 3;
  static constexpr int most_warps = 16;
  static constexpr int least_warps = 3;  // a thread for each sum

  ArnoldiShape(const CudaDevice& device, Index rows, int columns) {
    const Index slices = std::max((rows + cuda_slice_rows - 1) / cuda_slice_rows, 1);
    const Index slices_a_block = ((slices - 1) / device.multiprocessors()) + 1;
    for (warps = std::clamp(slices_a_block, least_warps, most_warps);; --warps) {
      const int used_stages = std::min(((slices_a_block - 1) / warps) + 1, stages);
      bytes = sizeof(SliceOfVector<Stored>) * used_stages * warps * (columns + 1);
      if (bytes <= room(device) || warps == least_warps) break;
    }
    blocks = std::min(((slices - 1) / warps) + 1, device.multiprocessors());
  }

  static std::size_t room(const CudaDevice& device) {
    return device.shared_bytes() - (sizeof(T) * ArnoldiStep<T, Stored>::most_columns) -
           (sizeof(SliceOfVector<T>) * most_warps) - copy_bytes;
  }

  int blocks;
  int warps;
  std::size_t bytes;
};

/// The entries of u, as other warps publish them. One that is too long in coming stays a NaN.
template <class Stored>
struct PublishedColumn {
  const Stored* u;

  /// Through L1, which can only be behind: it gives the entry, or still the marker.
  __device__ Stored load(Index row) const { return __ldca(u + row); }

  __device__ void settle(auto& loaded, Index row, const auto& offsets) const {
    constexpr int patience = 256;
#pragma unroll 1
    for (int polls = 0; polls < patience && poll_missing(loaded, u + row, offsets); ++polls) {
    }
  }
};

/// The same bits, computed again. Other work on the GPU may keep a row's own block from starting,
/// and no thread may wait for good.
template <class T, class Stored>
struct RecomputedColumn {
  const ArnoldiStep<T, Stored>& job;

  __device__ Stored load(Index row) const {
    T rest = job.w[row];
#pragma unroll 1
    for (int j = 0; j < job.basis.count; ++j) {
      rest = fma(-job.weights[j], T{job.basis[j][row]}, rest);
    }
    return static_cast<Stored>(*job.scale * rest);
  }

  __device__ void settle(const auto&... /*nothing*/) const {}
};

/// One warp's part of a step. A lane has a row, but in the dot products it has a column.
template <class T, class Stored>
class ArnoldiWarp {
 public:
  using Job = ArnoldiStep<T, Stored>;
  using Shape = ArnoldiShape<T, Stored>;

  /// `weights` is a copy of the job's in shared memory.
  __device__ ArnoldiWarp(const Job& job, const T* weights)
      : job_(job), weights_(weights), scale_(*job.scale) {}

  /// The whole block must call it. It first waits for `weights`.
  __device__ void run() {
    Fetched next = fetch(0);
    Fetched after_next = fetch(1);
    __syncthreads();
    make_u(0, next);
    for (int round = 0; has(round); ++round) {
      const Slice slice = next.slice;
      next = std::exchange(after_next, fetch(round + 2));
      make_u(round + 1, next);
      add_dots(round, multiply(round, slice));
    }
  }

  /// Leaves them where its first stage was.
  __device__ void store_sums() const {
    T* sums = reinterpret_cast<T*>(stage(0));
    const Real<T> squares = warp_sum(squares_);
    const Real<T> size = warp_sum(size_);
    if (lane() == 0) {
      sums[Job::squares_of_u] = squares;
      sums[Job::size_of_next_w] = size;
    }
#pragma unroll
    for (int k = 0; k < lane_columns; ++k) {
      if (column(k) <= job_.basis.count) sums[Job::dots + column(k)] = dots_[k];
    }
  }

 private:
  using Column = SliceOfVector<Stored>;
  static constexpr int lane_columns = Job::most_columns / warp_threads;
  static constexpr int product_batch = 10;

  struct Fetched {
    Slice slice;
    T w;
  };

  __device__ static int column(int k) { return (k * warp_threads) + lane(); }
  __device__ static int warps() { return static_cast<int>(blockDim.x) / warp_threads; }
  __device__ static Index place(int round) {
    return (static_cast<Index>((round * gridDim.x) + blockIdx.x) * warps()) + warp_in_block();
  }
  __device__ Index last_place() const {
    return ((job_.basis.rows + cuda_slice_rows - 1) / cuda_slice_rows) - 1;
  }
  __device__ bool has(int round) const { return place(round) <= last_place(); }

  /// Every other step runs backwards, to start with the rows that the last one left in L2.
  __device__ Index row(int round) const {
    const Index slice = job_.basis.count % 2 == 0 ? place(round) : last_place() - place(round);
    return (slice * cuda_slice_rows) + lane();
  }

  /// The basis's columns, and then u.
  __device__ Column* stage(int round) const {
    const int number = (round % Shape::stages * warps()) + warp_in_block();
    return dynamic_shared_array<Column>() + (number * (job_.basis.count + 1));
  }

  /// Only starts the loads.
  __device__ Fetched fetch(int round) const {
    Fetched fetched{};
    if (has(round)) {
      constexpr int copy_rows = copy_bytes / sizeof(Stored);
      constexpr int copies = cuda_slice_rows / copy_rows;
      const int first = lane() % copies * copy_rows;
      for (int j = lane() / copies; j < job_.basis.count; j += warp_threads / copies) {
        __pipeline_memcpy_async(&stage(round)[j].rows[first],
                                job_.basis[j] + (row(round) - lane() + first), copy_bytes);
      }
      fetched.slice = slice_of(job_.matrix, row(round));
      if (row(round) < job_.basis.rows) fetched.w = job_.w[row(round)];
    }
    __pipeline_commit();
    return fetched;
  }

  __device__ void make_u(int round, const Fetched& fetched) {
    if (!has(round)) return;
    prefetch(job_.matrix, fetched.slice);
    __pipeline_wait_prior(1);
    __syncwarp();
    Column* columns = stage(round);
    const int count = job_.basis.count;
    if (row(round) >= job_.basis.rows) {
      for (int j = 0; j <= count; ++j) columns[j].rows[lane()] = Stored{};
      return;
    }
    T rest = fetched.w;
#pragma unroll 4
    for (int j = 0; j < count; ++j) rest = fma(-weights_[j], T{columns[j].rows[lane()]}, rest);
    const auto u = static_cast<Stored>(scale_ * rest);
    publish(job_.u + row(round), u);
    mark(job_.u + job_.basis.stride + row(round));
    columns[count].rows[lane()] = u;
    squares_ += squared_magnitude<T>(u);
  }

  __device__ T multiply(int round, Slice slice) {
    __syncwarp();  // so that no lane waits for the u of one that has been left behind
    const bool exists = row(round) < job_.basis.rows;
    const T factor = exists && job_.diagonal != nullptr ? job_.diagonal[row(round)] : T{1};
    T sum = row_sum<product_batch>(job_.matrix, row(round), slice, PublishedColumn<Stored>{job_.u});
    if (isnan(sum))
      sum = row_sum<1>(job_.matrix, row(round), slice, RecomputedColumn<T, Stored>{job_});
    if (!exists) return T{};
    const T next_w = factor * sum;
    job_.next_w[row(round)] = next_w;
    size_ += magnitude(next_w);
    return next_w;
  }

  __device__ void add_dots(int round, T next_w) {
    SliceOfVector<T>& w = shared_array<SliceOfVector<T>, Shape::most_warps>()[warp_in_block()];
    w.rows[lane()] = next_w;
    __syncwarp();
#pragma unroll
    for (int k = 0; k < lane_columns; ++k) {
      if (column(k) > job_.basis.count) continue;
      const Column& v = stage(round)[column(k)];
      std::array<T, 2> sums{};  // two chains, to overlap their latencies
#pragma unroll
      for (int r = 0; r < cuda_slice_rows; ++r) sums[r % 2] += conjugate(v.rows[r]) * w.rows[r];
      dots_[k] += sums[0] + sums[1];
    }
    __syncwarp();
  }

  const Job& job_;
  const T* weights_;
  Real<T> scale_;
  Real<T> squares_ = 0;
  Real<T> size_ = 0;
  std::array<T, lane_columns> dots_{};
};

template <class T, class Stored, class Then>
struct ArnoldiKernel {
  using Job = ArnoldiStep<T, Stored>;

  Job job;
  Then then;
  CudaDevice::Scratch scratch;

  __device__ void operator()() const {
    const int columns = job.basis.count + 1;
    const auto thread = static_cast<int>(threadIdx.x);
    T* weights = shared_array<T, Job::most_columns>();
    ArnoldiWarp<T, Stored> warp(job, weights);
    if (thread < job.basis.count) weights[thread] = job.weights[thread];
    warp.run();
    warp.store_sums();
    const auto stride = static_cast<int>(columns * sizeof(SliceOfVector<Stored>) / sizeof(T));
    if (!sum_each_over_grid(dynamic_shared_array<T>(), stride, Job::dots + columns, scratch,
                            job.sums, [&] { fetch_inputs_of_then(); })) {
      return;
    }
    __syncthreads();
    then(IndexRange(thread, columns));
  }

  /// The whole GPU waits for one thread's chain of loads in `then`. A spare warp brings them all
  /// into L1 at once.
  __device__ void fetch_inputs_of_then() const {
    if constexpr (requires { then.inputs(); }) {
      if (threadIdx.x + warp_threads < blockDim.x) return;
      constexpr std::size_t sector = 32;
      int all = 0;
      for (const auto [first, bytes] : then.inputs()) {
        if (lane() * sector < bytes)
          all += __ldca(static_cast<const int*>(first) + (lane() * sector / sizeof(int)));
      }
      *static_cast<volatile int*>(shared_array<int, 1>()) = all;  // or the loads would be dropped
    }
  }
};

template <class T, class Stored>
bool arnoldi_step_fits(const CudaDevice& device, const Slices<T, std::int16_t>& matrix,
                       int columns) {
  using Shape = ArnoldiShape<T, Stored>;
  const Shape shape(device, matrix.rows, columns);
  const Index front = shape.blocks * shape.warps * cuda_slice_rows;
  return shape.bytes <= Shape::room(device) && (matrix.rows <= front || 2 * matrix.reach <= front);
}

template <class T, class Stored, class Then>
void launch_arnoldi_step(CudaDevice& device, const ArnoldiStep<T, Stored>& job, const Then& then) {
  using Shape = ArnoldiShape<T, Stored>;
  using Kernel = ArnoldiKernel<T, Stored, Then>;
  constexpr int most_threads = Shape::most_warps * warp_threads;
  const Shape shape(device, job.basis.rows, job.basis.count);

  device.launch([&](const Launch& launch) {
    if (job.basis.count == 0) {
      check(cudaFuncSetAttribute(kernel<most_threads, Kernel>,
                                 cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 static_cast<int>(Shape::room(device))),
            "asking for shared memory");
    }
    launch_blocks<most_threads>(launch, shape.blocks, Kernel{job, then, device.scratch()},
                                shape.warps * warp_threads, shape.bytes);
  });
}

}  // namespace krait::detail::gpu
