#include "matrix/product_form.hpp"

#include <algorithm>

#include <limits>

#include "backend/event.hpp"
#include "backend/for_each.hpp"
#include "matrix/slice_plan.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

// Beyond either, CSR is the better form.
constexpr double most_padding = 1.5;
Index longest_sliced_row(Index rows) { return std::max(128, rows / 512); }  // a thread takes one

/// Making slices takes as long as this many passes over the values, on a CPU and on a GPU.
constexpr double passes_to_make = 10;

/// A GPU thread takes a row of a slice, and waits for each few entries in turn. In CSR several
/// lanes share a row, and load neighbouring entries of x together. That was up to 5 times as fast
/// on a small level of multigrid, and up to twice on a large one, whose slices share no columns.
template <class T>
bool suits_groups_of_lanes(const SlicePlan<T>& plan, Index rows) {
  constexpr double few_entries = 1e6;
  if (plan.entries() < few_entries && plan.longest_row() > 16 &&
      plan.stored_offsets() > plan.entries() / 4)
    return true;
  return plan.stored_offsets() > 12.0 * rows && plan.stored_offsets() > plan.entries() / 2;
}

/// CsrProduct's first_rows.
Buffer<Index> cut_into_tiles(Device& device, const Index* offsets, Index rows, Index entries) {
  const GlobalIndex items = std::max<GlobalIndex>(GlobalIndex{rows} + entries, 1);
  Buffer<Index> first_rows(device, ((items + csr_tile_items - 1) / csr_tile_items) + 1);
  Index* first_row = first_rows.data();
  for_each(device, first_rows.count(), [=] KRAIT_HOST_DEVICE(IndexRange tiles) {
    for (const Index tile : tiles) {
      Index ended = 0;
      for (Index most = rows; ended < most;) {
        const Index row = ended + ((most - ended) / 2);
        if (GlobalIndex{offsets[row + 1]} + row < GlobalIndex{tile} * csr_tile_items) {
          ended = row + 1;
        } else {
          most = row;
        }
      }
      first_row[tile] = ended;
    }
  });
  return first_rows;
}

}  // namespace

template <class T>
ProductForm<T>::ProductForm(const Pattern& pattern, const SparseRows<T>& block, bool change)
    : suits_any_values_(true),
      block_(block),
      entries_(pattern.entries()),
      columns_(pattern.shape.columns.local_size()),
      longest_row_(pattern.longest_row) {
  Device& device = device_of(pattern.shape.rows);
  device.work += passes_to_make * bytes_of<T>(entries_);
  const BlockShape shape{block_height_for(state_of(pattern.shape.rows).block_size),
                         BlockProduct<T>::width};
  const bool has_blocks = shape.height > 1 && columns_ % shape.width == 0 &&
                          longest_row_ <= std::max(1024.0, 16 * pattern.mean_length()) &&
                          is_made_of(shape, device, pattern.without_values());
  const double indices = static_cast<double>(entries_) / (has_blocks ? shape.entries() : 1);
  bytes_ = bytes_of<T>(entries_) + bytes_of<Index>(indices + block.rows);
  // Slices of a matrix that is far from square, as a transfer between levels is, share nothing and
  // have much padding.
  const bool is_squarish = block.rows < 2.0 * columns_ && columns_ < 2.0 * block.rows;
  // A product with blocks needs no copy, and gathers less of x.
  if (is_squarish &&
      try_slices(device, has_blocks ? 0.8 * bytes_ : std::numeric_limits<double>::infinity(),
                 change))
    return;
  if (has_blocks) {
    kind_ = Kind::blocks;
    block_height_ = shape.height;
    blocks_ = BlockPattern(shape, device, pattern.without_values());
    return;
  }
  if (try_sorted_slices(device)) return;
  first_rows_ = cut_into_tiles(device, block.begins, block.rows, entries_);
  cut_sums_ = Buffer<T>(device, 2 * first_rows_.size());
}

