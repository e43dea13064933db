// A sparse matrix times a panel.

#include <algorithm>
#include <array>
#include <bit>

#include "backend/buffer.hpp"
#include "backend/cuda/loads.cuh"
#include "backend/cuda/reduction.cuh"
#include "backend/panel_loops.hpp"

namespace krait::detail::gpu {
namespace {

/// What one lane takes of a panel's row.
template <class T>
using Pack = std::array<T, sizeof(int4) / sizeof(T)>;

/// The lanes that span a panel's row.
template <class T>
constexpr int group_lanes = panel_width * sizeof(T) / sizeof(int4);

/// A team of one or more groups takes a row. It loads the row's entries together and passes them
/// round, so that nearly all its loads are of x. The next entries are on their way meanwhile.
template <class T, int TeamLanes, bool HasDots>
struct PanelKernel {
  static constexpr int pack_size = std::tuple_size_v<Pack<T>>;
  static constexpr int lanes = group_lanes<T>;
  static constexpr int teams = default_block_threads / TeamLanes;
  static constexpr int blocks_at_once = 4;

  PanelProduct<T> job;
  int rows_a_team;  // a block's rows are consecutive, and so share much of x in its cache
  T* dots_by_block;

  struct Entry {
    Index column;
    T value;
  };

  /// This lane's place in a row.
  struct Cursor {
    Index place;
    Index end;
  };

  __device__ Cursor start_of(Index row, Index end_row) const {
    if (row >= end_row) return {};
    return {load_cached(job.matrix.begins + row) + (lane() % TeamLanes),
            load_cached(job.matrix.ends + row)};
  }

  __device__ Entry entry_at(Cursor at) const {
    if (at.place >= at.end) return {};
    return {load_once(job.matrix.columns + at.place), load_once(job.matrix.values + at.place)};
  }

  __device__ static std::size_t place_of(Index row) {
    return panel_entry(row, (lane() % lanes) * pack_size);
  }

  __device__ static Pack<T> pack_if(bool is_wanted, const T* panel, Index row) {
    if (!is_wanted) return {};
    return std::bit_cast<Pack<T>>(*reinterpret_cast<const int4*>(panel + place_of(row)));
  }

  /// Adds the terms of the entries that the group's lanes hold.
  __device__ void add_terms(Entry own, Pack<T>& sums) const {
    constexpr int in_flight = std::min(lanes, 8);
    const int group = lane() - (lane() % lanes);
    const Index own_column = own.value != T{} ? own.column : -1;
#pragma unroll
    for (int first = 0; first < lanes; first += in_flight) {
      std::array<int4, in_flight> loaded{};
#pragma unroll
      for (int k = 0; k < in_flight; ++k) {
        if (const Index column = value_of_lane(own_column, group + first + k); column >= 0)
          loaded[k] = load_cached(reinterpret_cast<const int4*>(job.x + place_of(column)));
      }
#pragma unroll
      for (int k = 0; k < in_flight; ++k) {
        const T value = value_of_lane(own.value, group + first + k);
        const auto x = std::bit_cast<Pack<T>>(loaded[k]);
#pragma unroll
        for (int j = 0; j < pack_size; ++j) sums[j] += value * x[j];
      }
    }
  }

  /// Over the groups in each run of so many lanes.
  __device__ static void add_groups(Pack<T>& sums, int run_lanes) {
#pragma unroll
    for (int apart = lanes; apart < run_lanes; apart *= 2) {
      for (T& sum : sums) sum += value_of_lane(sum, lane() ^ apart);
    }
  }

  __device__ Pack<T> sums_from(Cursor at, Entry entry) const {
    Pack<T> sums{};
    for (bool has_more = true; has_more;) {
      const Entry own = entry;
      at.place += TeamLanes;
      has_more = __any_sync(whole_warp, static_cast<int>(at.place < at.end)) != 0;
      entry = entry_at(at);
      add_terms(own, sums);
    }
    add_groups(sums, TeamLanes);
    return sums;
  }

