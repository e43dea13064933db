#include "matrix/subdomain.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "backend/indices.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

/// The subdomain's numbers for global rows: the outer rows before its own, its own, then the rest.
struct Numbering {
  Numbering(const RowLayout& layout, std::vector<GlobalIndex> outer_rows)
      : outer(std::move(outer_rows)),
        first(layout.first_row()),
        own(layout.local_size()),
        before(static_cast<Index>(std::ranges::lower_bound(outer, first) - outer.begin())) {}

  Index size() const { return own + static_cast<Index>(outer.size()); }

  /// -1 for a row outside the subdomain.
  Index of(GlobalIndex row) const {
    if (row >= first && row < first + own) return before + static_cast<Index>(row - first);
    const auto place = std::ranges::lower_bound(outer, row);
    if (place == outer.end() || *place != row) return -1;
    return static_cast<Index>(place - outer.begin()) + (row < first ? 0 : own);
  }

  std::vector<GlobalIndex> outer;
  GlobalIndex first;
  Index own;
  Index before;
};

/// The subdomain's rows on the device, before they are stored.
struct Rows {
  Index before;
  Index own;
  const Index* offsets;  // of the whole matrix's pattern
  const Index* local_ends;
  const Index* columns;
  const Index* ghost_numbers;  // in the subdomain, or -1
  const Index* outer_offsets;
  const Index* outer_columns;
  const Index* outer_sources;

  /// Calls visit(column, source) for each entry of a row, in order.
  template <class Visit>
  KRAIT_HOST_DEVICE void each_entry(Index row, const Visit& visit) const {
    const Index i = row - before;
    if (i < 0 || i >= own) {
      const Index k = i < 0 ? row : row - own;
      for (Index p = outer_offsets[k]; p < outer_offsets[k + 1]; ++p) {
        visit(outer_columns[p], outer_sources[p]);
      }
      return;
    }
    const auto ghosts_within = [&](Index low, Index high) {
      for (Index p = local_ends[i]; p < offsets[i + 1]; ++p) {
        const Index column = ghost_numbers[columns[p] - own];
        if (column >= low && column < high) visit(column, p);
      }
    };
    ghosts_within(0, before);
    for (Index p = offsets[i]; p < local_ends[i]; ++p) visit(before + columns[p], p);
    ghosts_within(before, max_local_count);
  }
};

/// What Rows needs beyond the whole matrix's pattern.
struct OuterRows {
  OuterRows(const Pattern& whole, const RemoteRows& around, const Numbering& numbering) {
    require_entries_fit(GlobalIndex{whole.entries()} + around.offsets.back());
    for (const GlobalIndex ghost : whole.ghosts) ghost_numbers.push_back(numbering.of(ghost));
    for (std::size_t k = 0; k < around.rows.size(); ++k) {
      std::vector<std::pair<Index, Index>> row;
      for (Index p = around.offsets[k]; p < around.offsets[k + 1]; ++p) {
        row.emplace_back(numbering.of(around.columns[p]), whole.entries() + p);
      }
      std::ranges::sort(row);
      for (const auto& [column, source] : row) {
        if (column < 0) continue;
        columns.push_back(column);
        sources.push_back(source);
      }
      offsets.push_back(static_cast<Index>(columns.size()));
    }
  }

  std::vector<Index> ghost_numbers;
  std::vector<Index> offsets{0};
  std::vector<Index> columns;
  std::vector<Index> sources;
};

RowLayout lay_out_rows(const RowLayout& whole, const Numbering& numbering) {
  return layout_alone(whole, numbering.size(), [whole, numbering](Index row) {
    const Index i = row - numbering.before;
    if (i >= 0 && i < numbering.own) return natural_row(whole, i);
    return numbering.outer[i < 0 ? row : row - numbering.own];
  });
}

Extraction store(const RowLayout& layout, const Rows& rows) {
  Device& device = device_of(layout);
  const Index n = layout.local_size();
  const Buffer<Index> row_starts(device, n + 1);
  const Index* starts = row_starts.data();
  Buffer<Index> sources(
      device, scan_lengths(device, n, row_starts.data(), [=] KRAIT_HOST_DEVICE(Index row) {
        Index length = 0;
        rows.each_entry(row, [&](Index /*column*/, Index /*source*/) { ++length; });
        return length;
      }));

  auto pattern = std::make_shared<Pattern>(layout, sources.count(), std::vector<GlobalIndex>());
  Index* offsets = writing(pattern->offsets);
  Index* columns = writing(pattern->columns);
  Index* from = sources.data();
  for_each(device, n + 1, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index row : range) {
      Index p = offsets[row] = starts[row];
      if (row == n) continue;
      rows.each_entry(row, [&](Index column, Index source) {
        columns[p] = column;
        from[p++] = source;
      });
    }
  });
  pattern->complete();
  return {.pattern = std::move(pattern), .sources = std::move(sources)};
}

Extraction pick_subdomain(const Pattern& whole, const RemoteRows& around) {
  Device& device = device_of(whole.shape.rows);
  const Numbering numbering(whole.shape.rows, around.rows);
  const OuterRows outer(whole, around, numbering);
  const Buffer<Index> ghost_numbers(device, outer.ghost_numbers);
  const Buffer<Index> offsets(device, outer.offsets);
  const Buffer<Index> columns(device, outer.columns);
  const Buffer<Index> sources(device, outer.sources);
  const Rows rows{.before = numbering.before,
                  .own = numbering.own,
                  .offsets = reading(whole.offsets),
                  .local_ends = whole.local_ends(),
                  .columns = reading(whole.columns),
                  .ghost_numbers = ghost_numbers.data(),
                  .outer_offsets = offsets.data(),
                  .outer_columns = columns.data(),
                  .outer_sources = sources.data()};
  return store(lay_out_rows(whole.shape.rows, numbering), rows);
}

}  // namespace

template <class T>
Subdomain<T>::Subdomain(const Pattern& whole, const RemoteRows& around)
    : picked_(pick_subdomain(whole, around)),
      rows_before_(Numbering(whole.shape.rows, around.rows).before),
      values_(around.values),
      rows_(HaloPlan::for_ghosts(whole.shape.rows, around.rows)) {}

template <class T>
void Subdomain<T>::load(const SparseMatrix<T>& whole) {
  const T* own = reading(whole.values());
  picked_.load(own, whole.pattern().entries(), values_.exchange(own));
}

template <class T>
void Subdomain<T>::gather(const Vector<T>& whole, Vector<T>& part) {
  const Index before = rows_before_;
  const Index own_rows = whole.layout().local_size();
  const T* own = reading(whole);
  const T* outer = rows_.exchange(own);
  T* to = writing(part);
  for_each(device_of(part.layout()), part.layout().local_size(),
           [=] KRAIT_HOST_DEVICE(IndexRange rows) {
             for (const Index row : rows) {
               const Index i = row - before;
               to[row] = i >= 0 && i < own_rows ? own[i] : outer[i < 0 ? row : row - own_rows];
             }
           });
}

template <class T>
void Subdomain<T>::keep_own(const Vector<T>& part, Vector<T>& whole) const {
  const T* from = reading(part) + rows_before_;
  T* to = writing(whole);
  for_each(device_of(whole.layout()), whole.layout().local_size(),
           [=] KRAIT_HOST_DEVICE(IndexRange rows) {
             for (const Index i : rows) to[i] = from[i];
           });
}

#define KRAIT_INSTANTIATE(T) template class Subdomain<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
