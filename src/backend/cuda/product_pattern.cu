// A row of the product is collected in a hash table in shared memory: a small one for eight
// threads, or if it outgrows that, a large one for a warp. For a longer row still, a whole block
// sets bits.

#include <algorithm>
#include <bit>

#include <cub/block/block_scan.cuh>

#include "backend/cuda/status.cuh"
#include "backend/indices.hpp"
#include "backend/product_pattern.hpp"

namespace krait::detail {
namespace gpu {
namespace {

/// Rows that one kernel leaves to the next, in no order. Without `rows`, it stands for all.
struct RowList {
  Index* rows = nullptr;
  Index* count = nullptr;

  __device__ Index size(const ProductPattern& job) const {
    return rows != nullptr ? *count : job.a.rows;
  }
  __device__ Index operator[](Index k) const { return rows != nullptr ? rows[k] : k; }
  __device__ void add(Index row) const { rows[atomicAdd(count, 1)] = row; }
};

/// An aligned part of a warp.
template <int Size>
struct Lanes {
  int member = lane() % Size;
  unsigned mask = (whole_warp >> (warp_threads - Size)) << (lane() - member);

  /// Calls `visit` with the columns of the rows of B that A names from `first`, `step` apart for
  /// each lane. It stops soon after `visit` returns false. A long row of B is shared among the
  /// lanes.
  template <class Visit>
  __device__ void each_column(const ProductPattern& job, Index first, Index last, Index step,
                              const Visit& visit) const {
    constexpr Index short_row = std::max(Size / 2, 8);
    bool goes_on = true;
    for (Index start = first; start < last && __all_sync(mask, goes_on) != 0; start += step) {
      const Index named = start + member < last ? job.a.columns[start + member] : -1;
      const Index begin = named >= 0 ? job.b.begins[named] : 0;
      const Index end = named >= 0 ? job.b.ends[named] : 0;
      const bool is_long = end - begin > short_row;
      for (Index q = begin; !is_long && goes_on && q < end; ++q) goes_on = visit(job.b.columns[q]);
      for (unsigned left = __ballot_sync(mask, is_long) & mask; left != 0; left &= left - 1) {
        const int owner = __ffs(static_cast<int>(left)) - 1;
        const Index shared_end = __shfl_sync(mask, end, owner);
        for (Index q = __shfl_sync(mask, begin, owner) + member; goes_on && q < shared_end;
             q += Size)
          goes_on = visit(job.b.columns[q]);
      }
    }
    __syncwarp(mask);
  }
};

template <int Size, int Slots>
struct HashedRows {
  /// Each lane may add one more before it notices, which must still fit.
  static constexpr Index most_columns = Slots * 3 / 4;
  static_assert(most_columns + Size < Slots);

  struct Table {
    Index slots[Slots];                // NOLINT(*-c-arrays)
    Index found[most_columns + Size];  // NOLINT(*-c-arrays)
    Index count;
  };

  ProductPattern job;
  RowList to_do;
  RowList left_over;

  __device__ static bool insert(Table& table, Index column) {
    constexpr int shift = 32 - std::bit_width<unsigned>(Slots - 1);
    for (unsigned slot = (column * 0x9E3779B1U) >> shift;; slot = (slot + 1) % Slots) {
      Index there = *static_cast<volatile Index*>(table.slots + slot);
      if (there < 0) there = atomicCAS(table.slots + slot, -1, column);
      if (there == column) return true;
      if (there >= 0) continue;
      const Index place = atomicAdd(&table.count, 1);
      table.found[place] = column;
      return place < most_columns;
    }
  }

  __device__ void take(Index row, Table& table, Lanes<Size> lanes) const {
    for (int slot = lanes.member; slot < Slots; slot += Size) table.slots[slot] = -1;
    if (lanes.member == 0) table.count = 0;
    __syncwarp(lanes.mask);
    lanes.each_column(job, job.a.begins[row], job.a.ends[row], Size,
                      [&](Index column) { return insert(table, column); });
    const Index count = table.count;
    if (job.columns == nullptr && lanes.member == 0) {
      job.lengths[row] = count;
      if (count > most_columns) left_over.add(row);
    }
    for (Index i = lanes.member; job.columns != nullptr && i < count; i += Size) {
      const Index column = table.found[i];
      Index smaller = 0;
      for (Index j = 0; j < count; ++j) smaller += table.found[j] < column ? 1 : 0;
      job.columns[job.offsets[row] + smaller] = column;
    }
    __syncwarp(lanes.mask);
  }

