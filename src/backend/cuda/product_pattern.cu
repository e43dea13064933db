// One thread merges a short row of the product into a sorted list in shared memory. A warp collects
// a longer one in a hash table. For a longer row still, a whole block sets bits.
//
// The first two keep what they find on a shelf, from which the second run copies it.

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include <cub/block/block_scan.cuh>

#include "backend/cuda/row_list.cuh"
#include "backend/indices.hpp"
#include "backend/product_pattern.hpp"
#include "backend/team.hpp"

namespace krait::detail {
namespace gpu {
namespace {

/// Sets the length of a row that counts as empty, and says whether it does.
__device__ bool is_left_out(const ProductPattern& job, Index row) {
  if (job.a.ends[row] - job.a.begins[row] <= job.longest) return false;
  job.lengths[row] = 0;
  return true;
}

struct Shelf {
  Index* columns;
  Index room;
  Index* starts;
  Index* used;

  /// Where the warp may put `count` columns, or -1 if the shelf is full.
  __device__ Index reserve(Index count) const {
    Index start = room;
    if (lane() == 0 && __ldcg(used) < room) start = atomicAdd(used, count);
    start = value_of_lane(start, 0);
    return start <= room - count ? start : -1;
  }
};

/// For the first run only.
struct MergedRows {
  static constexpr int stride =
      default_block_threads;  // in a thread's list, which so has a bank to itself

  ProductPattern job;
  Shelf shelf;
  RowList left_over;

  /// Returns the new length, or -1 if there is no room.
  __device__ int merge(Index* list, int length, Index named) const {
    const Index end = job.b.ends[named];
    int place = 0;
    for (Index q = job.b.begins[named]; q < end; ++q) {
      const Index column = job.b.columns[q];
      while (place < length && list[place * stride] < column) ++place;
      if (place == length || list[place * stride] != column) {
        if (length == short_result) return -1;
        for (int k = length++; k > place; --k) list[k * stride] = list[(k - 1) * stride];
        list[place * stride] = column;
      }
      ++place;
    }
    return length;
  }

  /// Returns how many columns the list has. That is 0 for a row that is left over.
  __device__ int take(Index row, Index* list) const {
    if (row >= job.a.rows || is_left_out(job, row)) return 0;
    const Index begin = job.a.begins[row];
    const Index end = job.a.ends[row];
    int length = end - begin > short_row ? -1 : 0;
    for (Index p = begin; p < end && length >= 0; ++p)
      length = merge(list, length, job.a.columns[p]);
    if (length < 0) left_over.add(row);
    return job.lengths[row] = std::max(length, 0);
  }

  __device__ void operator()() const {
    Index* list = shared_array<Index, short_result * stride>() + threadIdx.x;
    const Team warp{lane(), warp_threads};
    for (Index row = thread_number(); row - lane() < job.a.rows;
         row += static_cast<Index>(gridDim.x * blockDim.x)) {
      const int length = take(row, list);
      const Index first = shelf.reserve(warp.sum(length));
      const Index start = first + warp.sum_before(length);
      if (length > 0) shelf.starts[row] = first < 0 ? -1 : start;
      for (int k = 0; k < length && first >= 0; ++k) shelf.columns[start + k] = list[k * stride];
    }
  }
};

/// The warp calls `visit` with the columns of the rows of B that A names from `first`, `step` apart
/// for each lane. It stops soon after `visit` returns false. The lanes share a long row of B.
template <class Visit>
__device__ void each_column(const ProductPattern& job, Index first, Index last, Index step,
                            const Visit& visit) {
  bool goes_on = true;
  for (Index start = first; start < last && __all_sync(whole_warp, goes_on) != 0; start += step) {
    const Index named = start + lane() < last ? job.a.columns[start + lane()] : -1;
    const Index begin = named >= 0 ? job.b.begins[named] : 0;
    const Index end = named >= 0 ? job.b.ends[named] : 0;
    const bool is_long = end - begin > warp_threads / 2;
    for (Index q = begin; !is_long && goes_on && q < end; ++q) goes_on = visit(job.b.columns[q]);
    for (unsigned left = __ballot_sync(whole_warp, is_long); left != 0; left &= left - 1) {
      const int owner = __ffs(static_cast<int>(left)) - 1;
      const Index shared_end = value_of_lane(end, owner);
      for (Index q = value_of_lane(begin, owner) + lane(); goes_on && q < shared_end;
           q += warp_threads)
        goes_on = visit(job.b.columns[q]);
    }
  }
  __syncwarp();
}

struct HashedRows {
  static constexpr int slots = 512;