template <class T>
bool ProductForm<T>::try_slices(Device& device, double most_bytes, bool change) {
  const Index longest_allowed = longest_sliced_row(block_.rows);
  if (longest_row_ > 4 * longest_allowed) return false;  // even if most of it is zeros
  SlicePlan<T> plan(device, block_, columns_, true);
  // To make the form anew at each step, compacting must save a third of the values.
  if (change && !plan.suits_any_values() && 3 * plan.stored_values() > 2.0 * entries_)
    plan = SlicePlan<T>(device, block_, columns_, false);
  suits_any_values_ = plan.suits_any_values();
  const bool is_narrow = plan.reach() <= std::numeric_limits<std::int16_t>::max();
  const double bytes = plan.bytes(is_narrow ? sizeof(std::int16_t) : sizeof(Index));
  if (plan.entries() == 0 || plan.entries() > most_padding * entries_ ||
      plan.longest_row() > longest_allowed || bytes > most_bytes)
    return false;
  if (!is_narrow && bytes > 1.1 * bytes_) return false;  // a copy that would only cost more to read

  if (device.is_cuda() && suits_groups_of_lanes(plan, block_.rows)) return false;

  kind_ = is_narrow ? Kind::narrow_slices : Kind::wide_slices;
  bytes_ = bytes;
  reach_ = plan.reach();
  is_narrow ? plan.fill(slices_, narrow_offsets_, values_)
            : plan.fill(slices_, wide_offsets_, values_);
  return true;
}

template <class T>
bool ProductForm<T>::try_sorted_slices(Device& device) {
  // A window's rows are sorted among themselves. In long rows, CSR's loop is as fast as the memory.
  constexpr double longest_mean_row = 128;
  if (device.is_cuda() || block_.rows < cpu::SortedSlices<T>::window_rows ||
      entries_ > longest_mean_row * block_.rows)
    return false;
  sorted_ = cpu::SortedSlices<T>::plan(as_cpu(device), block_, entries_);
  if (!sorted_) return false;
  sorted_->fill(as_cpu(device), block_);
  kind_ = Kind::sorted_slices;
  suits_any_values_ = true;
  bytes_ = sorted_->bytes();
  return true;
}

template <class T>
bool ProductForm<T>::refill(Device& device, const SparseRows<T>& block) {
  if (!suits_any_values_) return false;
  block_ = block;
  if (kind_ == Kind::csr || kind_ == Kind::blocks) return true;
  const Event event(device, "MatConvert", 0, bytes_of<T>(2.0 * entries_));
  sorted_ ? sorted_->fill(as_cpu(device), block) : refill_slices(device, block, slices_, values_);
  return true;
}

template <class T>
template <class Offset>
Slices<T, Offset> ProductForm<T>::slices_with(const Buffer<Offset>& offsets) const {
  return {.rows = block_.rows,
          .reach = reach_,
          .slices = slices_.data(),
          .offsets = offsets.data(),
          .values = values_.data()};
}

template <class T>
std::optional<Slices<T, std::int16_t>> ProductForm<T>::narrow_slices() const {
  if (kind_ != Kind::narrow_slices) return std::nullopt;
  return slices_with(narrow_offsets_);
}

template <class T>
void ProductForm<T>::multiply(Device& device, const Operands<T>& vectors) const {
  if (kind_ == Kind::narrow_slices) {
    run(device, SlicedProduct<T, std::int16_t>{slices_with(narrow_offsets_), vectors});
  } else if (kind_ == Kind::wide_slices) {
    run(device, SlicedProduct<T, Index>{slices_with(wide_offsets_), vectors});
  } else if (sorted_) {
    sorted_->multiply(as_cpu(device), vectors);
  } else if (kind_ == Kind::blocks) {
    run(device, BlockProduct<T>{block_, entries_, block_height_, blocks_.rows().columns, vectors});
  } else {
    run(device, CsrProduct<T>{.matrix = block_,
                              .entries = entries_,
                              .columns = columns_,
                              .longest_row = longest_row_,
                              .tiles = first_rows_.count() - 1,
                              .first_rows = first_rows_.data(),
                              .cut_sums = cut_sums_.data(),
                              .vectors = vectors});
  }
}

template <class T>
std::string_view ProductForm<T>::name() const {
  if (kind_ == Kind::csr) return "CSR";
  if (kind_ == Kind::blocks) return "CSR, with one column for each block";
  if (kind_ == Kind::sorted_slices) return "slices of rows sorted by length";
  return kind_ == Kind::narrow_slices ? "slices without zeros, 16-bit columns"
                                      : "slices without zeros, 32-bit columns";
}

KRAIT_INSTANTIATE_CLASS(ProductForm)

}  // namespace krait::detail
