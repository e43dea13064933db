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

constexpr Index too_long = -1;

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
    if (job.columns == nullptr && lanes.member == 0)
      job.lengths[row] = count <= most_columns ? count : too_long;
    for (Index i = lanes.member; job.columns != nullptr && i < count; i += Size) {
      const Index column = table.found[i];
      Index smaller = 0;
      for (Index j = 0; j < count; ++j) smaller += table.found[j] < column ? 1 : 0;
      job.columns[job.offsets[row] + smaller] = column;
    }
    __syncwarp(lanes.mask);
  }

  /// Too few threads would take too long over a row of A with more entries.
  KRAIT_HOST_DEVICE static bool may_take(const ProductPattern& job, Index row) {
    return job.a.ends[row] - job.a.begins[row] <= 8 * Slots &&
           (job.columns == nullptr || job.lengths[row] <= most_columns);
  }

  __device__ void operator()() const {
    __shared__ Table tables[default_block_threads / Size];  // NOLINT(*-c-arrays)
    const Lanes<Size> lanes;
    for (Index k = thread_number() / Size; k < job.count;
         k += static_cast<Index>(gridDim.x * blockDim.x / Size)) {
      const Index row = job.rows[k];
      if (may_take(job, row)) {
        take(row, tables[threadIdx.x / Size], lanes);
      } else if (job.columns == nullptr && lanes.member == 0) {
        job.lengths[row] = too_long;
      }
    }
  }
};

struct RowsAsBits {
  ProductPattern job;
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
    for (auto k = static_cast<Index>(blockIdx.x); k < job.count;
         k += static_cast<Index>(gridDim.x)) {
      take(job.rows[k], bitmaps + (std::size_t{blockIdx.x} * words));
    }
  }
};

/// Does the rows that it can, and returns the others.
template <int Size, int Slots>
Buffer<Index> hash_rows(CudaDevice& device, const ProductPattern& job) {
  if (job.count == 0) return {};
  device.launch([&](const Launch& launch) {
    launch_threads(launch, GlobalIndex{job.count} * Size, HashedRows<Size, Slots>{job});
  });
  return pick<Index>(device, job.rows, select(device, job.count, [=] KRAIT_HOST_DEVICE(Index k) {
                       return job.lengths[job.rows[k]] == too_long ||
                              !HashedRows<Size, Slots>::may_take(job, job.rows[k]);
                     }));
}

ProductPattern for_rows(ProductPattern job, const Buffer<Index>& rows) {
  job.rows = rows.data();
  job.count = rows.count();
  return job;
}

}  // namespace
}  // namespace gpu

void find_columns(CudaDevice& device, const ProductPattern& job) {
  const Buffer<Index> longer = gpu::hash_rows<8, 64>(device, job);
  const Buffer<Index> longest =
      gpu::hash_rows<gpu::warp_threads, 512>(device, gpu::for_rows(job, longer));
  if (longest.count() == 0) return;

  constexpr Index most_words = 1 << 24;
  const Index words = (job.width / 32) + 1;
  const Index blocks =
      std::clamp(most_words / words, 1, std::min(longest.count(), 4 * device.multiprocessors()));
  const Buffer<unsigned> bitmaps(device, std::size_t{1} * blocks * words);
  device.launch([&](const Launch& launch) {
    check(cudaMemsetAsync(bitmaps.data(), 0, bitmaps.size() * sizeof(unsigned), launch.stream),
          "clearing a product's columns");
    launch_blocks(launch, blocks,
                  gpu::RowsAsBits{gpu::for_rows(job, longest), bitmaps.data(), words});
  });
}

}  // namespace krait::detail
