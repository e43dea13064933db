// MultiDot and MultiAxpy. In both, a warp keeps a tile of the one vector in registers while the
// columns stream past. MultiAxpy goes backwards, so it starts with what MultiDot left in L2, and
// ends with what the next MultiDot wants first.

#include <algorithm>
#include <array>

#include "backend/cuda/reduction.cuh"
#include "backend/kernels.hpp"

namespace krait::detail::gpu {
namespace {

// One block a multiprocessor: the last block adds up a value from each, so they should be few.
constexpr int block_threads = 512;
constexpr int block_warps = block_threads / warp_threads;
constexpr int lane_rows = 4;
constexpr int tile_rows = lane_rows * warp_threads;
constexpr int most_columns = 128;  // in one MultiDot launch, for its shared memory

/// The columns whose loads are in flight together: as many as the registers hold.
template <class T>
constexpr int group_of = sizeof(T) > sizeof(double) ? 4 : 8;

/// A warp's rows. Past the end of the vectors, lanes read the last row again and are ignored.
struct Tile {
  Index first;
  Index rows;

  __device__ Tile(Index number, Index vector_rows)
      : first((number * tile_rows) + lane()), rows(vector_rows) {}

  __device__ bool has(int r) const { return first + (r * warp_threads) < rows; }
  __device__ Index row(int r) const { return std::min(first + (r * warp_threads), rows - 1); }

  template <class T>
  __device__ std::array<T, lane_rows> load(const T* vector) const {
    std::array<T, lane_rows> values;
#pragma unroll
    for (int r = 0; r < lane_rows; ++r) values[r] = vector[row(r)];
    return values;
  }

  /// Columns j up to j + Group, with zeros for those that don't exist.
  template <int Group, class T>
  __device__ auto load_group(const Columns<T>& columns, int j) const {
    std::array<std::array<T, lane_rows>, Group> values{};
#pragma unroll
    for (int g = 0; g < Group; ++g) {
      if (j + g < columns.count) values[g] = load(columns[j + g]);
    }
    return values;
  }
};

__host__ __device__ Index tile_count(Index rows) { return (rows + tile_rows - 1) / tile_rows; }

// Neighbouring tiles go to different blocks, which spreads a short vector over the whole GPU.
__device__ Index first_tile() {
  return static_cast<Index>((warp_in_block() * gridDim.x) + blockIdx.x);
}
__device__ Index tile_step() { return static_cast<Index>(block_warps * gridDim.x); }

int blocks_for_tiles(const CudaDevice& device, Index rows) {
  return std::clamp(tile_count(rows), 1, device.multiprocessors());
}

template <class T, class Stored>
struct MultiDotKernel {
  static constexpr int group = group_of<T>;

  MultiDot<T, Stored> job;
  CudaDevice::Scratch scratch;

  __device__ void add_tile(const Tile& tile, T* dots) const {
    std::array<T, lane_rows> x = tile.load(job.x);
    for (int j = 0; j < job.columns.count; j += group) {
      const auto v = tile.load_group<group>(job.columns, j);
      std::array<T, group> sums{};
#pragma unroll
      for (int g = 0; g < group; ++g) {
#pragma unroll
        for (int r = 0; r < lane_rows; ++r) {
          if (tile.has(r)) sums[g] += conjugate(v[g][r]) * x[r];
        }
      }
      const T sum = warp_sum_each(sums);
      if (lane() < group) dots[j + lane()] += sum;
    }
  }

  __device__ void operator()() const {
    const int count = job.columns.count;
    T* by_warp = shared_array<T, block_warps * most_columns>();
    T* dots = by_warp + (warp_in_block() * most_columns);
    for (int j = lane(); j < most_columns; j += warp_threads) dots[j] = T{};
    __syncwarp();
    for (Index t = first_tile(); t < tile_count(job.columns.rows); t += tile_step()) {
      add_tile(Tile(t, job.columns.rows), dots);
    }
    sum_each_over_grid(by_warp, most_columns, count, scratch, job.dots);
  }
};

template <class T, class Stored>
struct MultiAxpyKernel {
  static constexpr int group = group_of<T>;

  MultiAxpy<T, Stored> job;
  CudaDevice::Scratch scratch;

  __device__ void update_tile(const Tile& tile, SumOfSquares<Real<T>>& squares) const {
    const int count = job.columns.count;
    std::array<T, lane_rows> y = tile.load(job.y);
    for (int j = ((count + group - 1) / group * group) - group; j >= 0; j -= group) {
      const auto v = tile.load_group<group>(job.columns, j);
#pragma unroll
      for (int g = 0; g < group; ++g) {
        const T weight = j + g < count ? job.scale * job.weights[j + g] : T{};
#pragma unroll
        for (int r = 0; r < lane_rows; ++r) y[r] += weight * v[g][r];
      }
    }
#pragma unroll
    for (int r = 0; r < lane_rows; ++r) {
      if (!tile.has(r)) break;
      if (count > 0) job.y[tile.row(r)] = y[r];
      squares.add(y[r]);
    }
  }

  __device__ void operator()() const {
    SumOfSquares<Real<T>> squares;
    for (Index t = tile_count(job.columns.rows) - 1 - first_tile(); t >= 0; t -= tile_step()) {
      update_tile(Tile(t, job.columns.rows), squares);
    }
    if (job.squares == nullptr) return;
    with_grid_sum(squares, scratch, [&](const auto& total) { *job.squares = total; });
  }
};

}  // namespace

template <class T, class Stored>
void execute(CudaDevice& device, const MultiDot<T, Stored>& job) {
  for (int done = 0; done < job.columns.count; done += most_columns) {
    MultiDot<T, Stored> part = job;
    part.columns.first = job.columns[done];
    part.columns.count = std::min(job.columns.count - done, most_columns);
    part.dots += done;
    device.launch([&](const Launch& launch) {
      launch_blocks<block_threads>(launch, blocks_for_tiles(device, job.columns.rows),
                                   MultiDotKernel<T, Stored>{part, device.scratch()});
    });
  }
}

template <class T, class Stored>
void execute(CudaDevice& device, const MultiAxpy<T, Stored>& job) {
  device.launch([&](const Launch& launch) {
    launch_blocks<block_threads>(launch, blocks_for_tiles(device, job.columns.rows),
                                 MultiAxpyKernel<T, Stored>{job, device.scratch()});
  });
}

#define KRAIT_INSTANTIATE(T, Stored)                              \
  template void execute(CudaDevice&, const MultiDot<T, Stored>&); \
  template void execute(CudaDevice&, const MultiAxpy<T, Stored>&);
KRAIT_FOR_EACH_BASIS(KRAIT_INSTANTIATE)

}  // namespace krait::detail::gpu
