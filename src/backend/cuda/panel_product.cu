// A sparse matrix times a panel.

#include <array>
#include <bit>

#include "backend/cuda/loads.cuh"
#include "backend/cuda/reduction.cuh"
#include "backend/kernels.hpp"

namespace krait::detail::gpu {
namespace {

/// A group of lanes takes a row, and each lane 16 bytes of it. The group loads the row's entries
/// together and passes them round, so that nearly all its loads are of x.
template <class T>
struct PanelKernel {
  using Pack = std::array<T, sizeof(int4) / sizeof(T)>;
  static constexpr int pack_size = std::tuple_size_v<Pack>;
  static constexpr int lanes = panel_width / pack_size;

  PanelProduct<T> job;

  __device__ Pack own_sums(Index begin, Index end, int member) const {
    Pack sums{};
    for (Index p = begin + member; __any_sync(whole_warp, static_cast<int>(p < end)) != 0;
         p += lanes) {
      const Index own_column = p < end ? load_once(job.matrix.columns + p) : 0;
      const T own_value = p < end ? load_once(job.matrix.values + p) : T{};
      std::array<T, lanes> values{};
      std::array<int4, lanes> loaded{};
#pragma unroll
      for (int k = 0; k < lanes; ++k) {
        values[k] = value_of_lane(own_value, lane() - member + k);
        const T* x = job.x + panel_entry(value_of_lane(own_column, lane() - member + k), 0);
        if (values[k] != T{}) loaded[k] = load_cached(reinterpret_cast<const int4*>(x) + member);
      }
#pragma unroll
      for (int k = 0; k < lanes; ++k) {
        const auto x = std::bit_cast<Pack>(loaded[k]);
#pragma unroll
        for (int j = 0; j < pack_size; ++j) sums[j] += values[k] * x[j];
      }
    }
    return sums;
  }

  __device__ void operator()() const {
    const Index rows = job.matrix.rows;
    const Index step = static_cast<Index>(gridDim.x * blockDim.x) / lanes;
    const int member = lane() % lanes;
    for (Index row = thread_number() / lanes; row - (lane() / lanes) < rows; row += step) {
      Pack sums = own_sums(row < rows ? job.matrix.begins[row] : 0,
                           row < rows ? job.matrix.ends[row] : 0, member);
      if (row >= rows) continue;
      const std::size_t first = panel_entry(row, member * pack_size);
      const T factor = job.epilogue.factor(row);
#pragma unroll
      for (int j = 0; j < pack_size; ++j)
        sums[j] = job.epilogue.of_entry(sums[j], factor, first + j, job.x, job.y);
      *reinterpret_cast<int4*>(job.y + first) = std::bit_cast<int4>(sums);
    }
  }
};

}  // namespace

template <class T>
void execute(CudaDevice& device, const PanelProduct<T>& job) {
  device.launch([&](const Launch& launch) {
    launch_threads(launch, GlobalIndex{job.matrix.rows} * PanelKernel<T>::lanes,
                   PanelKernel<T>{job});
  });
}

#define KRAIT_INSTANTIATE(T) template void execute(CudaDevice&, const PanelProduct<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail::gpu
