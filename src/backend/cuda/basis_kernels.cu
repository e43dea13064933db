// The products with a basis. In MultiDot and MultiAxpy, a warp keeps a tile of the one vector in
// registers while the columns stream past. MultiAxpy goes backwards, so it starts with what
// MultiDot left in L2, and ends with what the next MultiDot wants first.

#include <algorithm>
#include <array>

#include "backend/cuda/loads.cuh"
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

/// A warp takes four columns, and keeps their sums in registers through all its rows. The warps of
/// a block read the same rows at about the same time, and so find the last columns in L1.
struct BlockDotsKernel {
  static constexpr int width = BlockDots::width;
  static constexpr int group = BlockDots::most_columns / block_warps;
  static constexpr int batch = 3;  // of rows, whose loads are in flight together

  using Sums = std::array<std::array<double, group>, width>;

  BlockDots job;
  CudaDevice::Scratch scratch;

  __device__ void add_rows(int first_column, Index first_row, Index step, Sums& sums) const {
    std::array<std::array<double, group>, batch> v{};
    std::array<std::array<double, width>, batch> w{};
#pragma unroll
    for (int b = 0; b < batch; ++b) {
      const GlobalIndex row = first_row + (GlobalIndex{b} * step);
      if (row >= job.columns.rows) continue;
      for (int g = 0; g < group; ++g)
        v[b][g] = load_cached(job.columns[std::min(first_column + g, job.columns.count - 1)] + row);
      for (int k = 0; k < width; ++k) w[b][k] = load_cached(job.of_block(k) + row);
    }
#pragma unroll
    for (int b = 0; b < batch; ++b) {
      for (int k = 0; k < width; ++k) {
        for (int g = 0; g < group; ++g) sums[k][g] += v[b][g] * w[b][k];
      }
    }
  }

  __device__ void operator()() const {
    const int groups = (job.columns.count + group - 1) / group;
    const int stripes = block_warps / groups;
    const int stripe = warp_in_block() / groups;
    const int first_column = warp_in_block() % groups * group;
    const auto step = static_cast<Index>(gridDim.x * stripes * warp_threads);
    Sums sums{};
    for (GlobalIndex row = (((blockIdx.x * stripes) + stripe) * warp_threads) + lane();
         stripe < stripes && row < job.columns.rows; row += batch * step)
      add_rows(first_column, static_cast<Index>(row), step, sums);

    const int count = groups * group * width;
    auto* by_warp = shared_array<double, block_warps * BlockDots::most_columns * width>();
    double* own = by_warp + (warp_in_block() * count);
    for (int i = lane(); i < count; i += warp_threads) own[i] = 0;
    __syncwarp();
#pragma unroll
    for (int k = 0; k < width; ++k) {
      const double sum = warp_sum_each(sums[k]);
      if (lane() < group) own[((first_column + lane()) * width) + k] = sum;
    }
    sum_each_over_grid(by_warp, count, job.columns.count * width, scratch, job.dots);
  }
};

/// A thread takes a row. The rows go backwards, as MultiAxpy's do.
struct BlockCombinationKernel {
  static constexpr int width = BlockDots::width;
  static constexpr int group = group_of<double>;

  BlockCombination job;

  __device__ void operator()(IndexRange rows) const {
    const int used = *job.is_void != 0 ? 0 : job.columns.count;
    for (const Index from_last : rows) {
      const Index row = job.columns.rows - 1 - from_last;
      std::array<double, width> sums{};
      for (int j = 0; j < used; j += group) {
        std::array<double, group> entries{};
#pragma unroll
        for (int g = 0; g < group; ++g) entries[g] = j + g < used ? job.columns[j + g][row] : 0;
#pragma unroll
        for (int g = 0; g < group; ++g) {
          for (int k = 0; k < width && j + g < used; ++k)
            sums[k] += entries[g] * load_cached(job.weights + ((j + g) * width) + k);
        }
      }
#pragma unroll
      for (int k = 0; k < width; ++k) {
        if (k < job.count) job.block[(k * job.columns.stride) + row] = sums[k];
      }
    }
  }
};

}  // namespace

void execute(CudaDevice& device, const BlockCombination& job) {
  device.launch([&](const Launch& launch) {
    launch_over(launch, job.columns.rows, BlockCombinationKernel{job});
  });
}

void execute(CudaDevice& device, const BlockDots& job) {
  device.launch([&](const Launch& launch) {
    launch_blocks<block_threads>(launch, blocks_for_tiles(device, job.columns.rows),
                                 BlockDotsKernel{job, device.scratch()});
  });
}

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
