// The pattern of a threshold ILU, grown in rounds as in ParILUT (Anzt, Chow and Dongarra, 2018).
// Each round factors on the pattern of L U, and keeps the large entries of those factors. Where
// that pattern would cost too much, only the largest entries of L and U make candidates.

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "backend/indices.hpp"
#include "backend/product_pattern.hpp"
#include "backend/set_up_work.hpp"
#include "backend/team.hpp"
#include "matrix/filter.hpp"
#include "precond/elimination.hpp"
#include "precond/fill.hpp"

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
  const Index* sources;  // marks the matrix's own entries, which must stay; null if none must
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
      const bool must_stay =
          sources != nullptr && (sources[p] != Extraction::zero || rows.columns[p] == row);
      sizes[p] = must_stay ? std::numeric_limits<float>::infinity()
                           : static_cast<float>(std::fmin(size_of(row, rows.columns[p]), 1e30));
    }
  }
};

/// Factors `matrix` on its own pattern, and returns the size of each entry of the factors.
template <class T>
Buffer<float> sizes_in_factors(const SparseMatrix<T>& matrix, const Index* sources,
                               const Buffer<double>& row_sizes, bool is_symmetric) {
  const Shift at_zero_pivots{.part_of_row = std::sqrt(epsilon<T>), .only_at_zero_pivots = true};
  const Pattern& pattern = matrix.pattern();
  Device& device = device_of(pattern.shape.rows);
  Triangles<T> factors(pattern.shape.rows, matrix.rows());
  factor<T>(device, matrix.rows(), at_zero_pivots, 1, factors);
  Buffer<float> sizes(device, pattern.entries());
  for_each_in_teams(device, pattern.rows(), pattern.mean_length(),
                    MeasureFill<T>{pattern.without_values(), sources, factors.lower.rows(),
                                   factors.upper.rows(), factors.inverse_diagonal.data(),
                                   row_sizes.data(), is_symmetric, sizes.data()});
  return sizes;
}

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

std::shared_ptr<const Pattern> union_of(const RowLayout& alone, const RowPattern& one,
                                        const RowPattern& other) {
  Device& device = device_of(alone);
  const Buffer<Index> starts(device, one.rows + 1);
  const Index* start = starts.data();
  const Index entries =
      scan_lengths(device, one.rows, starts.data(),
                   [=] KRAIT_HOST_DEVICE(Index row) { return unite(one, other, row, nullptr); });
  auto both = std::make_shared<Pattern>(Shape(alone), entries, std::vector<GlobalIndex>());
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

/// What a round may spend on its candidates.
struct Budget {
  double entries;
  double multiplications;
};

/// On a mesh, L U has up to about four times the entries of its factors. If the rows are of like
/// length, factoring on that pattern takes a row's length of multiplications for each entry kept.
/// Hubs make a dense corner, whose cost is cubic. The further 300 serve networks of 40,000 rows.
Budget budget_for(double most_entries, Index rows) {
  const double entries = std::max(most_entries, 250'000.0);  // a small matrix is cheap anyway
  const double row_length = 4 * most_entries / std::max(rows, 1);
  return {.entries = 4 * entries, .multiplications = entries * (row_length + 300)};
}

/// The multiplications of a factorisation on this pattern. Elimination searches a row of U that is
/// far longer than the row that it changes, and does not read all of it.
double multiplications_on(const Pattern& pattern) {
  Device& device = device_of(pattern.shape.rows);
  const RowPattern rows = pattern.without_values();
  const Buffer<Index> diagonals(device, rows.rows);
  Index* diagonal = diagonals.data();
  for_each(device, rows.rows, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index row : range)
      diagonal[row] = lower_bound(rows.columns, rows.begins[row], rows.ends[row], row);
  });
  return static_cast<double>(
      reduce<GlobalIndex>(device, rows.rows, [=] KRAIT_HOST_DEVICE(IndexRange range) {
        GlobalIndex count = 0;
        for (const Index row : range) {
          const GlobalIndex searched = GlobalIndex{32} * (rows.ends[row] - rows.begins[row]);
          for (Index p = rows.begins[row]; p < diagonal[row]; ++p) {
            const Index above = rows.columns[p];
            count += std::min<GlobalIndex>(rows.ends[above] - diagonal[above], searched);
          }
        }
        return count;
      }));
}

