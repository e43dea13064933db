#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "backend/cuda/slices.cuh"
#include "backend/team.hpp"

namespace krait::detail::gpu {
namespace {

/// Stores a row's result, and returns its part of the dot product.
template <class T>
__device__ T finish_row(const Operands<T>& vectors, Index row, T sum) {
  const T result = vectors.epilogue(sum, row, vectors.x, vectors.y);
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
struct RowKernel {
  static constexpr int batch = 4;

  CsrProduct<T> job;
  int lanes;
  CudaDevice::Scratch scratch;

  /// With all their loads in flight together.
  __device__ T some_terms(Index first, Index end) const {
    std::array<Index, batch> columns{};
    std::array<T, batch> values{};
#pragma unroll
    for (int b = 0; b < batch; ++b) {
      const Index p = first + (b * lanes);
      columns[b] = p < end ? load_cached(job.matrix.columns + p) : -1;
      if (p < end) values[b] = load_cached(job.matrix.values + p);
    }
    std::array<T, batch> x{};
#pragma unroll
    for (int b = 0; b < batch; ++b) {
      if (columns[b] >= 0) x[b] = load_cached(job.vectors.x + columns[b]);
    }
    T sum{};
#pragma unroll
    for (int b = 0; b < batch; ++b) sum += values[b] * x[b];
    return sum;
  }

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
        for (Index p = matrix.begins[row] + member; p < end; p += batch * lanes)
          sum += some_terms(p, end);
      }
      sum = warp_sum(sum, lanes);
      if (row < matrix.rows && member == 0) dot += finish_row(job.vectors, row, sum);
    }
    finish_dot(job.vectors, dot, scratch);
  }
};

/// A tile of a CsrProduct. It has the ends of the rows from first_row up to last_row.
struct CsrTile {
  template <class T>
  __device__ CsrTile(const CsrProduct<T>& job, Index number)
      : first_row(load_cached(job.first_rows + number)),
        last_row(load_cached(job.first_rows + number + 1)),
        first_entry(static_cast<Index>((GlobalIndex{number} * csr_tile_items) - first_row)),
        last_entry(std::min(first_entry + csr_tile_items - (last_row - first_row), job.entries)) {}

  Index first_row;
  Index last_row;
  Index first_entry;
  Index last_entry;
};

/// A block multiplies a tile's entries into shared memory, whatever their rows, and then sums the
/// rows. The parts of the rows that the tile's ends cut are left in cut_sums, the first row's
/// first.
template <class T>
struct TileKernel {
  static constexpr int threads = 512;
  static constexpr int thread_entries = csr_tile_items / threads;

  CsrProduct<T> job;

  struct Run {
    Index begin;  // in the tile; negative if the row began before it
    Index end;
  };

  __device__ void multiply_entries(const CsrTile& tile, T* products) const {
    std::array<Index, thread_entries> columns{};
    std::array<T, thread_entries> values{};
#pragma unroll
    for (int k = 0; k < thread_entries; ++k) {
      const Index p = tile.first_entry + (k * threads) + static_cast<Index>(threadIdx.x);
      columns[k] = p < tile.last_entry ? load_once(job.matrix.columns + p) : job.columns;
      if (p < tile.last_entry) values[k] = load_once(job.matrix.values + p);
    }
#pragma unroll
    for (int k = 0; k < thread_entries; ++k) {
      values[k] =
          columns[k] < job.columns ? values[k] * load_cached(job.vectors.x + columns[k]) : T{};
    }
#pragma unroll
    for (int k = 0; k < thread_entries; ++k) products[(k * threads) + threadIdx.x] = values[k];
  }

  __device__ Run run_of(const CsrTile& tile, Index row) const {
    if (row > tile.last_row || row >= job.matrix.rows) return {};
    return {load_cached(job.matrix.begins + row) - tile.first_entry,
            std::min(load_cached(job.matrix.begins + row + 1), tile.last_entry) - tile.first_entry};
  }

  __device__ static T sum_of(const T* products, Run run, int lanes) {
    T sum{};
    for (Index p = std::max(run.begin, 0) + (lane() & (lanes - 1)); p < run.end; p += lanes) {
      sum += products[p];
    }
    return warp_sum(sum, lanes);
  }

