// The values of a sparse product are added up in shared memory: by one thread for a short row, and
// by a warp for any other.

#include <algorithm>
#include <array>
#include <bit>

#include "backend/cuda/row_list.cuh"
#include "backend/indices.hpp"

namespace krait::detail::gpu {
namespace {

template <class T>
struct ThreadSums {
  static constexpr int threads = sizeof(T) > sizeof(double) ? 64 : 128;

  ProductValues<T> job;
  int room;  // for a row
  RowList left_over;

  /// Both arrays are `threads` apart.
  __device__ void add_terms(Index p, const Index* columns, T* sums) const {
    const T factor = job.a.values[p];
    const Index named = job.a.columns[p];
    const Index end = job.b.ends[named];
    int place = 0;
    for (Index q = job.b.begins[named]; q < end; ++q) {
      const Index column = job.b.columns[q];
      const T term = factor * job.b.values[q];
      while (columns[place] != column) place += threads;
      sums[place] += term;
    }
  }

  __device__ void operator()() const {
    const Index row = thread_number();
    if (row >= job.a.rows) return;
    const Index first = job.c.begins[row];
    const Index length = job.c.ends[row] - first;
    const Index begin = job.a.begins[row];
    const Index end = job.a.ends[row];
    if (length == 0) return;
    if (length > room || end - begin > short_row) {
      left_over.add(row);
      return;
    }
    T* sums = dynamic_shared_array<T>() + threadIdx.x;
    Index* columns =
        reinterpret_cast<Index*>(dynamic_shared_array<T>() + (room * threads)) + threadIdx.x;
    for (int k = 0; k < length; ++k) {
      columns[k * threads] = job.c.columns[first + k];
      sums[k * threads] = T{};
    }
    for (Index p = begin; p < end; ++p) add_terms(p, columns, sums);
    for (int k = 0; k < length; ++k) job.values[first + k] = sums[k * threads];
  }
};

/// Groups of lanes take rows of B side by side, each into sums of its own, which are added at the
/// end.
template <class T>
struct WarpSums {
  struct Room {
    std::array<T, 3072 / sizeof(T)> sums;
    std::array<Index, 256> columns;
  };

  struct Term {
    T factor;
    Index begin;  // of its row of B
    Index end;
  };

  struct Target {
    const Index* columns;
    T* sums;
    Index length;
    int lanes;  // of a group
  };

  ProductValues<T> job;
  int fewest_lanes;
  RowList to_do;

  /// Each lane has fetched one of `count` entries of A.
  __device__ void add_terms(const Term& own, int count, const Target& target) const {
    const int group = lane() / target.lanes;
    T* sums = target.sums + (group * target.length);
    for (int done = 0; done < count; done += warp_threads / target.lanes) {
      const Term term = value_of_lane(own, done + group);
      for (Index q = term.begin + (lane() % target.lanes); q < term.end; q += target.lanes) {
        const T product = term.factor * job.b.values[q];
        sums[lower_bound(target.columns, 0, target.length, job.b.columns[q])] += product;
      }
      __syncwarp();
    }
  }

  __device__ void take(Index row, Index first, Index length, Room& room) const {
    constexpr Index most_sums = std::tuple_size_v<decltype(room.sums)>;
    constexpr Index most_columns = std::tuple_size_v<decltype(room.columns)>;
    Target target{job.c.columns + first,
                  length <= most_sums ? room.sums.data() : job.values + first, length,
                  fewest_lanes};
    while (target.lanes < warp_threads && length * (warp_threads / target.lanes) > most_sums)
      target.lanes *= 2;
    const int groups = warp_threads / target.lanes;
    for (Index k = lane(); k < groups * length; k += warp_threads) target.sums[k] = T{};
    if (length <= most_columns) {
      for (Index k = lane(); k < length; k += warp_threads) room.columns[k] = target.columns[k];
      target.columns = room.columns.data();
    }
    __syncwarp();

    const Index end = job.a.ends[row];
    for (Index start = job.a.begins[row]; start < end; start += warp_threads) {
      Term own{};
      if (const Index p = start + lane(); p < end)
        own = Term{job.a.values[p], job.b.begins[job.a.columns[p]], job.b.ends[job.a.columns[p]]};
      add_terms(own, std::min<Index>(end - start, Index{warp_threads}), target);
    }
    for (Index k = lane(); k < length; k += warp_threads) {
      T sum = target.sums[k];
      for (int group = 1; group < groups; ++group) sum += target.sums[(group * length) + k];
      job.values[first + k] = sum;
    }
    __syncwarp();
  }

  __device__ void operator()() const {
    Room& room = shared_array<Room, default_block_threads / warp_threads>()[warp_in_block()];
    const Index count = to_do.size(job.a.rows);
    for (Index k = thread_number() / warp_threads; k < count;
         k += static_cast<Index>(gridDim.x * blockDim.x / warp_threads)) {
      const Index row = to_do[k];
      const Index first = job.c.begins[row];
      if (const Index length = job.c.ends[row] - first; length > 0) take(row, first, length, room);
    }
  }
};

}  // namespace

template <class T>
void execute(CudaDevice& device, const ProductValues<T>& job) {
  const Index rows = job.a.rows;
  const RowListStore store(device, rows);
  RowList longer;
  if (suits_single_threads(device, rows, job.a_length * job.b_length) &&
      job.c_length < short_result) {
    using Kernel = ThreadSums<T>;
    longer = store.list();
    const int room = std::min(static_cast<int>(1.6 * job.c_length) + 3, Index{short_result});
    device.launch([&](const Launch& launch) {
      launch_blocks<Kernel::threads>(launch, ((rows - 1) / Kernel::threads) + 1,
                                     Kernel{job, room, longer}, Kernel::threads,
                                     (sizeof(T) + sizeof(Index)) * room * Kernel::threads);
    });
  }
  const auto lanes = std::bit_floor(
      static_cast<unsigned>(std::clamp<double>(1.3 * job.b_length, 2, warp_threads)));
  device.launch([&](const Launch& launch) {
    launch_threads(launch, GlobalIndex{rows} * warp_threads,
                   WarpSums<T>{job, static_cast<int>(lanes), longer});
  });
}

#define KRAIT_INSTANTIATE(T) template void execute(CudaDevice&, const ProductValues<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail::gpu
