#include "matrix/column_sums.hpp"

#include <bit>
#include <cstdint>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "backend/event.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

/// The way back of a plan for ghosts, with `width` entries for each ghost.
std::shared_ptr<const HaloPlan> reversed_plan(const HaloPlan& plan, int width) {
  ByRank<Index> outgoing;
  for (const auto& [rank, first, count] : plan.sources) {
    outgoing[rank].resize(static_cast<std::size_t>(count) * width);
    std::iota(outgoing[rank].begin(), outgoing[rank].end(), first * width);
  }
  std::map<int, Index> incoming;
  for (const auto& [rank, first, count] : plan.targets) incoming[rank] = count * width;
  return std::make_shared<HaloPlan>(*plan.runtime, outgoing, incoming);
}

/// Sorts `entries` by their columns, and finds where each column starts and the row of each entry.
void list_by_columns(Device& device, const RowPattern& pattern, const Buffer<Index>& entries,
                     const Buffer<Index>& starts, Index* rows) {
  const Buffer<std::uint64_t> columns = pick<std::uint64_t>(device, pattern.columns, entries);
  std::uint64_t* keys = columns.data();
  Index* entry = entries.data();
  Index* start = starts.data();
  const Index count = entries.count();
  run(device, SortByKey<>{keys, entry, count, static_cast<int>(std::bit_width(starts.size()))});
  for_each(device, starts.count(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index column : range)
      start[column] = lower_bound<std::uint64_t>(keys, 0, count, column);
  });
  for_each(device, count, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index k : range) rows[k] = lower_bound(pattern.ends, 0, pattern.rows, entry[k] + 1);
  });
}

template <class T, class Size>
struct SumColumns {
  CellRows<T, Size> a;
  const Index* starts;
  const Index* blocks;
  const Index* rows;
  SmallBlock<T, Size> sums;

  KRAIT_HOST_DEVICE void operator()(IndexRange columns) const {
    for (const Index column : columns) {
      const SmallBlock<T, Size> sum = sums[column];
      sum.fill(T{});
      for (Index k = starts[column]; k < starts[column + 1]; ++k) {
        for (int i = 0; i < a.size; ++i) {
          for (int j = 0; j < a.size; ++j) sum(i, j) += a(rows[k], blocks[k], i, j);
        }
      }
    }
  }
};

/// `cells` are distinct.
template <class T>
void add_to_cells(Device& device, Index count, int width, const Index* cells, const T* terms,
                  T* sums) {
  for_each(device, count * width, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index k : range) sums[(cells[k / width] * width) + (k % width)] += terms[k];
  });
}

}  // namespace

template <class T>
ColumnSums<T>::ColumnSums(std::shared_ptr<const Pattern> cells, int size)
    : cells_(std::move(cells)),
      block_entries_(size * size),
      to_owners_(reversed_plan(*cells_->halo, block_entries_)) {
  Device& device = device_of(cells_->shape.rows);
  const std::size_t columns = cells_->rows() + cells_->ghosts.size();
  starts_ = Buffer<Index>(device, columns + 1);
  blocks_ = counting(device, cells_->entries());
  rows_ = Buffer<Index>(device, blocks_.size());
  sums_ = Buffer<T>(device, columns * block_entries_);
  list_by_columns(device, cells_->without_values(), blocks_, starts_, rows_.data());
}

template <class T>
const T* ColumnSums<T>::of(const CellMatrix<T>& matrix) {
  Device& device = matrix.device();
  const double entries = static_cast<double>(blocks_.count()) * block_entries_;
  const Event event(device, "MatColumnSums", flops_of<T>(entries),
                    bytes_of<T>(entries + sums_.count()) + bytes_of<Index>(2.0 * blocks_.count()));
  T* sums = sums_.data();
  with_block_size(matrix.size(), [&]<class Size>(Size size) {
    for_each(device, starts_.count() - 1,
             SumColumns<T, Size>{
                 matrix.rows(size), starts_.data(), blocks_.data(), rows_.data(), {sums, size}});
  });
  const T* received = to_owners_.exchange(sums + (cells_->rows() * block_entries_));
  for (const HaloPlan::Neighbour& from : cells_->halo->targets) {
    add_to_cells(device, from.count, block_entries_, cells_->halo->sent.data() + from.first,
                 received + (from.first * block_entries_), sums);
  }
  return sums;
}

KRAIT_INSTANTIATE_CLASS(ColumnSums)

}  // namespace krait::detail
