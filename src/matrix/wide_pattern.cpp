#include "matrix/wide_pattern.hpp"

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

using Band = WidePattern::Band;

/// Assembling a band takes several times its own memory for a while.
constexpr Index most_band_entries = 1 << 27;

/// The first row of each band, and the end of the last. No block of rows is cut.
std::vector<Index> cut_into_bands(const RowLayout& rows, const std::vector<GlobalIndex>& offsets) {
  const Runtime& runtime = runtime_of(rows);
  const Index most = std::min(most_band_entries, runtime.most_narrow_entries);
  const Index block = rows.block_size();
  std::vector<Index> cuts{0};
  while (cuts.back() < rows.local_size()) {
    const auto beyond = std::ranges::upper_bound(offsets, offsets[cuts.back()] + most);
    const auto fits = static_cast<Index>(beyond - offsets.begin()) - 1;
    cuts.push_back(std::max(fits - (fits % block), cuts.back() + block));
  }
  const double count = runtime.communicator->largest(static_cast<double>(cuts.size()));
  cuts.resize(static_cast<std::size_t>(count), rows.local_size());
  return cuts;
}

Buffer<Index> counted_from_first(Device& device, std::span<const GlobalIndex> offsets) {
  require_entries_fit(offsets.back() - offsets.front());
  std::vector<Index> narrow(offsets.size());
  std::ranges::transform(offsets, narrow.begin(), [&](GlobalIndex offset) {
    return static_cast<Index>(offset - offsets.front());
  });
  return {device, narrow};
}

template <class Column>
Assembly assemble_band(const Shape& shape, const Band& band, std::span<const Column> given,
                       Memory side, bool may_borrow) {
  const DeviceInput input(device_of(shape.rows), std::as_bytes(given), side, "columns");
  const std::span columns(static_cast<const Column*>(input.data()), given.size());
  const std::span offsets(band.offsets.data(), band.offsets.size());
  return assemble_csr(shape, offsets, columns, Memory::device, may_borrow);
}

/// Copies a band's columns into the long array, with the ghosts numbered as in `ghosts`.
void copy_columns(const Pattern& band, const Buffer<GlobalIndex>& ghosts, Index* to) {
  const Index* from = reading(band.columns);
  const ColumnNumbers numbers = band.column_numbers();
  const GlobalIndex* ghost = ghosts.data();
  const Index count = ghosts.count();
  for_each(device_of(band.shape.rows), band.entries(), [=] KRAIT_HOST_DEVICE(IndexRange entries) {
    for (const Index p : entries) {
      to[p] = from[p] < numbers.own ? from[p]
                                    : numbers.own + lower_bound(ghost, 0, count, numbers[from[p]]);
    }
  });
}

/// Sets the band's own offsets, and its part of the long ones, to those that assembly left.
void copy_offsets(Band& band, GlobalIndex* all) {
  const Pattern& pattern = *band.assembly.pattern;
  const Index* from = reading(pattern.offsets);
  Index* own = band.offsets.data();
  GlobalIndex* wide = all + band.first_row;
  const GlobalIndex first = band.first_entry;
  for_each(device_of(pattern.shape.rows), pattern.rows() + 1,
           [=] KRAIT_HOST_DEVICE(IndexRange rows) {
             for (const Index row : rows) wide[row] = first + (own[row] = from[row]);
           });
}

}  // namespace

bool needs_wide_offsets(const Shape& shape, std::size_t entries) {
  const Runtime& runtime = runtime_of(shape.rows);
  return runtime.communicator->any(std::cmp_greater(entries, runtime.most_narrow_entries));
}

WidePattern::WidePattern(const Shape& shape, IndexSpan given_offsets, IndexSpan given_columns,
                         Memory side, bool may_borrow)
    : offsets(device_of(shape.rows), shape.rows.local_size() + 1, matrix_copies),
      given(given_columns.size()) {
  Device& device = device_of(shape.rows);
  const Event event(device, "MatSetPreallCOO", Event::whole_scope);
  const std::vector<GlobalIndex> starts = checked_offsets(shape.rows, given_offsets, given, side);
  const std::vector<Index> cuts = cut_into_bands(shape.rows, starts);
  const auto* narrow = static_cast<const Index*>(given_columns.data());
  const auto* wide = static_cast<const std::int64_t*>(given_columns.data());
  const bool is_narrow = given_columns.index_bytes() == sizeof(Index);
  may_borrow = may_borrow && is_narrow && device.reaches(side);

  for (std::size_t k = 0; k + 1 < cuts.size(); ++k) {
    const Index rows = cuts[k + 1] - cuts[k];
    const Shape part(layout_beside(shape.rows, rows, shape.rows.block_size()), shape.columns);
    const GlobalIndex first = starts[cuts[k]];
    const std::size_t count = starts[cuts[k + 1]] - first;
    Band band{cuts[k],
              first,
              0,
              counted_from_first(device, std::span(starts).subspan(cuts[k], rows + 1)),
              {}};
    require_columns_within(shape, starts, given_columns, side, first, static_cast<Index>(count));
    band.assembly =
        is_narrow ? assemble_band(part, band, std::span(narrow + first, count), side, may_borrow)
                  : assemble_band(part, band, std::span(wide + first, count), side, false);
    bands.push_back(std::move(band));
  }

  std::size_t entries = 0;
  for (Band& band : bands) {
    band.first_entry = static_cast<GlobalIndex>(entries);
    entries += band.assembly.pattern->entries();
    total_entries += band.assembly.pattern->total_entries;
  }
  // On several ranks the columns are stored under other numbers.
  const bool borrows =
      may_borrow && keeps_order() && runtime_of(shape.rows).communicator->size() == 1;
  columns = std::make_unique<Mirrored<Index>>(
      device, entries, matrix_copies, Borrowed{borrows ? const_cast<Index*>(narrow) : nullptr});
  join_bands(device, borrows);
}

bool WidePattern::keeps_order() const {
  return std::ranges::all_of(
      bands, [](const Band& band) { return band.assembly.sources.positions.size() == 0; });
}

/// Replaces each band's pattern with one over the long array.
void WidePattern::join_bands(Device& device, bool is_borrowed) {
  std::vector<GlobalIndex> ghosts;
  for (const Band& band : bands) {
    const std::vector<GlobalIndex>& own = band.assembly.pattern->ghosts;
    ghosts.insert(ghosts.end(), own.begin(), own.end());
  }
  sort_distinct(ghosts);
  const Buffer<GlobalIndex> ghost_list(device, ghosts);

  for (Band& band : bands) {
    const Pattern& assembled = *band.assembly.pattern;
    Index* run = updating(*columns) + band.first_entry;
    copy_offsets(band, writing(offsets));
    if (!is_borrowed) copy_columns(assembled, ghost_list, run);
    auto joined =
        std::make_shared<Pattern>(assembled.shape, assembled.entries(), band.offsets.data(), run);
    joined->ghosts = ghosts;
    joined->complete();
    band.assembly.pattern = std::move(joined);
  }
}

}  // namespace krait::detail
