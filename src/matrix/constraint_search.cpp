#include "matrix/constraint_search.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "backend/indices.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

/// The entry at `place` times its mirror image, over the diagonals of their rows, `own` and
/// `other`. No scaling of rows or columns changes it.
template <class T>
KRAIT_HOST_DEVICE Real<T> scaled_with_mirror(const SparseRows<T>& a, Index row, Index place, T own,
                                             T other) {
  const Index column = a.columns[place];
  const Index mirror = find(a.columns, a.begins[column], a.ends[column], row);
  return mirror < 0 ? 0 : real_part((a.values[place] / own) * (a.values[mirror] / other));
}

/// The opposition of some rows is the mean, over them, of the diagonal of B inverse(diag A) B' over
/// that of C. It is negative if the rows only diffuse into the others.
struct OppositionSums {
  double products = 0;
  double rows = 0;

  KRAIT_HOST_DEVICE OppositionSums operator+(const OppositionSums& other) const {
    return {products + other.products, rows + other.rows};
  }

  double mean_over(const Runtime& runtime) const {
    const OppositionSums all = runtime.communicator->summed(*this);
    return all.rows > 0 ? all.products / all.rows : 0;
  }
};

/// The opposition of a field, from a sample of its rows. A node's rows are on one rank, so the
/// rank's own block has nearly all their couplings.
template <class T>
double opposition_of_field(const SparseMatrix<T>& matrix, int field, int block_size) {
  constexpr Index most_samples = 8192;
  const Runtime& runtime = runtime_of(matrix.shape().rows);
  const SparseRows<T> a = matrix.local_block();
  const IsConstraint<T> is_constraint{a, {.field = field}, block_size};
  const auto sums_here =
      reduce<OppositionSums>(*runtime.device, std::min(a.rows, Index{most_samples}),
                             [=] KRAIT_HOST_DEVICE(IndexRange samples) {
                               OppositionSums sums;
                               for (const Index sample : samples) {
                                 const Index row = index_of_sample(sample, a.rows);
                                 const T own = diagonal_of(a, row);
                                 if (own == T{} || !is_constraint(row)) continue;
                                 ++sums.rows;
                                 for (Index p = a.begins[row]; p < a.ends[row]; ++p) {
                                   const T other = diagonal_of(a, a.columns[p]);
                                   if (other == T{} || is_constraint(a.columns[p])) continue;
                                   sums.products -= scaled_with_mirror(a, row, p, own, other);
                                 }
                               }
                               return sums;
                             });
  return sums_here.mean_over(runtime);
}

/// The opposition of the rows whose diagonal has a `sign`. In a matrix that is ordered by fields, B
/// couples different ranks, so the trace is estimated from random signs (Hutchinson, 1989).
template <class T>
double opposition_of_sign(const SparseMatrix<T>& matrix, int sign) {
  const RowLayout& layout = matrix.shape().rows;
  Device& device = device_of(layout);
  const SparseRows<T> a = matrix.local_block();
  const IsConstraint<T> is_constraint{a, {.sign = sign}, 1};
  const GlobalIndex first = layout.first_row();
  Vector<T> probe = work_vector<T>(layout);
  T* entry = writing(probe);
  for_each(device, a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      const Real<T> size = is_constraint(row) ? magnitude(diagonal_of(a, row)) : 0;
      const Real<T> toss = scramble(first + row) >> 63U == 0 ? 1 : -1;
      entry[row] = size > 0 ? T{toss / std::sqrt(size)} : T{};
    }
  });

  Vector<T> primal = work_vector<T>(layout);
  matrix.apply(probe, primal);
  T* force = updating(primal);
  for_each(device, a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows)
      force[row] = is_constraint(row) ? T{} : force[row] / diagonal_of(a, row);
  });
  Vector<T> image = work_vector<T>(layout);
  matrix.apply(primal, image);

  const T* before = reading(probe);
  const T* after = reading(image);
  const auto sums_here =
      reduce<OppositionSums>(device, a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        OppositionSums sums;
        for (const Index row : rows) {
          if (before[row] == T{}) continue;
          ++sums.rows;
          sums.products -= real_part(after[row] / (before[row] * diagonal_of(a, row)));
        }
        return sums;
      });
  return sums_here.mean_over(runtime_of(layout));
}

/// Whether two rows whose diagonals have one sign are coupled too strongly for A and C to be
/// definite. Any indefinite matrix may have a diagonal of both signs.
template <class T>
bool has_indefinite_pair(const SparseMatrix<T>& matrix) {
  const Runtime& runtime = runtime_of(matrix.shape().rows);
  const SparseRows<T> a = matrix.local_block();
  const First first = find_first(*runtime.device, a.rows, [=] KRAIT_HOST_DEVICE(Index row) {
    const T own = diagonal_of(a, row);
    for (Index p = a.begins[row]; p < a.ends[row] && a.columns[p] < row; ++p) {
      const T other = diagonal_of(a, a.columns[p]);
      if (real_part(own) * real_part(other) <= 0) continue;
      if (scaled_with_mirror(a, row, p, own, other) > 2) return true;
    }
    return false;
  });
  return runtime.communicator->any(first.found());
}

/// The pressure of a stabilised flow opposes each velocity, and the velocities hardly oppose one
/// another. So the pressure's opposition is about the sum of theirs.
template <class T>
std::optional<ConstraintRule> opposing_field(const SparseMatrix<T>& matrix, int block_size) {
  constexpr double least_opposition = 0.01;  // PSPG gave 0.06 in three dimensions, 0.24 in two
  std::vector<double> of_field(block_size);
  for (int field = 0; field < block_size; ++field)
    of_field[field] = opposition_of_field(matrix, field, block_size);
  const auto greatest = std::ranges::max_element(of_field);
  const double others = std::accumulate(of_field.begin(), of_field.end(), -*greatest);
  if (*greatest < least_opposition || *greatest < 0.7 * others) return std::nullopt;
  return ConstraintRule{.field = static_cast<int>(greatest - of_field.begin())};
}

}  // namespace

template <class T>
std::optional<ConstraintRule> find_constraint_rule(const SparseMatrix<T>& matrix,
                                                   const Survey& known) {
  const DiagonalCounts& diagonal = known.diagonal;
  const auto block_size = static_cast<int>(known.skewness.size());
  if (diagonal.coupled_zero > 0 || 2 * diagonal.zero > known.rows) return std::nullopt;
  if (diagonal.sign() == 0) {
    const int rarer = diagonal.negative <= diagonal.positive ? -1 : 1;
    if (opposition_of_sign(matrix, rarer) > 0 && !has_indefinite_pair(matrix))
      return ConstraintRule{.sign = rarer};
  }
  if (diagonal.zero > 0) return ConstraintRule();
  // Of two fields, each opposes the other as much.
  if (block_size > 2 && !known.is_hermitian) return opposing_field(matrix, block_size);
  return std::nullopt;
}

KRAIT_INSTANTIATE_FUNCTION(find_constraint_rule)

}  // namespace krait::detail
