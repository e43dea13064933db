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

}  // namespace

Extraction filter(const Pattern& pattern, const EntryFlags& kept) {
  Device& device = device_of(pattern.shape.rows);
  count_work(device, SetUpStep::filter, pattern.entries());
  const std::uint8_t* keeps = kept.data();
  Buffer<Index> sources =
      select(device, pattern.entries(), [=] KRAIT_HOST_DEVICE(Index p) { return keeps[p]; });

  auto part = std::make_shared<Pattern>(pattern.shape, sources.count(), pattern.ghosts);
  const RowPattern whole = pattern.without_values();
  const Index* source = sources.data();
  const Index count = sources.count();
  Index* offsets = writing(part->offsets);
  Index* columns = writing(part->columns);
  for_each(device, whole.rows + 1, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) offsets[row] = lower_bound(source, 0, count, whole.begins[row]);
  });
  for_each(device, count, [=] KRAIT_HOST_DEVICE(IndexRange entries) {
    for (const Index p : entries) columns[p] = whole.columns[source[p]];
  });
  part->complete();
  return {.pattern = std::move(part), .sources = std::move(sources)};
}

EntryFlags largest_entries(const Pattern& pattern, const float* sizes, Truncation truncation) {
  Device& device = device_of(pattern.shape.rows);
  EntryFlags kept(device, pattern.entries());
  count_work(device, SetUpStep::ranking, pattern.entries());
  for_each_in_teams(device, pattern.rows(), pattern.mean_length() / 4,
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
