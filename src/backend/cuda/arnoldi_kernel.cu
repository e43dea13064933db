// A thread takes a row. It publishes its entry of u, polls for those that its row of the matrix
// needs, and keeps its row of the basis in registers meanwhile. The warps move through the rows as
// one front, far wider than the matrix's reach, so most of what they poll for is there.

#include <algorithm>
#include <array>
#include <cstdlib>

#include "backend/cuda/marker.cuh"
#include "backend/cuda/slices.cuh"

namespace krait::detail::gpu {
namespace {

constexpr int group = 8;  // columns that are summed over a warp together

__device__ void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

template <class T, class Stored>
struct NewColumn {
  const ArnoldiStep<T, Stored>& job;
  int flags;

  __device__ Stored load(Index row) const {
    return (flags & 1) != 0 ? __ldca(job.u + row) : poll(job.u + row);
  }

  /// Other work on the GPU may keep the row's own block from starting. Then it computes the same
  /// bits itself, so no thread waits for good.
  __device__ Stored settle(Index row, Stored loaded) const {
    if (!is_marker(loaded)) return loaded;
    const int patience = (flags & 16) != 0 ? 0 : 256;
#pragma unroll 1
    for (int polls = 0; polls < patience; ++polls) {
      loaded = poll(job.u + row);
      if (!is_marker(loaded)) return loaded;
    }
    T rest = job.w[row];
#pragma unroll 1
    for (int j = 0; j < job.basis.count; ++j)
      rest = fma(-job.weights[j], T{job.basis[j][row]}, rest);
    return static_cast<Stored>(*job.scale * rest);
  }
};

/// It holds `Held` columns in registers. It reads any more again, from the caches.
template <class T, class Stored, int Held, int Threads, int Batch>
struct ArnoldiKernel {
  using Job = ArnoldiStep<T, Stored>;
  using Group = std::array<Stored, group>;
  static constexpr int warps = Threads / warp_threads;
  static constexpr int most_sums = Job::dots + Job::most_columns + 1;

  Job job;
  CudaDevice::Scratch scratch;
  int flags;

  /// The sums that each thread keeps for itself until the end.
  struct OwnSums {
    Real<T> squares = 0;
    Real<T> size = 0;
    T dot{};
  };

  /// With zeros for the columns that don't exist.
  __device__ Group load_group(int j, Index row) const {
    Group values{};
#pragma unroll
    for (int g = 0; g < group; ++g) {
      if (j + g < job.basis.count) values[g] = job.basis[j + g][row];
    }
    return values;
  }

  __device__ static T subtract(T rest, const Group& values, const T* weights) {
#pragma unroll
    for (int g = 0; g < group; ++g) rest = fma(-weights[g], T{values[g]}, rest);
    return rest;
  }

  __device__ static void add_dots(const Group& values, T next_w, T* dots) {
    std::array<T, group> terms{};
#pragma unroll
    for (int g = 0; g < group; ++g) terms[g] = conjugate(values[g]) * next_w;
    const T sum = warp_sum_each(terms);
    if (lane() < group) dots[lane()] += sum;
  }

  __device__ void prefetch_values(Slice slice) const {
    const std::size_t end = static_cast<std::size_t>(slice.end) * cuda_slice_rows;
    const std::size_t sector = 32 / sizeof(T);
    std::size_t place =
        (static_cast<std::size_t>(slice.start) * cuda_slice_rows) + (lane() * sector);
    for (int k = 0; k < 4 && place < end; ++k, place += warp_threads * sector) {
      prefetch(job.matrix.values + place);
    }
  }

