#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "backend/cuda/reduction.cuh"
#include "backend/kernels.hpp"

namespace krait::detail::gpu {
namespace {

/// Stores a row's result, and returns its part of the dot product.
template <class T>
__device__ T finish_row(const Operands<T>& vectors, Index row, T sum) {
  const T result = vectors.blend(sum, row, vectors.x, vectors.y);
  const T part = vectors.dot != nullptr ? result * conjugate(vectors.x[row]) : T{};
  vectors.y[row] = result;
  return part;
}

template <class T>
__device__ void finish_dot(const Operands<T>& vectors, T part, CudaDevice::Scratch scratch) {
  if (vectors.dot != nullptr) with_grid_sum(part, scratch, [&](T total) { *vectors.dot = total; });
}

/// A group of `lanes` lanes takes a row.
template <class T>
struct CsrKernel {
  CsrProduct<T> job;
  int lanes;
  CudaDevice::Scratch scratch;

  __device__ void operator()() const {
    const SparseRows<T>& matrix = job.matrix;
    const Index step = static_cast<Index>(gridDim.x * blockDim.x) / lanes;
    const int member = lane() % lanes;
    T dot{};

    // The whole warp stays in the loop for the shuffles, until its first row is past the end.
    for (Index row = thread_number() / lanes; row - (lane() / lanes) < matrix.rows; row += step) {
      T sum{};
      if (row < matrix.rows) {
        const Index end = matrix.ends[row];
        for (Index p = matrix.begins[row] + member; p < end; p += lanes) {
          sum += matrix.values[p] * __ldg(job.vectors.x + matrix.columns[p]);
        }
      }
      sum = warp_sum(sum, lanes);
      if (row < matrix.rows && member == 0) dot += finish_row(job.vectors, row, sum);
    }
    finish_dot(job.vectors, dot, scratch);
  }
};

/// A thread takes a row. What is read only once is marked to leave the caches first.
template <class T, class Offset>
struct SlicedKernel {
  static constexpr int batch = 4;  // entries whose loads are in flight together

  SlicedProduct<T, Offset> job;
  CudaDevice::Scratch scratch;

  struct Slice {
    Index start;
    Index end;
    Index offset_start;
  };

  __device__ Slice slice_of(Index row) const {
    const Index slice = std::min(row, job.rows - 1) / cuda_slice_rows;
    return {__ldg(job.starts + slice), __ldg(job.starts + slice + 1),
            __ldg(job.offset_starts + slice)};
  }

  __device__ T row_sum(Index row, Slice slice) const {
    const auto [start, end, offset_start] = slice;
    const Index length = end - start;
    const T* values = job.values + (static_cast<std::size_t>(start) * cuda_slice_rows) + lane();
    const Offset* offsets =
        job.offsets + (static_cast<std::size_t>(offset_start) * cuda_slice_rows) + lane();

    T sum{};
    for (Index k = 0; k < length; k += batch) {
      std::array<T, batch> value{};
      std::array<Index, batch> offset{};
#pragma unroll
      for (int b = 0; b < batch; ++b) {
        if (k + b >= length) continue;
        const Index place = (k + b) * cuda_slice_rows;
        offset[b] = offset_start == start ? __ldcs(offsets + place) : __ldg(offsets + place);
        value[b] = __ldcs(values + place);
      }
      std::array<T, batch> x{};
#pragma unroll
      for (int b = 0; b < batch; ++b) {
        if (k + b < length) x[b] = __ldg(job.vectors.x + (row + offset[b]));
      }
#pragma unroll
      for (int b = 0; b < batch; ++b) sum += value[b] * x[b];
    }
    return sum;
  }

  __device__ void operator()(IndexRange rows) const {
    T dot{};
    const auto step = static_cast<Index>(gridDim.x * blockDim.x);
    Slice next = slice_of(*rows.begin());
    for (const Index row : rows) {
      // A row's loads form a chain, which is a link shorter if its first is made a row ahead.
      const Slice slice = std::exchange(next, slice_of(row + step));
      dot += finish_row(job.vectors, row, row_sum(row, slice));
    }
    finish_dot(job.vectors, dot, scratch);
  }
};

}  // namespace

template <class T>
void execute(CudaDevice& device, const CsrProduct<T>& job) {
  const unsigned mean_length = job.entries / std::max(job.matrix.rows, 1);
  const int lanes = std::clamp(static_cast<int>(std::bit_floor(mean_length)), 4, warp_threads);
  device.launch([&](const Launch& launch) {
    launch_threads(launch, GlobalIndex{job.matrix.rows} * lanes,
                   CsrKernel<T>{job, lanes, device.scratch()});
  });
}

template <class T, class Offset>
void execute(CudaDevice& device, const SlicedProduct<T, Offset>& job) {
  device.launch([&](const Launch& launch) {
    launch_over(launch, job.rows, SlicedKernel<T, Offset>{job, device.scratch()});
  });
}

#define KRAIT_INSTANTIATE(T)                                                 \
  template void execute(CudaDevice&, const CsrProduct<T>&);                  \
  template void execute(CudaDevice&, const SlicedProduct<T, std::int16_t>&); \
  template void execute(CudaDevice&, const SlicedProduct<T, Index>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail::gpu