  /// Each group of `lanes` lanes sums its run. The whole warp helps with one that is far longer.
  __device__ static T share_sums(const T* products, Run run, int lanes) {
    const bool is_long = run.end - std::max(run.begin, 0) > 64 * lanes;
    T sum = sum_of(products, is_long ? Run{} : run, lanes);
    const bool asks = is_long && (lane() & (lanes - 1)) == 0;
    unsigned waiting = __ballot_sync(whole_warp, static_cast<int>(asks));
    for (; waiting != 0; waiting &= waiting - 1) {
      const int owner = __ffs(static_cast<int>(waiting)) - 1;
      const T total = sum_of(products, value_of_lane(run, owner), warp_threads);
      if (lane() == owner) sum = total;
    }
    return sum;
  }

  __device__ void operator()() const {
    const auto number = static_cast<Index>(blockIdx.x);
    const CsrTile tile(job, number);
    const Index rows = tile.last_row - tile.first_row + 1;
    int lanes = 1;
    while (lanes < warp_threads && 2 * lanes * rows <= threads) lanes *= 2;
    const Index own = static_cast<Index>(threadIdx.x) / lanes;

    T* products = shared_array<T, csr_tile_items>();
    Run next = run_of(tile, tile.first_row + own);
    multiply_entries(tile, products);
    __syncthreads();
    for (Index done = 0; done < rows; done += threads) {
      const Index row = tile.first_row + done + own;
      const Run run = std::exchange(next, run_of(tile, row + threads));
      const T sum = share_sums(products, run, lanes);
      if (row > tile.last_row || (lane() & (lanes - 1)) != 0) continue;
      if (row == tile.last_row || run.begin < 0) {
        job.cut_sums[(2 * number) + (row == tile.last_row ? 1 : 0)] = sum;
      } else {
        finish_row(job.vectors, row, sum);
      }
    }
  }
};

/// A warp finishes the cut row that ends in a tile.
template <class T>
struct CutRowKernel {
  CsrProduct<T> job;

  __device__ void operator()() const {
    const Index warps = static_cast<Index>(gridDim.x * blockDim.x) / warp_threads;
    for (Index number = thread_number() / warp_threads; number < job.tiles; number += warps) {
      const CsrTile tile(job, number);
      const Index row = tile.first_row;
      const Index begin = job.matrix.begins[row];
      if (row == tile.last_row || begin >= tile.first_entry) continue;
      const auto first = static_cast<Index>((GlobalIndex{begin} + row) / csr_tile_items);
      T sum = lane() == 0 ? job.cut_sums[2 * number] : T{};
#pragma unroll 4
      for (Index t = first + lane(); t < number; t += warp_threads)
        sum += job.cut_sums[(2 * t) + 1];
      sum = warp_sum(sum);
      if (lane() == 0) finish_row(job.vectors, row, sum);
    }
  }
};

/// A group of `lanes` lanes takes the rows of a node, and loads each entry of x once for them all.
template <class T, int Height>
struct BlockKernel {
  static constexpr int width = BlockProduct<T>::width;

  BlockProduct<T> job;
  int lanes;
  CudaDevice::Scratch scratch;

  __device__ std::array<T, Height> own_sums(Index row, int member) const {
    const Index begin = load_cached(job.matrix.begins + row);
    const Index stride = load_cached(job.matrix.begins + row + 1) - begin;
    const Index length = load_cached(job.matrix.ends + row) - begin;
    const Index* columns = job.block_columns + (begin / (Height * width));
    const T* values = job.matrix.values + begin;
    std::array<T, Height> sums{};
#pragma unroll 3
    for (Index k = member; k < length; k += lanes) {
      const T x =
          load_cached(job.vectors.x + (load_cached(columns + (k / width)) * width) + (k % width));
#pragma unroll
      for (int r = 0; r < Height; ++r) sums[r] += load_cached(values + (r * stride) + k) * x;
    }
    return sums;
  }

  __device__ void operator()() const {
    const Index step = static_cast<Index>(gridDim.x * blockDim.x) / lanes;
    const Index nodes = job.matrix.rows / Height;
    const int member = lane() % lanes;
    T dot{};
    for (Index node = thread_number() / lanes; node - (lane() / lanes) < nodes; node += step) {
      const auto sums = node < nodes ? own_sums(node * Height, member) : std::array<T, Height>{};
      T own{};
#pragma unroll
      for (int r = 0; r < Height; ++r) {
        const T sum = warp_sum(sums[r], lanes);
        if (member == r) own = sum;
      }
      if (node < nodes && member < Height)
        dot += finish_row(job.vectors, (node * Height) + member, own);
    }
    finish_dot(job.vectors, dot, scratch);
  }
};