/// The pattern of `kept`, with that of L U for factors on `parents`; null if that is over budget. A
/// dense row of U would fill all rows below it, so such rows of either factor make no fill.
template <class T>
std::shared_ptr<const Pattern> with_candidates(const Pattern& kept, const SparseRows<T>& parents,
                                               Budget budget) {
  const RowLayout& alone = kept.shape.rows;
  Device& device = device_of(alone);
  Triangles<T> parts(alone, parents);
  parts.load(parents);
  const Index n = kept.rows();
  const Index longest = 1000 + (20 * (static_cast<Index>(parts.entries()) / std::max(n, 1)));
  const auto l = parts.lower.with_unit_diagonal(alone, nullptr);
  const auto u =
      without_long_rows(parts.upper.with_unit_diagonal(alone, nullptr)->pattern(), longest);

  const Event event(device, "MatMatMultSym", Event::whole_scope);
  const Buffer<Index> lengths(device, n);
  KeptColumns found;
  ProductPattern product{.a = l->pattern().without_values(),
                         .b = u->without_values(),
                         .width = n,
                         .longest = longest,
                         .terms = l->pattern().mean_length() * u->mean_length(),
                         .entries = (1.0 * l->pattern().entries()) + u->entries(),
                         .lengths = lengths.data(),
                         .kept = &found};
  count_work(device, SetUpStep::product_pattern, product.terms * n);
  find_columns(device, product);
  const Index* length = product.lengths;
  const GlobalIndex count = total_of(device, length, n);
  if (static_cast<double>(count) > budget.entries) return nullptr;

  require_entries_fit(count + kept.entries());
  const Buffer<Index> offsets(device, n + 1);
  const Buffer<Index> columns(device, count);
  scan_lengths(device, n, offsets.data(), [=] KRAIT_HOST_DEVICE(Index row) { return length[row]; });
  product.offsets = offsets.data();
  product.columns = columns.data();
  if (count > 0) find_columns(device, product);
  auto both = union_of(alone, {n, product.offsets, product.offsets + 1, product.columns, nullptr},
                       kept.without_values());
  return multiplications_on(*both) <= budget.multiplications ? both : nullptr;
}

/// As with_candidates(), where the parents are the larger half of the entries of the factors, or
/// else the largest quarter, and so on. If all of those are over budget, there are no candidates.
template <class T>
std::shared_ptr<const Pattern> with_likely_candidates(const SparseMatrix<T>& kept,
                                                      const Buffer<float>& sizes, Budget budget) {
  Device& device = device_of(kept.shape().rows);
  for (Index most = sizes.count() / 2; most > kept.pattern().rows() / 2; most /= 2) {
    Submatrix<T> parents(filter(kept.pattern(), large_entries(device, sizes, 0, most)));
    parents.load(kept);
    if (auto grown = with_candidates(kept.pattern(), parents.matrix().rows(), budget)) return grown;
  }
  return kept.shared_pattern();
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
  const Budget budget = budget_for(most_entries, block.rows);
  const auto matrix_on = [&](std::shared_ptr<const Pattern> pattern) {
    Submatrix<T> values(within(std::move(pattern), block));
    values.load(matrix);
    return values.shared();
  };

  const RowPattern own{block.rows, block.begins, block.ends, block.columns, nullptr};
  std::shared_ptr<const SparseMatrix<T>> kept = matrix_on(union_of(alone, own, own));
  for (int round = 0; round < most_rounds; ++round) {
    auto pattern = with_candidates(kept->pattern(), kept->rows(), budget);
    const bool is_over_budget = pattern == nullptr;
    if (is_over_budget) {
      pattern = with_likely_candidates(
          *kept, sizes_in_factors(*kept, nullptr, row_sizes, rule.is_symmetric), budget);
    }
    const Buffer<float> sizes = sizes_in_factors(
        *matrix_on(pattern), within(pattern, block).sources.data(), row_sizes, rule.is_symmetric);
    const Index before = round > 0 ? kept->pattern().entries() : 0;
    kept = matrix_on(
        filter(*pattern, large_entries(device, sizes, rule.tolerance, most_entries)).pattern);
    const Index entries = kept->pattern().entries();
    const bool has_settled = entries <= before + (rule.tolerance > 0 ? before / 25 : 0);
    if (is_over_budget || has_settled || entries > 0.9 * most_entries) break;
  }
  return within(kept->shared_pattern(), block);
}

KRAIT_INSTANTIATE_FUNCTION(with_large_fill)

}  // namespace krait::detail
