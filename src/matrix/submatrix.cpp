#include "matrix/submatrix.hpp"

#include <algorithm>
#include <utility>

#include "backend/indices.hpp"
#include "backend/set_up_work.hpp"
#include "backend/team.hpp"

namespace krait::detail {
namespace {

constexpr int row_team = 8;  // which suits rows of 5 to 100 entries

/// The rows of a Selection, before they are stored.
struct SelectedRows {
  RowPattern from;
  const Index* old_rows;
  const Index* new_columns;

  /// Calls visit(place in the new row, new column, old place) for each entry that is kept, and
  /// returns their number.
  template <class Visit>
  KRAIT_HOST_DEVICE Index each_entry(Index row, Team team, const Visit& visit) const {
    const Index end = from.ends[old_rows[row]];
    Index length = 0;
    for (Index first = from.begins[old_rows[row]]; first < end; first += team.size) {
      const Index p = first + team.member;
      const Index column = p < end ? new_columns[from.columns[p]] : -1;
      const Index count = column >= 0 ? 1 : 0;
      const Index place = length + team.sum_before(count);
      if (column >= 0) visit(place, column, p);
      length = team.value_of(team.size - 1, place + count);
    }
    return length;
  }
};

Buffer<Index> lengths_of(Device& device, Index count, const SelectedRows& rows) {
  Buffer<Index> lengths(device, count);
  Index* length = lengths.data();
  for_each_in_teams(device, count, row_team, [=] KRAIT_HOST_DEVICE(Index row, Team team) {
    const Index found = rows.each_entry(row, team, [](Index /*to*/, Index, Index /*from*/) {});
    if (team.member == 0) length[row] = found;
  });
  return lengths;
}

/// Returns whether each row has come out sorted.
bool store_selected(const SelectedRows& rows, const Buffer<Index>& lengths, Pattern& pattern,
                    Index* sources) {
  Device& device = device_of(pattern.shape.rows);
  Index* offsets = writing(pattern.offsets);
  Index* columns = writing(pattern.columns);
  Index* descents = lengths.data();  // once the lengths have been summed
  scan_lengths(device, pattern.rows(), offsets,
               [=] KRAIT_HOST_DEVICE(Index row) { return descents[row]; });
  for_each_in_teams(device, pattern.rows(), row_team, [=] KRAIT_HOST_DEVICE(Index row, Team team) {
    rows.each_entry(row, team, [&](Index to, Index column, Index from) {
      columns[offsets[row] + to] = column;
      sources[offsets[row] + to] = from;
    });
    team.meet();
    Index count = 0;
    for (Index p = offsets[row] + 1 + team.member; p < offsets[row + 1]; p += team.size)
      count += columns[p] < columns[p - 1] ? 1 : 0;
    count = team.sum(count);
    if (team.member == 0) descents[row] = count;
  });
  return total_of(device, descents, pattern.rows()) == 0;
}

/// Also completes the pattern.
void sort_rows(Pattern& pattern, Index* sources) {
  Device& device = device_of(pattern.shape.rows);
  const KeyFormat format{
      bits_for(pattern.shape.columns.local_size() + static_cast<Index>(pattern.ghosts.size()))};
  const Buffer<std::uint64_t> keys(device, pattern.entries());
  std::uint64_t* key = keys.data();
  const RowPattern rows = pattern.without_values();
  for_each(device, rows.rows, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index row : range) {
      for (Index p = rows.begins[row]; p < rows.ends[row]; ++p) {
        key[p] = format.key(row, rows.columns[p]);
      }
    }
  });
  run(device, SortByKey<>{.keys = key,
                          .positions = sources,
                          .count = keys.count(),
                          .key_bits = format.column_bits + std::max(1, bits_for(rows.rows))});
  fill_pattern(pattern, key, format);
}

