#include "matrix/stacked_rows.hpp"

#include <algorithm>
#include <numeric>

#include "backend/for_each.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

std::vector<Index> local_numbers(const RowLayout& layout, const std::vector<GlobalIndex>& ghosts,
                                 const std::vector<GlobalIndex>& columns) {
  std::vector<Index> numbers(columns.size());
  std::ranges::transform(columns, numbers.begin(), [&](GlobalIndex column) {
    if (owns(layout, column)) return static_cast<Index>(column - layout.first_row());
    return layout.local_size() +
           static_cast<Index>(std::ranges::lower_bound(ghosts, column) - ghosts.begin());
  });
  return numbers;
}

/// Copies this rank's rows. Their ghosts get new numbers, in the same order.
void copy_own_rows(const Pattern& pattern, const std::vector<Index>& new_ghost_numbers,
                   Index* offsets, Index* columns) {
  Device& device = device_of(pattern.shape.rows);
  const Buffer<Index> new_numbers(device, new_ghost_numbers);
  const Index* renumbered = new_numbers.data();
  const Index own = pattern.shape.columns.local_size();
  const Index* old_offsets = reading(pattern.offsets);
  const Index* old_columns = reading(pattern.columns);
  for_each(device, pattern.rows(), [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) offsets[row] = old_offsets[row];
  });
  for_each(device, pattern.entries(), [=] KRAIT_HOST_DEVICE(IndexRange entries) {
    for (const Index p : entries) {
      columns[p] = old_columns[p] < own ? old_columns[p] : renumbered[old_columns[p] - own];
    }
  });
}

}  // namespace

StackedPattern::StackedPattern(const Pattern& pattern, const RemoteRows& remote)
    : pattern_(&pattern),
      ghosts_(with_remote_columns(pattern.ghosts, pattern.shape.columns, remote)),
      remote_values_(remote.values) {
  if (remote.rows.empty()) return;
  const RowLayout& layout = pattern.shape.columns;
  std::vector<Index> columns = local_numbers(layout, ghosts_, remote.columns);
  std::vector<Index> sources(columns.size());
  std::iota(sources.begin(), sources.end(), 0);
  std::vector<Index> offsets = remote.offsets;
  for (std::size_t row = 0; row < remote.rows.size(); ++row) {
    std::sort(sources.begin() + offsets[row], sources.begin() + offsets[row + 1],
              [&](Index p, Index q) { return columns[p] < columns[q]; });
    std::sort(columns.begin() + offsets[row], columns.begin() + offsets[row + 1]);
  }
  require_entries_fit(GlobalIndex{pattern.entries()} + offsets.back());
  for (Index& offset : offsets) offset += pattern.entries();

  Device& device = device_of(layout);
  offsets_ = Buffer<Index>(device, pattern.rows() + offsets.size());
  columns_ = Buffer<Index>(device, offsets.back());
  sources_ = Buffer<Index>(device, sources);

  copy_own_rows(pattern, local_numbers(layout, ghosts_, pattern.ghosts), offsets_.data(),
                columns_.data());
  device.copy(Memory::device, offsets_.data() + pattern.rows(), offsets.data(),
              offsets.size() * sizeof(Index));
  device.copy(Memory::device, columns_.data() + pattern.entries(), columns.data(),
              columns.size() * sizeof(Index));
}

RowPattern StackedPattern::rows() const {
  if (offsets_.size() == 0) return pattern_->without_values();
  return {.rows = offsets_.count() - 1,
          .begins = offsets_.data(),
          .ends = offsets_.data() + 1,
          .columns = columns_.data(),
          .values = nullptr};
}

void StackedPattern::to_sources(const Buffer<Index>& places) const {
  if (sources_.size() == 0) return;
  const Index own = pattern_->entries();
  const Index* sources = sources_.data();
  Index* place = places.data();
  for_each(device_of(pattern_->shape.rows), places.count(), [=] KRAIT_HOST_DEVICE(IndexRange all) {
    for (const Index p : all) {
      if (place[p] >= own) place[p] = own + sources[place[p] - own];
    }
  });
}

template <class T>
SparseRows<T> StackedRows<T>::with_values(const T* own) {
  const T* received = halo_.exchange(own);
  if (offsets_.size() == 0) return pattern_->with_values(own);

  const Index own_count = pattern_->entries();
  const Index* sources = sources_.data();
  T* values = values_.data();
  for_each(device_of(pattern_->shape.rows), values_.count(), [=] KRAIT_HOST_DEVICE(IndexRange all) {
    for (const Index p : all) values[p] = p < own_count ? own[p] : received[sources[p - own_count]];
  });
  const RowPattern stacked = rows();
  return {stacked.rows, stacked.begins, stacked.ends, stacked.columns, values};
}

KRAIT_INSTANTIATE_CLASS(StackedRows)

}  // namespace krait::detail
