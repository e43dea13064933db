#pragma once

// Not public API. It is here because point functions are launched from the user's own file.

#include <algorithm>
#include <chrono>
#include <cstddef>

#include <krait/types.hpp>

#if defined(__NVCC__) && !defined(__CUDACC_RELAXED_CONSTEXPR__)
#error "Krait's device code needs nvcc's --expt-relaxed-constexpr"
#endif

namespace krait::detail {

/// The indices that one thread handles: a run on the CPU, every so-manyth on the GPU.
///
/// Loop bodies take a range, not one index, because nvcc calls a host/device lambda through a
/// pointer on the host: a loop outside the lambda could not be vectorised.
class IndexRange {
 public:
  struct Cursor {
    Index index;

    KRAIT_HOST_DEVICE Index operator*() const { return index; }
    KRAIT_HOST_DEVICE bool operator!=(Cursor end) const { return index < end.index; }
    KRAIT_HOST_DEVICE void operator++() {
#ifdef __CUDA_ARCH__
      index += static_cast<Index>(gridDim.x * blockDim.x);
#else
      ++index;
#endif
    }
  };

  KRAIT_HOST_DEVICE IndexRange(Index first, Index last) : first_(first), last_(last) {}

  KRAIT_HOST_DEVICE Cursor begin() const { return {first_}; }
  KRAIT_HOST_DEVICE Cursor end() const { return {last_}; }

  /// True in exactly one thread of a launch, even of one over no indices.
  KRAIT_HOST_DEVICE bool leads() const { return first_ == 0; }

 private:
  Index first_;
  Index last_;
};

/// When a launch ran, in nanoseconds on its device's clock. Both stay 0 if it was skipped.
struct Interval {
  unsigned long long start = 0;
  unsigned long long end = 0;
};

/// What each CUDA launch is given.
struct Launch {
  CUstream_st* stream = nullptr;
  const int* skip = nullptr;     // if set and non-zero when the kernel starts, it does nothing
  Interval* interval = nullptr;  // if set, the kernel times itself here
  int* status =
      nullptr;  // for the cudaError_t: a user's file launches through a runtime of its own
  double* loading_seconds = nullptr;  // for the time that a kernel's first use takes
  int multiprocessors = 0;
  int resident_threads = 0;  // as many as the GPU runs at once
};

#ifdef __CUDACC__

inline constexpr int default_block_threads = 256;

__device__ inline unsigned long long device_nanoseconds() {
  unsigned long long now = 0;  // NOLINT(misc-const-correctness): the assembly sets it
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__device__ inline Index thread_number() {
  return static_cast<Index>((blockIdx.x * blockDim.x) + threadIdx.x);
}

/// How many of a body's blocks a multiprocessor should hold, if it says. The compiler then uses
/// the registers that this leaves, where it would otherwise keep fewer loads in flight.
template <class Body>
inline constexpr int blocks_at_once = 0;

template <class Body>
  requires(Body::blocks_at_once > 0)
inline constexpr int blocks_at_once<Body> = Body::blocks_at_once;

// Kernels time themselves: an event record between two small ones costs as much as they do.
template <int MostThreads, class Body>
__global__ void __launch_bounds__(MostThreads, blocks_at_once<Body>)
    kernel(const int* skip, Interval* interval, const Body body) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  // Wait for the kernel before, and let the one after get ready meanwhile: see launch_blocks().
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  const unsigned long long start = interval != nullptr ? device_nanoseconds() : 0;
  const bool runs = skip == nullptr || *skip == 0;
  if (runs) body();
  if (interval == nullptr) return;
  __syncthreads();
  if (runs && threadIdx.x == 0) {
    if (blockIdx.x == 0) interval->start = start;
    atomicMax(&interval->end, device_nanoseconds());
  }
}

struct KernelFacts {
  bool waits_by_itself;  // for the kernel before it, which needs code for a recent GPU
  int resident_blocks;   // on a multiprocessor
};

/// The first call for a body has the driver load its kernel.
template <int MostThreads, class Body>
KernelFacts facts_of_kernel(const Launch& launch) {
  static const KernelFacts facts = [&] {
    const auto start = std::chrono::steady_clock::now();
    cudaFuncAttributes attributes{};
    cudaFuncGetAttributes(&attributes, kernel<MostThreads, Body>);
    int blocks = 0;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel<MostThreads, Body>, MostThreads,
                                                  0);
    *launch.loading_seconds +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return KernelFacts{attributes.ptxVersion >= 90, std::max(blocks, 1)};
  }();
  return facts;
}

/// A kernel that waits by itself may start early, which hides the gap between two launches.
template <int MostThreads = default_block_threads, class Body>
void launch_blocks(const Launch& launch, int blocks, const Body& body, int threads = MostThreads,
                   std::size_t shared_bytes = 0) {
  const bool starts_early = facts_of_kernel<MostThreads, Body>(launch).waits_by_itself;
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{.gridDim = dim3(blocks),
                                  .blockDim = dim3(threads),
                                  .dynamicSmemBytes = shared_bytes,
                                  .stream = launch.stream,
                                  .attrs = &early,
                                  .numAttrs = starts_early ? 1U : 0U};
  *launch.status =
      cudaLaunchKernelEx(&config, kernel<MostThreads, Body>, launch.skip, launch.interval, body);
}

/// Blocks enough for `threads` threads, but at least one and no more than run at once.
inline int blocks_for(const Launch& launch, GlobalIndex threads) {
  const GlobalIndex wanted = std::clamp<GlobalIndex>(threads, 1, launch.resident_threads);
  return static_cast<int>((wanted + default_block_threads - 1) / default_block_threads);
}

/// For a body that strides by the grid. Its registers may let fewer blocks run at once, and any
/// more would run by themselves at the end.
template <class Body>
void launch_threads(const Launch& launch, GlobalIndex threads, const Body& body) {
  const int resident_blocks = facts_of_kernel<default_block_threads, Body>(launch).resident_blocks;
  launch_blocks(launch,
                std::min(blocks_for(launch, threads), resident_blocks * launch.multiprocessors),
                body);
}

template <class Body>
struct OverRange {
  Index count;
  Body body;

  __device__ void operator()() const { body(IndexRange(thread_number(), count)); }
};

template <class Body>
void launch_over(const Launch& launch, Index count, const Body& body) {
  launch_threads(launch, count, OverRange<Body>{count, body});
}

#endif

}  // namespace krait::detail
