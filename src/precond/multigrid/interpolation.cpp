// Extended+i interpolation (De Sterck, Falgout, Nolting and Yang, 2008), as a product of two sparse
// matrices (Li, Sjoegreen and Yang, 2021). The right one has each F-point's strong entries for
// C-points. The left one spreads an F-point's entry for another F-point over that one's.

#include "precond/multigrid/interpolation.hpp"

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "backend/set_up_work.hpp"
#include "backend/team.hpp"
#include "matrix/sparse_product.hpp"

namespace krait::detail {
namespace {

/// A matrix's rows, with what is known of each entry's column.
template <class T>
struct SplitRows {
  SparseRows<T> a;
  const std::uint8_t* is_strong;
  ByColumn<GlobalIndex> numbers;

  KRAIT_HOST_DEVICE bool is_coarse(Index point) const { return numbers[point] != Splitting::fine; }

  KRAIT_HOST_DEVICE bool is_weight(Index row, Index p) const {
    return is_coarse(row) ? a.columns[p] == row : is_strong[p] != 0 && is_coarse(a.columns[p]);
  }
};

/// The right factor, with each row over its diagonal. `sums` gets those of its rows.
template <class T>
std::shared_ptr<SparseMatrix<T>> direct_part(const Pattern& pattern, const SplitRows<T>& rows,
                                             const Splitting& splitting, T* sums) {
  Device& device = device_of(pattern.shape.rows);
  count_work(device, SetUpStep::interpolation, pattern.entries());
  const EntryFlags kept(device, pattern.entries());
  const Buffer<T> values(device, pattern.entries());
  std::uint8_t* keeps = kept.data();
  T* value = values.data();
  const auto set_weights = [=] KRAIT_HOST_DEVICE(Index row, Team team) {
    const T diagonal = diagonal_of(rows.a, row);
    T sum{};
    for (Index p = rows.a.begins[row] + team.member; p < rows.a.ends[row]; p += team.size) {
      keeps[p] = rows.is_weight(row, p) ? 1 : 0;
      if (keeps[p] == 0) continue;
      value[p] = rows.is_coarse(row) ? T{1} : -rows.a.values[p] / diagonal;
      sum += value[p];
    }
    sum = team.sum(sum);
    if (team.member == 0) sums[row] = sum;
  };
  for_each_in_teams(device, pattern.rows(), pattern.members_for(4), set_weights);
  return matrix_of<T>(in_coarse_columns(pattern, kept, splitting), value);
}

/// Sets the left factor, on the matrix's pattern.
template <class T>
struct Spreading {
  SplitRows<T> rows;
  SparseRows<T> neighbours;  // a row for each column
  ByColumn<GlobalIndex> groups;
  ByColumn<T> direct_sums;
  ByColumn<T> diagonals;
  std::uint8_t* kept;
  T* values;

  /// The weight of `row` in the equation of `other`, if it pulls there.
  KRAIT_HOST_DEVICE T weight_back(Index other, Index row) const {
    const Index p = find(neighbours.columns, neighbours.begins[other], neighbours.ends[other], row);
    const T weight = p < 0 ? T{} : -neighbours.values[p] / diagonals[other];
    return real_part(weight) > 0 ? weight : T{};
  }