  /// Epilogue::of_entry for a pack, with all its loads in flight together.
  __device__ void finish(Index row, Pack<T> sums, Pack<T>& dots) const {
    const Epilogue<T>& epilogue = job.epilogue;
    const Pack<T> b = pack_if(epilogue.b != nullptr, epilogue.b, row);
    const Pack<T> x = pack_if(HasDots || epilogue.x_weight != 0, job.x, row);
    const Pack<T> y = pack_if(epilogue.y_weight != 0, job.y, row);
    const T factor = epilogue.factor(row);
#pragma unroll
    for (int j = 0; j < pack_size; ++j) {
      sums[j] =
          (factor * (sums[j] - b[j])) + (epilogue.x_weight * x[j]) + (epilogue.y_weight * y[j]);
      if constexpr (HasDots) dots[j] += sums[j] * conjugate(x[j]);
    }
    __stcs(reinterpret_cast<int4*>(job.y + place_of(row)), std::bit_cast<int4>(sums));
  }

  __device__ void store_dots(Pack<T> dots) const {
    constexpr int warps = default_block_threads / warp_threads;
    T* by_warp = shared_array<T, warps * panel_width>();
    add_groups(dots, warp_threads);
    if (lane() < lanes) {
      for (int j = 0; j < pack_size; ++j) by_warp[place_of(warp_in_block()) + j] = dots[j];
    }
    __syncthreads();
    if (threadIdx.x >= panel_width) return;
    T sum{};
    for (int warp = 0; warp < warps; ++warp) sum += by_warp[panel_entry(warp, lane())];
    dots_by_block[panel_entry(static_cast<Index>(blockIdx.x), lane())] = sum;
  }

  __device__ void operator()() const {
    const auto first_row = static_cast<Index>(blockIdx.x) * teams * rows_a_team;
    const Index end_row = first_row + std::min(teams * rows_a_team, job.matrix.rows - first_row);
    Index row = first_row + (static_cast<Index>(threadIdx.x) / TeamLanes);
    Cursor start = start_of(row, end_row);
    Entry entry = entry_at(start);
    Pack<T> dots{};
    for (; row - (lane() / TeamLanes) < end_row; row += teams) {
      const Cursor next = start_of(row + teams, end_row);
      const Pack<T> sums = sums_from(start, entry);
      start = next;
      entry = entry_at(start);
      if (row < end_row && lane() % TeamLanes < lanes) finish(row, sums, dots);
    }
    if constexpr (HasDots) store_dots(dots);
  }
};

template <class T>
struct EntryOfPanel {
  const T* panel;

  KRAIT_HOST_DEVICE std::array<T, 1> operator()(Index row, int column) const {
    return {panel[panel_entry(row, column)]};
  }
};

template <int TeamLanes, class T>
void multiply_in_teams(CudaDevice& device, const PanelProduct<T>& job) {
  const GlobalIndex waves = GlobalIndex{job.matrix.rows} * TeamLanes / device.resident_threads();
  const auto rows_a_team = static_cast<int>(std::clamp<GlobalIndex>(waves / 4, 1, 4));
  const int rows_a_block = default_block_threads / TeamLanes * rows_a_team;
  const Index blocks = 1 + ((job.matrix.rows - 1) / rows_a_block);
  if (job.dots == nullptr) {
    device.launch([&](const Launch& launch) {
      launch_blocks(launch, blocks, PanelKernel<T, TeamLanes, false>{job, rows_a_team, nullptr});
    });
    return;
  }
  const Buffer<T> dots(device, panel_entry(blocks, 0));
  device.launch([&](const Launch& launch) {
    launch_blocks(launch, blocks, PanelKernel<T, TeamLanes, true>{job, rows_a_team, dots.data()});
  });
  sum_columns(device, blocks, EntryOfPanel<T>{dots.data()}, job.dots);
}

}  // namespace

template <class T>
void execute(CudaDevice& device, const PanelProduct<T>& job) {
  // With few rows, as on a coarse level, the longest of them decides the time.
  const Index rows = job.matrix.rows;
  const bool takes_warps = rows <= device.resident_threads() / warp_threads ||
                           (rows <= device.resident_threads() && job.entries / 8 >= rows);
  takes_warps ? multiply_in_teams<warp_threads>(device, job)
              : multiply_in_teams<group_lanes<T>>(device, job);
}

#define KRAIT_INSTANTIATE(T) template void execute(CudaDevice&, const PanelProduct<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail::gpu
