#include "matrix/constraints.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>
#include <vector>

#include "backend/indices.hpp"
#include "matrix/survey.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

template <class T>
struct IsConstraint {
  SparseRows<T> block;
  ConstraintRule rule;
  int block_size;

  KRAIT_HOST_DEVICE bool operator()(Index row) const {
    if (rule.field >= 0) return row % block_size == rule.field;
    const T diagonal = diagonal_of(block, row);
    return diagonal == T{} || rule.sign * real_part(diagonal) > 0;
  }
};

/// The opposition of some rows is the mean, over them, of the diagonal of B inverse(diag A) B' over
/// that of C. It is negative if the rows only diffuse into the others.
struct OppositionSums {
  double products = 0;
  double rows = 0;

  KRAIT_HOST_DEVICE OppositionSums operator+(const OppositionSums& other) const {
    return {products + other.products, rows + other.rows};
  }

  double mean_over(const Runtime& runtime) {
    runtime.communicator->sum(std::as_writable_bytes(std::span(this, 1)),
                              Communicator::Precision::full);
    return rows > 0 ? products / rows : 0;
  }
};

/// The opposition of a field, from a sample of its rows. No scaling of rows or columns changes it.
/// A node's rows are on one rank, so the rank's own block has nearly all their couplings.
template <class T>
double opposition_of_field(const SparseMatrix<T>& matrix, int field, int block_size) {
  constexpr Index most_samples = 8192;
  const Runtime& runtime = runtime_of(matrix.shape().rows);
  const SparseRows<T> a = matrix.local_block();
  const IsConstraint<T> is_constraint{a, {.field = field}, block_size};
  auto all = reduce<OppositionSums>(
      *runtime.device, std::min(a.rows, Index{most_samples}),
      [=] KRAIT_HOST_DEVICE(IndexRange samples) {
        OppositionSums sums;
        for (const Index sample : samples) {
          const double place = sample * std::numbers::phi;  // falls in with no period of a grid
          const auto row = static_cast<Index>((place - std::floor(place)) * a.rows);
          const T own = diagonal_of(a, row);
          if (own == T{} || !is_constraint(row)) continue;
          ++sums.rows;
          for (Index p = a.begins[row]; p < a.ends[row]; ++p) {
            const Index column = a.columns[p];
            const Index mirror = find(a.columns, a.begins[column], a.ends[column], row);
            const T other = diagonal_of(a, column);
            if (mirror < 0 || other == T{} || is_constraint(column)) continue;
            sums.products -= real_part((a.values[p] / own) * (a.values[mirror] / other));
          }
        }
        return sums;
      });
  return all.mean_over(runtime);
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
  auto all = reduce<OppositionSums>(device, a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    OppositionSums sums;
    for (const Index row : rows) {
      if (before[row] == T{}) continue;
      ++sums.rows;
      sums.products -= real_part(after[row] / (before[row] * diagonal_of(a, row)));
    }
    return sums;
  });
  return all.mean_over(runtime_of(layout));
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

template <class T>
std::optional<ConstraintRule> find_rule(const SparseMatrix<T>& matrix, const Survey& known) {
  const DiagonalCounts& diagonal = known.diagonal;
  const auto block_size = static_cast<int>(known.skewness.size());
  if (diagonal.coupled_zero > 0 || 2 * diagonal.zero > known.rows) return std::nullopt;
  if (diagonal.sign() == 0) {
    const int rarer = diagonal.negative <= diagonal.positive ? -1 : 1;
    if (opposition_of_sign(matrix, rarer) > 0) return ConstraintRule{.sign = rarer};
  }
  if (diagonal.zero > 0) return ConstraintRule();
  // Of two fields, each opposes the other as much.
  if (block_size > 2 && !known.is_hermitian) return opposing_field(matrix, block_size);
  return std::nullopt;
}

struct ConstraintSums {
  double constraints = 0;
  double fill = 0;
  double dominated = 0;
  double touched = 0;
  double diffusive = 0;
  double massive = 0;
  double lone = 0;  // with no entry in A but the diagonal

  KRAIT_HOST_DEVICE ConstraintSums operator+(const ConstraintSums& other) const {
    return {constraints + other.constraints,
            fill + other.fill,
            dominated + other.dominated,
            touched + other.touched,
            diffusive + other.diffusive,
            massive + other.massive,
            lone + other.lone};
  }
};

/// Ones in the constraints' rows, or in the primal rows.
template <class T>
Vector<T> indicator(const RowLayout& layout, IsConstraint<T> is_constraint, bool of_constraints) {
  Vector<T> marks = work_vector<T>(layout);
  T* mark = writing(marks);
  for_each(device_of(layout), layout.local_size(), [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) mark[row] = is_constraint(row) == of_constraints ? T{1} : T{};
  });
  return marks;
}