  /// Each lane may add one more before it notices, which must still fit.
  static constexpr Index most_columns = slots * 3 / 4;
  static_assert(most_columns + warp_threads < slots);

  struct Table {
    std::array<Index, slots> columns;
    std::array<Index, most_columns + warp_threads> found;
    Index count;
  };

  /// A warp's part of the shelf. To reserve each row by itself would take longer than to find it.
  struct Portion {
    Index next = 0;
    Index left = 0;
  };

  ProductPattern job;
  Shelf shelf;
  Index portion_size;
  RowList to_do;
  RowList left_over;

  __device__ static bool insert(Table& table, Index column) {
    constexpr int shift = 32 - std::bit_width<unsigned>(slots - 1);
    for (unsigned slot = (column * 0x9E3779B1U) >> shift;; slot = (slot + 1) % slots) {
      Index there = *static_cast<volatile Index*>(&table.columns[slot]);
      if (there < 0) there = atomicCAS(&table.columns[slot], -1, column);
      if (there == column) return true;
      if (there >= 0) continue;
      const Index place = atomicAdd(&table.count, 1);
      table.found[place] = column;
      return place < most_columns;
    }
  }

  /// Where a row's columns go; null if nowhere.
  __device__ Index* place_for(Index row, Index count, Portion& portion) const {
    if (job.columns != nullptr) return job.columns + job.offsets[row];
    if (count > portion.left) {
      portion.next = shelf.reserve(std::max(count, portion_size));
      portion.left = portion.next < 0 ? 0 : std::max(count, portion_size);
    }
    if (lane() == 0) {
      job.lengths[row] = count;
      shelf.starts[row] = portion.next;
    }
    if (portion.next < 0) return nullptr;
    portion.left -= count;
    return shelf.columns + std::exchange(portion.next, portion.next + count);
  }

  /// Returns false if the row has too many columns.
  __device__ bool take(Index row, Table& table, Portion& portion) const {
    for (int slot = lane(); slot < slots; slot += warp_threads) table.columns[slot] = -1;
    if (lane() == 0) table.count = 0;
    __syncwarp();
    each_column(job, job.a.begins[row], job.a.ends[row], warp_threads,
                [&](Index column) { return insert(table, column); });
    const Index count = table.count;
    if (count > most_columns) return false;
    Index* columns = place_for(row, count, portion);
    for (Index i = lane(); columns != nullptr && i < count; i += warp_threads) {
      const Index column = table.found[i];
      Index smaller = 0;
      for (Index j = 0; j < count; ++j) smaller += table.found[j] < column ? 1 : 0;
      columns[smaller] = column;
    }
    return true;
  }

  /// A warp would take too long over a row of A with more entries.
  __device__ bool may_take(Index row) const {
    return job.a.ends[row] - job.a.begins[row] <= 8 * slots &&
           (job.columns == nullptr || job.lengths[row] <= most_columns);
  }