  KRAIT_HOST_DEVICE void operator()(Index row, Team team) const {
    const SparseRows<T>& a = rows.a;
    const bool interpolates = !rows.is_coarse(row) && groups[row] >= 0;
    const Index first = a.begins[row] + team.member;
    T own = team.member == 0 ? 1 : 0;
    for (Index p = first; p < a.ends[row]; p += team.size) {
      const Index j = a.columns[p];
      kept[p] = j == row ? 1 : 0;
      values[p] = 1;
      if (!interpolates || j == row || groups[j] != groups[row] || rows.is_weight(row, p)) continue;
      const T weight = -a.values[p] / diagonals[row];
      if (rows.is_strong[p] == 0 || direct_sums[j] == T{}) {
        own -= weight;
        continue;
      }
      const T back = weight_back(j, row);
      kept[p] = 1;
      values[p] = weight / (direct_sums[j] + back);
      own -= values[p] * back;
    }
    own = team.sum(own);
    if (real_part(own) < 1e-3) return;  // weak entries have used up the diagonal
    for (Index p = first; p < a.ends[row]; p += team.size) values[p] /= own;
  }
};

}  // namespace

template <class T>
std::shared_ptr<SparseMatrix<T>> truncated_product(const SparseMatrix<T>& left,
                                                   const SparseMatrix<T>& right,
                                                   Truncation truncation) {
  Device& device = device_of(left.shape().rows);
  SparseProduct<T> product(left.pattern(), right.pattern());
  const Pattern& pattern = *product.pattern();
  const Buffer<T> weights(device, pattern.entries());
  product.multiply(reading(left.values()), reading(right.values()), weights.data());

  const EntryFlags kept = largest_values<T>(pattern, weights.data(), truncation);
  const std::uint8_t* keeps = kept.data();
  const RowPattern rows = pattern.without_values();
  T* weight = weights.data();
  const auto keep_row_sum = [=] KRAIT_HOST_DEVICE(Index row, Team team) {
    const Index first = rows.begins[row] + team.member;
    T all{};
    T part{};
    for (Index p = first; p < rows.ends[row]; p += team.size) {
      all += weight[p];
      if (keeps[p] != 0) part += weight[p];
    }
    all = team.sum(all);
    part = team.sum(part);
    for (Index p = first; part != T{} && p < rows.ends[row]; p += team.size)
      weight[p] *= all / part;
  };
  for_each_in_teams(device, rows.rows, pattern.members_for(4), keep_row_sum);
  return matrix_of<T>(filter(pattern, kept), weight);
}

template <class T>
std::shared_ptr<SparseMatrix<T>> extended_interpolation(const SparseMatrix<T>& matrix,
                                                        const Dependences& dependences,
                                                        const Splitting& splitting,
                                                        Truncation truncation) {
  const Pattern& pattern = matrix.pattern();
  Device& device = device_of(pattern.shape.rows);
  const Event event(device, "PCGAMGProl", Event::whole_scope);
  ColumnLookup<GlobalIndex> numbers(pattern);
  const SplitRows<T> rows{matrix.rows(), dependences.is_strong.data(),
                          numbers.of(splitting.numbers.data())};
  const Buffer<T> direct_sums(device, pattern.rows());
  const auto right = direct_part(pattern, rows, splitting, direct_sums.data());

  std::shared_ptr<SparseMatrix<T>> left;
  {
    StackedRows<T> neighbours(pattern, pattern.ghosts);
    ColumnLookup<GlobalIndex> groups(pattern);
    ColumnLookup<T> sums(pattern);
    ColumnLookup<T> diagonals(pattern);
    const Vector<T> diagonal = matrix.diagonal();
    const EntryFlags kept(device, pattern.entries());
    const Buffer<T> values(device, pattern.entries());
    for_each_in_teams(
        device, pattern.rows(), pattern.members_for(2),
        Spreading<T>{rows, neighbours.with_values(rows.a.values),
                     groups.of(dependences.groups.data()), sums.of(direct_sums.data()),
                     diagonals.of(reading(diagonal)), kept.data(), values.data()});
    left = matrix_of<T>(filter(pattern, kept), values.data());
  }
  return truncated_product(*left, *right, truncation);
}

template <class T>
std::shared_ptr<SparseMatrix<T>> one_point_interpolation(const SparseMatrix<T>& matrix,
                                                         const Dependences& dependences,
                                                         const Splitting& splitting) {
  const Pattern& pattern = matrix.pattern();
  Device& device = device_of(pattern.shape.rows);
  const Event event(device, "PCGAMGProl", Event::whole_scope);
  ColumnLookup<GlobalIndex> numbers(pattern);
  const Buffer<T> sums(device, pattern.rows());
  const auto direct = direct_part<T>(
      pattern, {matrix.rows(), dependences.is_strong.data(), numbers.of(splitting.numbers.data())},
      splitting, sums.data());
  const EntryFlags strongest = largest_values(direct->pattern(), reading(direct->values()),
                                              {.most_entries = 1, .fraction = 0});
  auto chosen = std::make_shared<SparseMatrix<T>>(filter(direct->pattern(), strongest).pattern);
  T* weights = writing(chosen->values());
  for_each(device, chosen->pattern().entries(), [=] KRAIT_HOST_DEVICE(IndexRange entries) {
    for (const Index p : entries) weights[p] = 1;
  });
  return chosen;
}

KRAIT_INSTANTIATE_FUNCTION(extended_interpolation)
KRAIT_INSTANTIATE_FUNCTION(one_point_interpolation)
KRAIT_INSTANTIATE_FUNCTION(truncated_product)

}  // namespace krait::detail