/// The global number of each column of `stacked` that one of `rows` has an entry in; otherwise -1.
Buffer<GlobalIndex> used_columns(const RowLayout& columns, const StackedPattern& stacked,
                                 const Buffer<Index>& rows) {
  Device& device = device_of(columns);
  const Buffer<GlobalIndex> ghosts(device, stacked.ghosts());
  const ColumnNumbers numbers{columns.first_row(), columns.local_size(), ghosts.data()};
  Buffer<GlobalIndex> used(device, columns.local_size() + ghosts.size());
  GlobalIndex* global = used.data();
  for_each(device, used.count(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index column : range) global[column] = Redistribution::none;
  });
  const RowPattern from = stacked.rows();
  const Index* row = rows.data();
  for_each_in_teams(device, rows.count(), row_team, [=] KRAIT_HOST_DEVICE(Index i, Team team) {
    // Threads that meet in a column store the same number.
    for (Index p = from.begins[row[i]] + team.member; p < from.ends[row[i]]; p += team.size)
      global[from.columns[p]] = numbers[from.columns[p]];
  });
  return used;
}

}  // namespace

Extraction extract(const RowPattern& from, Selection selection) {
  const Runtime& runtime = runtime_of(selection.shape.rows);
  const SelectedRows rows{from, selection.old_rows, selection.new_columns};
  const Buffer<Index> lengths =
      lengths_of(*runtime.device, selection.shape.rows.local_size(), rows);
  const GlobalIndex entries = total_of(*runtime.device, lengths.data(), lengths.count());
  runtime.communicator->share_errors([&] { require_entries_fit(entries); });

  auto pattern = std::make_shared<Pattern>(std::move(selection.shape), static_cast<Index>(entries),
                                           std::move(selection.ghosts));
  Buffer<Index> sources(*runtime.device, entries);
  count_work(*runtime.device, SetUpStep::filter, static_cast<double>(entries));
  if (store_selected(rows, lengths, *pattern, sources.data())) {
    pattern->complete();
  } else {
    sort_rows(*pattern, sources.data());
  }
  return {.pattern = std::move(pattern), .sources = std::move(sources)};
}

Extraction extract(const StackedPattern& from, Selection selection) {
  Extraction extraction = extract(from.rows(), std::move(selection));
  from.to_sources(extraction.sources);
  extraction.remote_values = from.remote_values();
  return extraction;
}

Extraction extract(const Pattern& from, IndexSetState& rows, IndexSetState& columns) {
  const StackedPattern stacked(from, fetch_rows(from, rows.gathering().ghosts()));
  const Buffer<Index>& old_rows = rows.gathering().local_rows();

  // The owner of each column knows what it becomes.
  const Buffer<GlobalIndex> numbers = used_columns(columns.whole, stacked, old_rows);
  Redistribution(columns.whole, numbers).apply(columns.inverse().data(), numbers.data());

  std::vector<GlobalIndex> ghosts = ghosts_among(columns.part, numbers);
  const Buffer<Index> new_columns = to_local(columns.part, ghosts, numbers);
  return extract(stacked, {.shape = {rows.part, columns.part},
                           .old_rows = old_rows.data(),
                           .new_columns = new_columns.data(),
                           .ghosts = std::move(ghosts)});
}

template <class T>
Submatrix<T>::Submatrix(Extraction extraction)
    : matrix_(std::make_shared<SparseMatrix<T>>(std::move(extraction.pattern))),
      sources_(std::move(extraction.sources)) {
  if (extraction.remote_values) remote_values_.emplace(std::move(extraction.remote_values));
}

template <class T>
void Submatrix<T>::load(const SparseMatrix<T>& whole) {
  const T* own = reading(whole.values());
  const T* remote = remote_values_ ? remote_values_->exchange(own) : nullptr;
  const Index own_count = whole.pattern().entries();
  const Index* sources = sources_.data();
  T* values = writing(matrix_->values());
  count_work(device_of(matrix_->shape().rows), SetUpStep::copy, sources_.count());
  for_each(device_of(matrix_->shape().rows), sources_.count(),
           [=] KRAIT_HOST_DEVICE(IndexRange all) {
             for (const Index p : all) {
               const Index source = sources[p];
               if (source == Extraction::zero) {
                 values[p] = T{};
               } else {
                 values[p] = source < own_count ? own[source] : remote[source - own_count];
               }
             }
           });
}

KRAIT_INSTANTIATE_CLASS(Submatrix)

}  // namespace krait::detail
