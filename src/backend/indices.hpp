#pragma once

// Building blocks for set-up on the device: counts into offsets, and flags into lists.

#include <cmath>
#include <numbers>

#include "backend/buffer.hpp"
#include "backend/for_each.hpp"
#include "backend/kernels.hpp"

namespace krait::detail {

template <class Length>
struct StoreLengths {
  Length length;
  Index count;
  Index* lengths;

  KRAIT_HOST_DEVICE void operator()(IndexRange range) const {
    for (const Index i : range) lengths[i] = i < count ? static_cast<Index>(length(i)) : 0;
  }
};

/// Sets offsets[i] to the sum of length(j) for j < i, for i up to and including `count`.
/// Returns the last, the total.
template <class Length>
Index scan_lengths(Device& device, Index count, Index* offsets, const Length& length) {
  for_each(device, count + 1, StoreLengths<Length>{length, count, offsets});
  run(device, ExclusiveScan{.values = offsets, .count = count + 1});
  return fetch(device, offsets + count);
}

struct SumOfCounts {
  const Index* counts;

  KRAIT_HOST_DEVICE GlobalIndex operator()(IndexRange range) const {
    GlobalIndex total = 0;
    for (const Index i : range) total += counts[i];
    return total;
  }
};

/// The sum of `size` counts, which may be more than an Index holds. Waits for the sum.
inline GlobalIndex total_of(Device& device, const Index* counts, Index size) {
  return reduce<GlobalIndex>(device, size, SumOfCounts{counts});
}

struct StoreIndices {
  Index* indices;

  KRAIT_HOST_DEVICE void operator()(IndexRange range) const {
    for (const Index i : range) indices[i] = i;
  }
};

/// 0, 1, 2, ...
inline Buffer<Index> counting(Device& device, Index count) {
  Buffer<Index> indices(device, count);
  for_each(device, count, StoreIndices{indices.data()});
  return indices;
}

struct StoreSelected {
  const Index* places;
  Index* selected;

  KRAIT_HOST_DEVICE void operator()(IndexRange range) const {
    for (const Index i : range) {
      if (places[i + 1] > places[i]) selected[places[i]] = i;
    }
  }
};

/// The indices below `count` for which `holds`, in order.
template <class Predicate>
Buffer<Index> select(Device& device, Index count, const Predicate& holds) {
  const Buffer<Index> places(device, count + 1);
  Buffer<Index> selected(device, scan_lengths(device, count, places.data(), holds));
  for_each(device, count, StoreSelected{.places = places.data(), .selected = selected.data()});
  return selected;
}

template <class Value, class Source>
struct StorePicked {
  Source source;
  const Index* positions;
  Value* picked;

  KRAIT_HOST_DEVICE void operator()(IndexRange range) const {
    for (const Index i : range) picked[i] = source[positions[i]];
  }
};

/// source[p] for each p of `positions`.
template <class Value, class Source>
Buffer<Value> pick(Device& device, const Source& source, const Buffer<Index>& positions) {
  Buffer<Value> picked(device, positions.size());
  for_each(device, positions.count(),
           StorePicked<Value, Source>{source, positions.data(), picked.data()});
  return picked;
}

/// The first place from `first` up to `last` whose sorted value is not below `value`.
template <class Value>
KRAIT_HOST_DEVICE Index lower_bound(const Value* sorted, Index first, Index last, Value value) {
  if (first == last) return first;
  // Without a branch on the values, which neither back end could predict.
  for (Index length = last - first; length > 1; length -= length / 2) {
    first += sorted[first + (length / 2)] < value ? length / 2 : 0;
  }
  return first + (sorted[first] < value ? 1 : 0);
}

/// The place of `value` among sorted values from `first` up to `last`, or -1.
KRAIT_HOST_DEVICE inline Index find(const Index* sorted, Index first, Index last, Index value) {
  const Index place = lower_bound(sorted, first, last, value);
  return place < last && sorted[place] == value ? place : -1;
}

/// 0 if it is not stored.
template <class T>
KRAIT_HOST_DEVICE T diagonal_of(const SparseRows<T>& matrix, Index row) {
  const Index p = find(matrix.columns, matrix.begins[row], matrix.ends[row], row);
  return p < 0 ? T{} : matrix.values[p];
}

/// Whether a row has only zeros outside the columns of its own node.
template <class T>
KRAIT_HOST_DEVICE bool stands_alone(const SparseRows<T>& a, Index row, int block_size) {
  for (Index p = a.begins[row]; p < a.ends[row]; ++p) {
    if (a.values[p] != T{} && a.columns[p] / block_size != row / block_size) return false;
  }
  return true;
}

/// The index below `count` that a sample draws. Steps of the golden ratio fall in with no period of
/// a grid.
KRAIT_HOST_DEVICE inline Index index_of_sample(Index sample, Index count) {
  const double place = sample * std::numbers::phi;
  return static_cast<Index>((place - std::floor(place)) * count);
}

}  // namespace krait::detail