/// The row sums of |B| inverse(|diag A|) |B'|, from the `couplings`, which are those of |B'|.
template <class T>
Vector<T> sizes_of_products(const SparseMatrix<T>& matrix, IsConstraint<T> is_constraint,
                            const Vector<T>& couplings) {
  const RowLayout& layout = matrix.shape().rows;
  Vector<T> ratios = work_vector<T>(layout);
  const T* coupling = reading(couplings);
  T* ratio = writing(ratios);
  for_each(device_of(layout), layout.local_size(), [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      const Real<T> size =
          is_constraint(row) ? 0 : magnitude(diagonal_of(is_constraint.block, row));
      ratio[row] = size > 0 ? T{magnitude(coupling[row]) / size} : T{};
    }
  });
  Vector<T> sizes = work_vector<T>(layout);
  matrix.apply_magnitudes(&ratios, sizes);
  return sizes;
}

template <class T>
ConstraintSums sum_over_rows(const SparseMatrix<T>& matrix, IsConstraint<T> is_constraint) {
  const RowLayout& layout = matrix.shape().rows;
  const Vector<T> constraints = indicator(layout, is_constraint, true);
  const Vector<T> primal = indicator(layout, is_constraint, false);
  Vector<T> couplings = work_vector<T>(layout);
  Vector<T> row_sums = work_vector<T>(layout);
  Vector<T> row_sizes = work_vector<T>(layout);
  matrix.apply_magnitudes(&constraints, couplings);
  matrix.apply(primal, row_sums);
  matrix.apply_magnitudes(&primal, row_sizes);
  const Vector<T> products = sizes_of_products(matrix, is_constraint, couplings);

  const T* coupling = reading(couplings);
  const T* row_sum = reading(row_sums);
  const T* row_size = reading(row_sizes);
  const T* product = reading(products);
  const SparseRows<T> a = matrix.rows();
  auto all =
      reduce<ConstraintSums>(device_of(layout), a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        ConstraintSums sums;
        for (const Index row : rows) {
          if (is_constraint(row)) {
            ++sums.constraints;
            sums.fill += squared_magnitude<double>(a.ends[row] - a.begins[row]);
            // In consolidation, Jacobi served S best at a ratio of 0.14, and multigrid at 0.045.
            if (product[row] != T{} && magnitude(product[row]) < 0.1 * magnitude(coupling[row]))
              ++sums.dominated;
            continue;
          }
          const T diagonal = diagonal_of(is_constraint.block, row);
          if (diagonal == T{} || coupling[row] == T{}) continue;
          // A row that only fixes a value is like a mass matrix's, but no constraint touches it.
          const double excess = real_part(row_sum[row] / diagonal);
          ++sums.touched;
          if (std::abs(excess) < 0.1) ++sums.diffusive;
          if (excess > 0.75) ++sums.massive;
          if (magnitude(row_size[row]) < 1.001 * magnitude(diagonal)) ++sums.lone;
        }
        return sums;
      });
  runtime_of(layout).communicator->sum(std::as_writable_bytes(std::span(&all, 1)),
                                       Communicator::Precision::full);
  return all;
}

}  // namespace

template <class T>
std::optional<Constraints> find_constraints(const SparseMatrix<T>& matrix, const Survey& known) {
  const std::optional<ConstraintRule> rule = find_rule(matrix, known);
  if (!rule) return std::nullopt;
  const ConstraintSums sums =
      sum_over_rows(matrix, {matrix.local_block(), *rule, static_cast<int>(known.skewness.size())});
  const double touched = std::max(sums.touched, 1.0);
  // Lone rows are a lumped mass, but beside a stiffness matrix they are the bubbles of MINI
  // elements. Mass matrices had at most 3% diffusive rows.
  const double bubbles = sums.diffusive > 0.03 * touched ? sums.lone : 0;
  return Constraints{
      .rule = *rule,
      .rows = static_cast<GlobalIndex>(sums.constraints),
      .fill = sums.fill,
      .dominated_share = sums.dominated / sums.constraints,
      .touched_share = sums.touched / (static_cast<double>(known.rows) - sums.constraints),
      .diffusive_share = sums.diffusive / touched,
      .massive_share = (sums.massive - bubbles) / touched};
}

template <class T>
Buffer<Index> rows_of_kind(const SparseMatrix<T>& matrix, ConstraintRule rule, int block_size,
                           bool are_constraints) {
  const IsConstraint<T> is_constraint{matrix.local_block(), rule, block_size};
  return select(device_of(matrix.shape().rows), is_constraint.block.rows,
                [=] KRAIT_HOST_DEVICE(Index row) { return is_constraint(row) == are_constraints; });
}

KRAIT_INSTANTIATE_FUNCTION(find_constraints)
KRAIT_INSTANTIATE_FUNCTION(rows_of_kind)

}  // namespace krait::detail
