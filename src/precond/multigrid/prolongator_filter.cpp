// The coarse modes of an aggregate are the triangle R of its QR factorisation. So the weights that
// restore a row's modes come from a substitution with R, one mode after another.

#include "precond/multigrid/prolongator_filter.hpp"

#include <algorithm>
#include <cstdint>

#include "backend/indices.hpp"
#include "backend/set_up_work.hpp"
#include "backend/team.hpp"
#include "matrix/filter.hpp"

namespace krait::detail {
namespace {

template <class T>
struct CoarseModes {
  const T* entries;
  int count;

  KRAIT_HOST_DEVICE T operator()(Index column, int mode) const {
    return entries[(static_cast<std::size_t>(column) * count) + mode];
  }
};

template <class T>
Buffer<T> modes_by_column(const Pattern& pattern, const NearNullSpace<T>& modes) {
  Device& device = device_of(pattern.shape.rows);
  const std::size_t own = pattern.shape.columns.local_size();
  const auto columns = static_cast<Index>(own + pattern.ghosts.size());
  const std::size_t count = modes.count;
  Buffer<T> by_column(device, columns * count);
  ColumnLookup<T> lookup(pattern);
  for (std::size_t j = 0; j < count; ++j) {
    const ByColumn<T> mode = lookup.of(modes.entries.data() + (j * own));
    T* to = by_column.data() + j;
    for_each(device, columns, [=] KRAIT_HOST_DEVICE(IndexRange range) {
      for (const Index column : range) to[column * count] = mode[column];
    });
  }
  return by_column;
}

Buffer<Index> columns_of_aggregates(const Pattern& smoothed, const Pattern& tentative, int width) {
  const RowPattern p = smoothed.without_values();
  const RowPattern t = tentative.without_values();
  const ColumnNumbers p_numbers = smoothed.column_numbers();
  const ColumnNumbers t_numbers = tentative.column_numbers();
  Buffer<Index> columns(device_of(smoothed.shape.rows), p.rows);
  Index* own = columns.data();
  for_each(device_of(smoothed.shape.rows), p.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      own[row] = -1;
      for (Index q = p.begins[row]; q < p.ends[row] && t.begins[row] < t.ends[row]; q += width) {
        if (p_numbers[p.columns[q]] == t_numbers[t.columns[t.begins[row]]]) own[row] = p.columns[q];
      }
    }
  });
  return columns;
}

/// The rows of a node decide together, which keeps their blocks whole.
template <class T>
struct ChooseBlocks {
  SparseRows<T> p;
  CoarseModes<T> modes;
  const Index* own_columns;
  int height;
  double fraction;
  std::uint8_t* kept;

  /// The square of about the weights that the node's own aggregate would need in the block's place.
  /// It is vast if that aggregate is too small or too flat to hold one of the modes.
  KRAIT_HOST_DEVICE double size_of(Index first_row, Index place, Index column) const {
    double size = 0;
    for (int j = 0; j < modes.count; ++j) {
      double weights = 0;
      for (Index row = first_row; row < first_row + height; ++row) {
        Index q = p.begins[row] + place;
        if (q >= p.ends[row] || p.columns[q] != column)
          q = find(p.columns, p.begins[row], p.ends[row], column);
        if (q >= 0) weights += squared_magnitude(p.values[q + j]);
      }
      const double theirs = magnitude(modes(column + j, j));
      const double ours = magnitude(modes(own_columns[first_row] + j, j));
      if (theirs > 0) size += weights * squared_magnitude(theirs / std::max(ours, 1e-8 * theirs));
    }
    return size;
  }

  KRAIT_HOST_DEVICE void operator()(Index node, Team team) const {
    const Index first_row = node * height;
    const Index own = own_columns[first_row];
    const double least = own < 0 ? 0 : fraction * fraction * size_of(first_row, 0, own);
    for (Index row = first_row; row < first_row + height; ++row) {
      for (Index place = team.member * modes.count; place < p.ends[row] - p.begins[row];
           place += team.size * modes.count) {
        const Index q = p.begins[row] + place;
        const Index above = p.begins[first_row] + place;
        const Index column = p.columns[q];
        const bool is_decided =
            row > first_row && above < p.ends[first_row] && p.columns[above] == column;
        const bool keeps =
            is_decided ? kept[above] != 0
                       : own < 0 || column == own || size_of(first_row, place, column) >= least;
        for (int j = 0; j < modes.count; ++j) kept[q + j] = keeps ? 1 : 0;
      }
    }
  }
};

