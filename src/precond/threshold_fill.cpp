// The pattern of a threshold ILU, grown in rounds as in ParILUT (Anzt, Chow and Dongarra, 2018).
// Each round factors on the pattern of L U, and keeps the large entries of those factors.

#include "precond/threshold_fill.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "backend/indices.hpp"
#include "matrix/filter.hpp"
#include "matrix/sparse_product.hpp"
#include "precond/elimination.hpp"

namespace krait::detail {
namespace {

/// A pattern that includes the block's, with the place of each entry in that.
template <class T>
Extraction within(std::shared_ptr<const Pattern> pattern, const SparseRows<T>& block) {
  Device& device = device_of(pattern->shape.rows);
  const RowPattern rows = pattern->without_values();
  Buffer<Index> sources(device, pattern->entries());
  Index* source = sources.data();
  for_each_in_teams(
      device, rows.rows, pattern->mean_length(), [=] KRAIT_HOST_DEVICE(Index row, Team team) {
        static_assert(Extraction::zero == -1);
        for (Index p = rows.begins[row] + team.member; p < rows.ends[row]; p += team.size) {
          source[p] = find(block.columns, block.begins[row], block.ends[row], rows.columns[p]);
        }
      });
  return {.pattern = std::move(pattern), .sources = std::move(sources)};
}

template <class T>
Buffer<double> largest_in_rows(Device& device, const SparseRows<T>& block) {
  Buffer<double> sizes(device, block.rows);
  double* size = sizes.data();
  for_each(device, block.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      size[row] = std::numeric_limits<double>::min();
      for (Index p = block.begins[row]; p < block.ends[row]; ++p)
        size[row] = std::max<double>(size[row], magnitude(block.values[p]));
    }
  });
  return sizes;
}

/// Sets the size of each entry of L and U as elimination met it, relative to the matrix's row.
template <class T>
struct MeasureFill {
  RowPattern rows;
  const Index* sources;
  SparseRows<T> lower;
  SparseRows<T> upper;
  const T* inverse_pivots;
  const double* row_sizes;
  bool is_symmetric;
  float* sizes;

  KRAIT_HOST_DEVICE double size_of(Index row, Index column) const {
    if (is_symmetric && column < row) std::swap(row, column);
    const SparseRows<T>& triangle = column < row ? lower : upper;
    const Index p = find(triangle.columns, triangle.begins[row], triangle.ends[row], column);
    if (p < 0) return 0;
    const double size =
        magnitude(column < row ? triangle.values[p] / inverse_pivots[column] : triangle.values[p]);
    return size / (is_symmetric ? std::sqrt(row_sizes[row]) * std::sqrt(row_sizes[column])
                                : row_sizes[row]);
  }

  KRAIT_HOST_DEVICE void operator()(Index row, Team team) const {
    for (Index p = rows.begins[row] + team.member; p < rows.ends[row]; p += team.size) {
      const bool must_stay = sources[p] != Extraction::zero || rows.columns[p] == row;
      sizes[p] = must_stay ? std::numeric_limits<float>::infinity()
                           : static_cast<float>(std::fmin(size_of(row, rows.columns[p]), 1e30));
    }
  }
};

Index count_above(Device& device, const Buffer<float>& sizes, double bound) {
  const float* size = sizes.data();
  return reduce<Index>(device, sizes.count(), [=] KRAIT_HOST_DEVICE(IndexRange entries) {
    Index count = 0;
    for (const Index p : entries) count += size[p] > bound ? 1 : 0;
    return count;
  });
}

/// The entries above the tolerance, or above a larger one if there would be more than `most`.
EntryFlags large_entries(Device& device, const Buffer<float>& sizes, double tolerance,
                         double most) {
  const float* size = sizes.data();

  double bound = tolerance;
  if (count_above(device, sizes, bound) > most) {
    bound = 1e31;
    for (double too_low = std::max(tolerance, 1e-30); bound > 1.02 * too_low;) {
      const double middle = std::sqrt(bound * too_low);
      (count_above(device, sizes, middle) > most ? too_low : bound) = middle;
    }
  }
  EntryFlags kept(device, sizes.size());
  std::uint8_t* keeps = kept.data();
  for_each(device, sizes.count(), [=] KRAIT_HOST_DEVICE(IndexRange entries) {
    for (const Index p : entries) keeps[p] = size[p] > bound ? 1 : 0;
  });
  return kept;
}

/// Returns the length of the union of a row of two patterns, and stores it unless `columns` is
/// null.
KRAIT_HOST_DEVICE Index unite(const RowPattern& one, const RowPattern& other, Index row,
                              Index* columns) {
  constexpr Index past = std::numeric_limits<Index>::max();
  Index length = 0;
  for (Index p = one.begins[row], q = other.begins[row]; p < one.ends[row] || q < other.ends[row];
       ++length) {
    const Index left = p < one.ends[row] ? one.columns[p] : past;
    const Index right = q < other.ends[row] ? other.columns[q] : past;
    if (columns != nullptr) columns[length] = std::min(left, right);
    p += left <= right ? 1 : 0;
    q += right <= left ? 1 : 0;
  }
  return length;
}