template <class T>
struct Cached {
  const T* x;

  __device__ T load(Index column) const { return load_cached(x + column); }
  __device__ void settle(const auto&... /*nothing*/) const {}
};

/// A thread takes a row.
template <class T, class Offset, int Batch>
struct SlicedKernel {
  SlicedProduct<T, Offset> job;
  CudaDevice::Scratch scratch;

  __device__ void operator()(IndexRange rows) const {
    T dot{};
    const auto step = static_cast<Index>(gridDim.x * blockDim.x);
    Slice next = slice_of(job.matrix, *rows.begin());
    for (const Index row : rows) {
      // A row's loads form a chain, which is a link shorter if its first is made a row ahead.
      const Slice slice = std::exchange(next, slice_of(job.matrix, row + step));

      const T sum = row_sum<Batch>(job.matrix, row, slice, Cached<T>{job.vectors.x});
      dot += finish_row(job.vectors, row, sum);
    }
    finish_dot(job.vectors, dot, scratch);
  }
};

}  // namespace

template <class T>
void execute(CudaDevice& device, const CsrProduct<T>& job) {
  // A small product is all latency, so each lane gets one entry. In a large one it gets a batch.
  const bool is_small = job.entries <= device.multiprocessors() * 8192;
  const unsigned mean_length = job.entries / std::max(job.matrix.rows, 1);
  const int lanes = is_small
                        ? std::clamp(static_cast<int>(std::bit_floor(mean_length)), 4, warp_threads)
                        : team_size(device, 1.0 * mean_length / RowKernel<T>::batch);

  // Tiles take two launches and a pass through shared memory, which only uneven rows repay.
  if (job.longest_row <= (is_small ? 16 : 128) * lanes) {
    device.launch([&](const Launch& launch) {
      launch_threads(launch, GlobalIndex{job.matrix.rows} * lanes,
                     RowKernel<T>{job, lanes, device.scratch()});
    });
    return;
  }
  device.launch([&](const Launch& launch) {
    launch_blocks<TileKernel<T>::threads>(launch, job.tiles, TileKernel<T>{job});
  });
  device.launch([&](const Launch& launch) {
    launch_threads(launch, GlobalIndex{job.tiles} * warp_threads, CutRowKernel<T>{job});
  });
  if (job.vectors.dot == nullptr) return;
  const Columns<T> x{.first = job.vectors.x, .stride = 0, .rows = job.matrix.rows, .count = 1};
  execute(device, MultiDot<T>{.columns = x, .x = job.vectors.y, .dots = job.vectors.dot});
}

template <class T>
void execute(CudaDevice& device, const BlockProduct<T>& job) {
  const unsigned mean_length = job.entries / std::max(job.matrix.rows, 1);

  const int lanes = std::clamp(static_cast<int>(std::bit_floor(mean_length / 2)), 8, warp_threads);
  const GlobalIndex threads = GlobalIndex{job.matrix.rows} / job.height * lanes;
  device.launch([&](const Launch& launch) {
    if (job.height == 3) {
      launch_threads(launch, threads, BlockKernel<T, 3>{job, lanes, device.scratch()});
    } else {
      launch_threads(launch, threads, BlockKernel<T, 6>{job, lanes, device.scratch()});
    }
  });
}

template <class T, class Offset>
void execute(CudaDevice& device, const SlicedProduct<T, Offset>& job) {
  const Index rows = job.matrix.rows;
  device.launch([&](const Launch& launch) {
    // With too few rows to fill the GPU, each thread keeps more loads in flight.
    if (rows <= device.multiprocessors() * default_block_threads) {
      launch_over(launch, rows, SlicedKernel<T, Offset, 16>{job, device.scratch()});
    } else {
      launch_over(launch, rows, SlicedKernel<T, Offset, 4>{job, device.scratch()});
    }
  });
}

#define KRAIT_INSTANTIATE(T)                                                 \
  template void execute(CudaDevice&, const CsrProduct<T>&);                  \
  template void execute(CudaDevice&, const BlockProduct<T>&);                \
  template void execute(CudaDevice&, const SlicedProduct<T, std::int16_t>&); \
  template void execute(CudaDevice&, const SlicedProduct<T, Index>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail::gpu