  /// Too few threads would take too long over a row of A with more entries.
  __device__ bool may_take(Index row) const {
    return job.a.ends[row] - job.a.begins[row] <= 8 * Slots &&
           (job.columns == nullptr || job.lengths[row] <= most_columns);
  }

  __device__ void operator()() const {
    __shared__ Table tables[default_block_threads / Size];  // NOLINT(*-c-arrays)
    const Lanes<Size> lanes;
    const Index count = to_do.size(job);
    for (Index k = thread_number() / Size; k < count;
         k += static_cast<Index>(gridDim.x * blockDim.x / Size)) {
      const Index row = to_do[k];
      if (job.a.ends[row] - job.a.begins[row] > job.longest) {
        job.lengths[row] = 0;
      } else if (may_take(row)) {
        take(row, tables[threadIdx.x / Size], lanes);
      } else if (lanes.member == 0) {
        left_over.add(row);
      }
    }
  }
};

struct RowsAsBits {
  ProductPattern job;
  RowList to_do;
  unsigned* bitmaps;  // one for each block, clear between rows
  Index words;

  __device__ void take(Index row, unsigned* bits) const {
    using Scan = cub::BlockScan<Index, default_block_threads>;
    __shared__ Scan::TempStorage room;
    const auto thread = static_cast<Index>(threadIdx.x);
    Lanes<warp_threads>().each_column(job, job.a.begins[row] + thread - lane(), job.a.ends[row],
                                      default_block_threads, [&](Index column) {
                                        atomicOr(bits + (column / 32), 1U << (column % 32));
                                        return true;
                                      });
    __syncthreads();

    const Index share = (words + default_block_threads - 1) / default_block_threads;
    const Index first = std::min(thread * share, words);
    const Index last = std::min(first + share, words);
    Index own = 0;
    for (Index word = first; word < last; ++word) own += __popc(__ldcg(bits + word));
    Index place = 0;
    Index length = 0;
    Scan(room).ExclusiveSum(own, place, length);
    if (thread == 0) job.lengths[row] = length;
    for (Index word = first; own > 0 && word < last; ++word) {
      for (unsigned left = __ldcg(bits + word); left != 0 && job.columns != nullptr;
           left &= left - 1) {
        job.columns[job.offsets[row] + place++] = (32 * word) + __ffs(static_cast<int>(left)) - 1;
      }
      __stcg(bits + word, 0U);
    }
    __syncthreads();
  }

  __device__ void operator()() const {
    for (auto k = static_cast<Index>(blockIdx.x); k < to_do.size(job);
         k += static_cast<Index>(gridDim.x)) {
      take(to_do[k], bitmaps + (std::size_t{blockIdx.x} * words));
    }
  }
};

}  // namespace
}  // namespace gpu

void find_columns(CudaDevice& device, const ProductPattern& job) {
  const Buffer<Index> lists(device, (std::size_t{2} * job.a.rows) + 2);
  const gpu::RowList longer{lists.data() + 2, lists.data()};
  const gpu::RowList longest{longer.rows + job.a.rows, longer.count + 1};
  const GlobalIndex rows = job.a.rows;
  device.launch([&](const Launch& launch) {
    check(cudaMemsetAsync(lists.data(), 0, 2 * sizeof(Index), launch.stream), "starting a product");
    launch_threads(launch, rows * 8, gpu::HashedRows<8, 64>{job, {}, longer});
  });
  device.launch([&](const Launch& launch) {
    launch_threads(launch, rows * gpu::warp_threads,
                   gpu::HashedRows<gpu::warp_threads, 512>{job, longer, longest});
  });
  const Index left = fetch(device, longest.count);
  if (left == 0) return;

  constexpr Index most_words = 1 << 24;
  const Index words = (job.width / 32) + 1;
  const Index blocks =
      std::clamp(most_words / words, 1, std::min(left, 4 * device.multiprocessors()));
  const Buffer<unsigned> bitmaps(device, std::size_t{1} * blocks * words);
  device.launch([&](const Launch& launch) {
    check(cudaMemsetAsync(bitmaps.data(), 0, bitmaps.size() * sizeof(unsigned), launch.stream),
          "clearing a product's columns");
    launch_blocks(launch, blocks, gpu::RowsAsBits{job, longest, bitmaps.data(), words});
  });
}

}  // namespace krait::detail