std::shared_ptr<const Pattern> union_of(const Pattern& pattern, const RowPattern& other,
                                        Index others_entries) {
  Device& device = device_of(pattern.shape.rows);
  require_entries_fit(GlobalIndex{pattern.entries()} + others_entries);
  const RowPattern one = pattern.without_values();
  const Buffer<Index> starts(device, one.rows + 1);
  const Index* start = starts.data();
  const Index entries =
      scan_lengths(device, one.rows, starts.data(),
                   [=] KRAIT_HOST_DEVICE(Index row) { return unite(one, other, row, nullptr); });
  auto both = std::make_shared<Pattern>(pattern.shape, entries, std::vector<GlobalIndex>());
  Index* offsets = writing(both->offsets);
  Index* columns = writing(both->columns);
  for_each(device, one.rows + 1, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      offsets[row] = start[row];
      if (row < one.rows) unite(one, other, row, columns + start[row]);
    }
  });
  both->complete();
  return both;
}

/// Leaves only the diagonal in the rows of an upper triangle that are longer than `longest`.
std::shared_ptr<const Pattern> without_long_rows(const Pattern& upper, Index longest) {
  Device& device = device_of(upper.shape.rows);
  const RowPattern rows = upper.without_values();
  const EntryFlags kept(device, upper.entries());
  std::uint8_t* keeps = kept.data();
  for_each_in_teams(
      device, rows.rows, upper.mean_length(), [=] KRAIT_HOST_DEVICE(Index row, Team team) {
        for (Index p = rows.begins[row] + team.member; p < rows.ends[row]; p += team.size) {
          keeps[p] = rows.columns[p] == row || rows.ends[row] - rows.begins[row] <= longest ? 1 : 0;
        }
      });
  return filter(upper, kept).pattern;
}

/// These rows, with the pattern of L U for factors on them. A dense row of U would fill all rows
/// below it, so such rows of either factor make no fill.
template <class T>
std::shared_ptr<const Pattern> with_candidates(const RowLayout& alone, const SparseRows<T>& rows) {
  Triangles<T> parts(alone, rows);
  parts.load(rows);
  const auto entries = static_cast<Index>(parts.entries());
  const Index longest = 1000 + (20 * (entries / std::max(rows.rows, 1)));
  const auto l = parts.lower.with_unit_diagonal(alone, nullptr);
  const auto u =
      without_long_rows(parts.upper.with_unit_diagonal(alone, nullptr)->pattern(), longest);
  return union_of(*SparseProduct<T>(l->pattern(), *u, longest).pattern(),
                  {rows.rows, rows.begins, rows.ends, rows.columns, nullptr}, entries);
}

}  // namespace

template <class T>
Extraction with_large_fill(const SparseMatrix<T>& matrix, DropRule rule) {
  constexpr int most_rounds = 12;
  const RowLayout alone = layout_alone(matrix.shape().rows, matrix.pattern().rows(), {});
  Device& device = device_of(alone);
  const SparseRows<T> block = matrix.local_block();
  const Buffer<double> row_sizes = largest_in_rows(device, block);
  const double most_entries = rule.most_fill * matrix.pattern().entries();
  const Shift at_zero_pivots{.part_of_row = std::sqrt(epsilon<T>), .only_at_zero_pivots = true};

  std::unique_ptr<Submatrix<T>> kept;
  for (int round = 0; round < most_rounds; ++round) {
    const Extraction grown =
        within(with_candidates(alone, kept ? kept->matrix().rows() : block), block);
    const Pattern& pattern = *grown.pattern;
    Submatrix<T> values(within(grown.pattern, block));
    values.load(matrix);
    Triangles<T> factors(alone, values.matrix().rows());
    factor<T>(device, values.matrix().rows(), at_zero_pivots, 1, factors);

    const Buffer<float> sizes(device, pattern.entries());
    for_each_in_teams(
        device, block.rows, pattern.mean_length(),
        MeasureFill<T>{pattern.without_values(), grown.sources.data(), factors.lower.rows(),
                       factors.upper.rows(), factors.inverse_diagonal.data(), row_sizes.data(),
                       rule.is_symmetric, sizes.data()});
    const Index before = kept ? kept->matrix().pattern().entries() : 0;
    kept = std::make_unique<Submatrix<T>>(
        within(filter(pattern, large_entries(device, sizes, rule.tolerance, most_entries)).pattern,
               block));
    kept->load(matrix);
    const Index entries = kept->matrix().pattern().entries();
    if (entries <= before + (rule.tolerance > 0 ? before / 25 : 0) || entries > 0.9 * most_entries)
      break;
  }
  return within(kept->matrix().shared_pattern(), block);
}

#define KRAIT_INSTANTIATE(T) template Extraction with_large_fill(const SparseMatrix<T>&, DropRule);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