  __device__ void take_row(Index row, Index next_row, Slice slice, const T* weights, T* dots,
                           OwnSums& own) const {
    const int count = job.basis.count;
    const bool exists = row < job.basis.rows;
    const Index at = exists ? row : job.basis.rows - 1;

    T rest = job.w[at];
    const T factor = job.diagonal != nullptr ? job.diagonal[at] : T{1};
    std::array<Group, Held / group> held;
#pragma unroll
    for (int j = 0; j < Held; j += group) held[j / group] = load_group(j, at);
    if ((flags & 2) == 0) prefetch_values(slice);
#pragma unroll
    for (int j = 0; j < Held; j += group) {
      if (j < count) rest = subtract(rest, held[j / group], weights + j);
    }
    for (int j = Held; j < count; j += group) rest = subtract(rest, load_group(j, at), weights + j);
    const auto u = static_cast<Stored>(*job.scale * rest);
    if (exists) {
      publish(job.u + row, u);
      mark(job.u + job.basis.stride + row);
    }
    if ((flags & 4) != 0 && next_row >= 0 && next_row < job.basis.rows) {
      const Index first = next_row - lane() + (lane() % 8) * 4;
      for (int j = lane() / 8; j < count; j += 4) prefetch(job.basis[j] + first);
      prefetch(job.w + next_row);
    }

    const T sum = row_sum<Batch>(job.matrix, row, slice, NewColumn<T, Stored>{job, flags});
    const T next_w = exists ? factor * sum : T{};
    if (exists) {
      job.next_w[row] = next_w;
      own.squares += squared_magnitude<T>(u);
      own.size += magnitude(next_w);
      own.dot += conjugate(u) * next_w;
    }
#pragma unroll
    for (int j = 0; j < Held; j += group) {
      if (j < count) add_dots(held[j / group], next_w, dots + j);
    }
    for (int j = Held; j < count; j += group) add_dots(load_group(j, at), next_w, dots + j);
  }

  __device__ void operator()() const {
    const int count = job.basis.count;
    T* weights = shared_array<T, Job::most_columns>();
    T* by_warp = shared_array<T, warps * most_sums>();
    T* sums = by_warp + (warp_in_block() * most_sums);
    if (const int j = static_cast<int>(threadIdx.x); j < Job::most_columns) {
      weights[j] = j < count ? job.weights[j] : T{};
    }
    for (int j = lane(); j < most_sums; j += warp_threads) sums[j] = T{};

    // Every other step runs backwards, to start with the rows that the last one left in L2.
    const Index slices = (job.basis.rows + cuda_slice_rows - 1) / cuda_slice_rows;
    const auto row_at = [&](Index place) {
      return ((count % 2 == 0 || (flags & 8) != 0 ? place : slices - 1 - place) * cuda_slice_rows) +
             lane();
    };
    const auto front = static_cast<Index>(warps * gridDim.x);
    auto place = static_cast<Index>((warp_in_block() * gridDim.x) + blockIdx.x);
    Slice next = slice_of(job.matrix, row_at(place));
    __syncthreads();

    OwnSums own;
    for (; place < slices; place += front) {
      const Slice slice = std::exchange(next, slice_of(job.matrix, row_at(place + front)));
      take_row(row_at(place), row_at(place + front), slice, weights, sums + Job::dots, own);
    }
    own = OwnSums{warp_sum(own.squares), warp_sum(own.size), warp_sum(own.dot)};
    __syncwarp();
    if (lane() == 0) {
      sums[Job::squares_of_u] = own.squares;
      sums[Job::size_of_next_w] = own.size;
      sums[Job::dots + count] = own.dot;
    }
    sum_each_over_grid(by_warp, most_sums, Job::dots + count + 1, scratch, job.sums);
  }
};

template <int Held, int Threads, int Batch, class T, class Stored>
void launch_step(CudaDevice& device, const ArnoldiStep<T, Stored>& job, int flags) {
  const Index slices = (job.basis.rows + cuda_slice_rows - 1) / cuda_slice_rows;
  device.launch([&](const Launch& launch) {
    launch_blocks<Threads>(
        launch, std::clamp(slices, 1, device.multiprocessors()),
        ArnoldiKernel<T, Stored, Held, Threads, Batch>{job, device.scratch(), flags});
  });
}

}  // namespace

template <class T, class Stored>
void execute(CudaDevice& device, const ArnoldiStep<T, Stored>& job) {
  const char* chosen = std::getenv("KRAIT_STEP");  // TUNING
  const int code = chosen != nullptr ? std::atoi(chosen) : 0;
  const int variant = code / 100;
  const int flags = code % 100;
  if constexpr (std::is_same_v<T, double>) {
    if (variant == 1) return launch_step<16, 768, 4>(device, job, flags);
    if (variant == 2) return launch_step<8, 1024, 4>(device, job, flags);
    if (variant == 3) return launch_step<16, 512, 8>(device, job, flags);
    if (variant == 4) return launch_step<32, 384, 8>(device, job, flags);
    if (variant == 5) return launch_step<8, 768, 8>(device, job, flags);
  }
  launch_step<32, 512, 4>(device, job, flags);
}

#define KRAIT_INSTANTIATE(T, Stored) \
  template void execute(CudaDevice&, const ArnoldiStep<T, Stored>&);
KRAIT_FOR_EACH_BASIS(KRAIT_INSTANTIATE)

}  // namespace krait::detail::gpu
