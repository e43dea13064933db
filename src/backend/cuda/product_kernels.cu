#include <algorithm>
#include <array>
#include <bit>

#include "backend/cuda/reduction.cuh"
#include "backend/kernels.hpp"

namespace krait::detail::gpu {
namespace {

/// A group of `lanes` lanes takes a row.
template <class T>
struct CsrKernel {
  CsrProduct<T> job;
  int lanes;

  __device__ void operator()() const {
    const SparseRows<T>& matrix = job.matrix;
    const Index step = static_cast<Index>(gridDim.x * blockDim.x) / lanes;
    const int member = lane() % lanes;

    // The whole warp stays in the loop for the shuffles, until its first row is past the end.
    for (Index row = thread_number() / lanes; row - (lane() / lanes) < matrix.rows; row += step) {
      T sum{};
      if (row < matrix.rows) {
        const Index end = matrix.ends[row];
        for (Index p = matrix.begins[row] + member; p < end; p += lanes) {
          sum += matrix.values[p] * __ldg(job.x + matrix.columns[p]);
        }
      }
      sum = warp_sum(sum, lanes);
      if (row < matrix.rows && member == 0) job.y[row] = sum;
    }
  }
};

/// A thread takes a row. The matrix is read once, so it is marked to leave the caches first.
template <class T, class Offset>
struct SlicedKernel {
  static constexpr int batch = 4;  // entries whose loads are in flight together

  SlicedProduct<T, Offset> job;

  __device__ void operator()(IndexRange rows) const {
    for (const Index row : rows) {
      const Index start = __ldg(job.starts + (row / cuda_slice_rows));
      const Index length = __ldg(job.starts + (row / cuda_slice_rows) + 1) - start;
      const std::size_t first = (static_cast<std::size_t>(start) * cuda_slice_rows) + lane();
      const T* values = job.values + first;
      const Offset* offsets = job.offsets + first;

      T sum{};
      for (Index k = 0; k < length; k += batch) {
        std::array<T, batch> value{};
        std::array<Index, batch> offset{};
#pragma unroll
        for (int b = 0; b < batch; ++b) {
          if (k + b < length) {
            offset[b] = __ldcs(offsets + ((k + b) * cuda_slice_rows));
            value[b] = __ldcs(values + ((k + b) * cuda_slice_rows));
          }
        }
        std::array<T, batch> x{};
#pragma unroll
        for (int b = 0; b < batch; ++b) {
          if (k + b < length) x[b] = __ldg(job.x + (row + offset[b]));
        }
#pragma unroll
        for (int b = 0; b < batch; ++b) sum += value[b] * x[b];
      }
      job.y[row] = sum;
    }
  }
};

}  // namespace

template <class T>
void execute(CudaDevice& device, const CsrProduct<T>& job) {
  const unsigned mean_length = job.entries / std::max(job.matrix.rows, 1);
  const int lanes = std::clamp(static_cast<int>(std::bit_floor(mean_length)), 4, warp_threads);
  device.launch([&](const Launch& launch) {
    launch_blocks(launch, blocks_for(launch, GlobalIndex{job.matrix.rows} * lanes),
                  CsrKernel<T>{job, lanes});
  });
}

template <class T, class Offset>
void execute(CudaDevice& device, const SlicedProduct<T, Offset>& job) {
  device.launch(
      [&](const Launch& launch) { launch_over(launch, job.rows, SlicedKernel<T, Offset>{job}); });
}

#define KRAIT_INSTANTIATE(T)                                                 \
  template void execute(CudaDevice&, const CsrProduct<T>&);                  \
  template void execute(CudaDevice&, const SlicedProduct<T, std::int16_t>&); \
  template void execute(CudaDevice&, const SlicedProduct<T, Index>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail::gpu