GlobalIndex count_kept(const Runtime& runtime, const EntryFlags& flags) {
  const std::uint8_t* kept = flags.data();
  return runtime.communicator->total(
      reduce<Index>(*runtime.device, flags.count(), [=] KRAIT_HOST_DEVICE(IndexRange entries) {
        Index count = 0;
        for (const Index q : entries) count += kept[q];
        return count;
      }));
}

template <class T>
struct RestoreModes {
  SparseRows<T> p;
  RowPattern filtered;
  const Index* sources;
  CoarseModes<T> modes;
  const Index* own_columns;
  T* values;

  /// The dropped entries' part of a mode.
  KRAIT_HOST_DEVICE T lost(Index row, int mode) const {
    T sum{};
    Index kept = filtered.begins[row];
    for (Index q = p.begins[row]; q < p.ends[row]; q += modes.count) {
      if (kept < filtered.ends[row] && sources[kept] == q) {
        kept += modes.count;
        continue;
      }
      for (int k = 0; k <= mode; ++k) sum += p.values[q + k] * modes(p.columns[q] + k, mode);
    }
    return sum;
  }

  KRAIT_HOST_DEVICE void operator()(IndexRange rows) const {
    for (const Index row : rows) restore(row);
  }

  KRAIT_HOST_DEVICE void restore(Index row) const {
    const Index begin = filtered.begins[row];
    const Index end = filtered.ends[row];
    for (Index q = begin; q < end; ++q) values[q] = p.values[sources[q]];
    const Index own = own_columns[row];
    if (own < 0 || end - begin == p.ends[row] - p.begins[row]) return;

    const Index place = find(filtered.columns, begin, end, own);
    T* weights = values + place;
    const T* before = p.values + sources[place];
    for (int j = 0; j < modes.count; ++j) {
      T rest = lost(row, j);
      for (int k = 0; k < j; ++k) rest -= (weights[k] - before[k]) * modes(own + k, j);
      // The weights of an orthonormal basis are below 1, so a larger one would only be rounding.
      const T pivot = modes(own + j, j);
      if (magnitude(rest) < magnitude(pivot)) weights[j] += rest / pivot;
    }
  }
};

}  // namespace

template <class T>
std::unique_ptr<ProlongatorFilter<T>> ProlongatorFilter<T>::for_values_of(
    const SparseMatrix<T>& smoothed, const TentativeProlongator<T>& tentative, int block_size,
    double fraction) {
  const Pattern& pattern = smoothed.pattern();
  const Runtime& runtime = runtime_of(pattern.shape.rows);
  count_work(*runtime.device, SetUpStep::copy, pattern.entries());
  auto made = std::make_unique<ProlongatorFilter>();
  const int modes = made->modes_ = tentative.coarse_modes->count;
  made->coarse_modes_ = modes_by_column(pattern, *tentative.coarse_modes);
  made->own_columns_ = columns_of_aggregates(pattern, tentative.matrix->pattern(), modes);
  const EntryFlags kept(*runtime.device, pattern.entries());
  for_each_in_teams(*runtime.device, pattern.rows() / block_size, pattern.mean_length() / modes,
                    ChooseBlocks<T>{smoothed.rows(),
                                    {made->coarse_modes_.data(), modes},
                                    made->own_columns_.data(),
                                    block_size,
                                    fraction,
                                    kept.data()});
  // On a beam, filtering took a seventh of the time of the products that it is meant to shorten.
  if (10 * count_kept(runtime, kept) > 9 * pattern.total_entries) return nullptr;
  made->kept_ = filter(pattern, kept);
  return made;
}

template <class T>
void ProlongatorFilter<T>::apply(const SparseMatrix<T>& smoothed, SparseMatrix<T>& filtered) const {
  Device& device = device_of(smoothed.shape().rows);
  count_work(device, SetUpStep::filter, smoothed.pattern().entries());
  for_each(device, smoothed.pattern().rows(),
           RestoreModes<T>{smoothed.rows(),
                           kept_.pattern->without_values(),
                           kept_.sources.data(),
                           {coarse_modes_.data(), modes_},
                           own_columns_.data(),
                           writing(filtered.values())});
}

KRAIT_INSTANTIATE_CLASS(ProlongatorFilter)

}  // namespace krait::detail