  __device__ void operator()() const {
    Table& table = shared_array<Table, default_block_threads / warp_threads>()[warp_in_block()];
    const Index count = to_do.size(job.a.rows);
    Portion portion;
    for (Index k = thread_number() / warp_threads; k < count;
         k += static_cast<Index>(gridDim.x * blockDim.x / warp_threads)) {
      const Index row = to_do[k];
      if (is_left_out(job, row)) continue;
      const bool is_done = may_take(row) && take(row, table, portion);
      if (!is_done && lane() == 0) {
        shelf.starts[row] = -1;
        left_over.add(row);
      }
      __syncwarp();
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
    each_column(job, job.a.begins[row] + thread - lane(), job.a.ends[row], default_block_threads,
                [&](Index column) {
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
    for (auto k = static_cast<Index>(blockIdx.x); k < to_do.size(job.a.rows);
         k += static_cast<Index>(gridDim.x)) {
      take(to_do[k], bitmaps + (std::size_t{blockIdx.x} * words));
    }
  }
};

struct CopyFromShelf {
  ProductPattern job;
  Shelf shelf;
  RowList left_over;

  __device__ void operator()(Index row, Team team) const {
    const Index length = job.lengths[row];
    if (length == 0) return;
    const Index start = shelf.starts[row];
    if (start < 0 && team.member == 0) left_over.add(row);
    for (Index k = team.member; start >= 0 && k < length; k += team.size)
      job.columns[job.offsets[row] + k] = shelf.columns[start + k];
  }
};

/// Multigrid's products have about as many entries as their two factors. The count of used places
/// may overshoot the room, and must still fit an Index.
Shelf make_shelf(CudaDevice& device, const ProductPattern& job, Index* used) {
  KeptColumns& kept = *job.kept;
  if (job.columns == nullptr) {
    const double room = std::min({1.5 * job.entries, 2 * job.terms * job.a.rows, 0x1p30});
    kept.columns = Buffer<Index>(device, static_cast<std::size_t>(room));
    kept.starts = Buffer<Index>(device, job.a.rows);
  }
  return {kept.columns.data(), kept.columns.count(), kept.starts.data(), used};
}

}  // namespace
}  // namespace gpu

void find_columns(CudaDevice& device, const ProductPattern& job) {
  const Index rows = job.a.rows;
  const gpu::RowListStore first_store(device, rows);
  const gpu::RowListStore second_store(device, rows);
  const gpu::RowList longest = second_store.list();
  const gpu::Shelf shelf = gpu::make_shelf(device, job, first_store.spare_count());
  gpu::RowList longer;
  if (job.columns != nullptr) {
    longer = first_store.list();
    constexpr int members = 8;
    device.launch([&](const Launch& launch) {
      launch_threads(launch, GlobalIndex{rows} * members,
                     InTeams<gpu::CopyFromShelf>{rows, members, {job, shelf, longer}});
    });
  } else if (gpu::suits_single_threads(device, rows, job.terms)) {
    longer = first_store.list();
    device.launch([&](const Launch& launch) {
      launch_threads(launch, rows, gpu::MergedRows{job, shelf, longer});
    });
  }
  const Index portion = std::min(512, shelf.room / (device.resident_threads() / 4));
  device.launch([&](const Launch& launch) {
    launch_threads(launch, GlobalIndex{rows} * gpu::warp_threads,
                   gpu::HashedRows{job, shelf, portion, longer, longest});
  });
  const Index left = fetch(device, longest.count);
  if (left == 0) return;

  constexpr Index most_words = 1 << 24;
  const Index words = (job.width / 32) + 1;
  const Index blocks =
      std::clamp(most_words / words, 1, std::min(left, 4 * device.multiprocessors()));
  const Buffer<unsigned> bitmaps(device, std::size_t{1} * blocks * words);
  device.launch([&](const Launch& launch) {
    gpu::check(cudaMemsetAsync(bitmaps.data(), 0, bitmaps.size() * sizeof(unsigned), launch.stream),
               "clearing a product's columns");
    launch_blocks(launch, blocks, gpu::RowsAsBits{job, longest, bitmaps.data(), words});
  });
}

}  // namespace krait::detail
