#include "matrix/filter.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "backend/indices.hpp"
#include "backend/set_up_work.hpp"
#include "backend/team.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

/// Orders a row's entries by size. Those that differ by little more than rounding go by a hash.
struct Ranking {
  RowPattern rows;
  ColumnNumbers numbers;
  GlobalIndex first_row;
  const float* sizes;
  Truncation truncation;
  std::uint8_t* kept;

  KRAIT_HOST_DEVICE double rank_of(Index row, Index p) const {
    const auto noise =
        static_cast<double>(scramble(scramble(first_row + row) + numbers[rows.columns[p]]) >> 32U);
    return std::min<double>(sizes[p], std::numeric_limits<float>::max()) * (1 + (0x1p-48 * noise));
  }

  KRAIT_HOST_DEVICE void operator()(Index row, Team team) const {
    const Index first = rows.begins[row] + team.member;
    const Index end = rows.ends[row];
    float largest = 0;
    for (Index p = first; p < end; p += team.size) {
      if (std::isfinite(sizes[p])) largest = std::max(largest, sizes[p]);
    }
    const double least_size = truncation.fraction * team.most(largest);

    const bool is_long =
        truncation.most_entries > 0 && end - rows.begins[row] > truncation.most_entries;
    double least_rank = is_long ? std::numeric_limits<double>::infinity() : 0;
    for (int taken = 0; is_long && taken < truncation.most_entries; ++taken) {
      double next = 0;
      for (Index p = first; p < end; p += team.size) {
        if (sizes[p] > least_rank || sizes[p] < 0.999 * next) continue;
        if (const double rank = rank_of(row, p); rank < least_rank) next = std::max(next, rank);
      }
      least_rank = team.most(next);
    }
    for (Index p = first; p < end; p += team.size) {
      kept[p] = sizes[p] > 0 && sizes[p] >= least_size && rank_of(row, p) >= least_rank ? 1 : 0;
    }
  }
};

struct KeptEntries {
  RowPattern rows;
  const std::uint8_t* kept;

  KRAIT_HOST_DEVICE Team::Run part_of(Index row, Team team) const {
    return team.part_of(rows.begins[row], rows.ends[row]);
  }

  KRAIT_HOST_DEVICE Index count_in(Team::Run run) const {
    Index count = 0;
    for (Index p = run.begin; p < run.end; ++p) count += kept[p] != 0 ? 1 : 0;
    return count;
  }
};

}  // namespace

Extraction filter(const Pattern& pattern, const EntryFlags& kept) {
  Device& device = device_of(pattern.shape.rows);
  count_work(device, SetUpStep::filter, pattern.entries());
  const KeptEntries entries{pattern.without_values(), kept.data()};
  const Index rows = pattern.rows();
  const double members = pattern.members_for(4);
  const Buffer<Index> row_starts(device, rows + 1);
  Index* starts = row_starts.data();
  for_each_in_teams(device, rows + 1, members, [=] KRAIT_HOST_DEVICE(Index row, Team team) {
    const Index count = row < rows ? team.sum(entries.count_in(entries.part_of(row, team))) : 0;
    if (team.member == 0) starts[row] = count;
  });
  run(device, ExclusiveScan{.values = starts, .count = rows + 1});

  Buffer<Index> sources(device, fetch(device, starts + rows));
  auto part = std::make_shared<Pattern>(pattern.shape, sources.count(), pattern.ghosts);
  Index* source = sources.data();
  Index* offsets = writing(part->offsets);
  Index* columns = writing(part->columns);
  for_each_in_teams(device, rows + 1, members, [=] KRAIT_HOST_DEVICE(Index row, Team team) {
    if (team.member == 0) offsets[row] = starts[row];
    if (row == rows) return;
    const Team::Run own = entries.part_of(row, team);
    const Index count = team.size > 1 ? entries.count_in(own) : starts[row + 1] - starts[row];
    Index to = starts[row] + team.sum_before(count);
    // The next entry overwrites one that is not kept, so that no branch depends on the flags.
    for (Index p = own.begin, end = to + count; to < end; ++p) {
      source[to] = p;
      columns[to] = entries.rows.columns[p];
      to += entries.kept[p] != 0 ? 1 : 0;
    }
  });
  part->complete();
  return {.pattern = std::move(part), .sources = std::move(sources)};
}

EntryFlags largest_entries(const Pattern& pattern, const float* sizes, Truncation truncation) {
  Device& device = device_of(pattern.shape.rows);
  EntryFlags kept(device, pattern.entries());
  count_work(device, SetUpStep::ranking, pattern.entries());
  for_each_in_teams(device, pattern.rows(), pattern.members_for(4),
                    Ranking{pattern.without_values(), pattern.column_numbers(),
                            pattern.shape.rows.first_row(), sizes, truncation, kept.data()});
  return kept;
}

template <class T>
EntryFlags largest_values(const Pattern& pattern, const T* values, Truncation truncation) {
  Device& device = device_of(pattern.shape.rows);
  const Buffer<float> sizes(device, pattern.entries());
  float* size = sizes.data();
  for_each(device, pattern.entries(), [=] KRAIT_HOST_DEVICE(IndexRange entries) {
    for (const Index p : entries) size[p] = static_cast<float>(magnitude(values[p]));
  });
  return largest_entries(pattern, size, truncation);
}

template <class T>
std::shared_ptr<SparseMatrix<T>> matrix_of(const Extraction& part, const T* values) {
  auto matrix = std::make_shared<SparseMatrix<T>>(part.pattern);
  for_each(device_of(matrix->shape().rows), part.sources.count(),
           StorePicked<T, const T*>{values, part.sources.data(), writing(matrix->values())});
  return matrix;
}

KRAIT_INSTANTIATE_FUNCTION(largest_values)
KRAIT_INSTANTIATE_FUNCTION(matrix_of)

}  // namespace krait::detail
