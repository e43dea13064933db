#include "matrix/constraints.hpp"

#include <algorithm>
#include <cmath>

#include "backend/indices.hpp"
#include "matrix/constraint_search.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

struct ConstraintSums {
  double constraints = 0;
  double fill = 0;
  double hub_fill = 0;
  double dominated = 0;
  double touched = 0;
  double diffusive = 0;
  double massive = 0;
  double lone = 0;  // with no entry in A but the diagonal

  KRAIT_HOST_DEVICE ConstraintSums operator+(const ConstraintSums& other) const {
    return {constraints + other.constraints, fill + other.fill,       hub_fill + other.hub_fill,
            dominated + other.dominated,     touched + other.touched, diffusive + other.diffusive,
            massive + other.massive,         lone + other.lone};
  }
};

KRAIT_HOST_DEVICE inline double fill_of_hub(double length, double longest_usual) {
  return length > longest_usual ? length * length : 0;
}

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
  const double longest_usual = 10.0 * static_cast<double>(matrix.pattern().total_entries) /
                               static_cast<double>(layout.size());
  const auto own =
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
          sums.hub_fill += fill_of_hub(a.ends[row] - a.begins[row], longest_usual);
          if (std::abs(excess) < 0.1) ++sums.diffusive;
          if (excess > 0.75) ++sums.massive;
          if (magnitude(row_size[row]) < 1.001 * magnitude(diagonal)) ++sums.lone;
        }
        return sums;
      });
  return runtime_of(layout).communicator->summed(own);
}

}  // namespace

template <class T>
std::optional<Constraints> find_constraints(const SparseMatrix<T>& matrix, const Survey& known) {
  const std::optional<ConstraintRule> rule = find_constraint_rule(matrix, known);
  if (!rule) return std::nullopt;
  const ConstraintSums sums =
      sum_over_rows(matrix, {matrix.local_block(), *rule, static_cast<int>(known.skewness.size())});
  const double touched = std::max(sums.touched, 1.0);
  // Lone rows are a lumped mass, but beside a stiffness matrix they are the bubbles of MINI
  // elements. Mass matrices had at most 3% diffusive rows.
  const double bubbles = sums.diffusive > 0.03 * touched ? sums.lone : 0;
  const Constraints found{
      .rule = *rule,
      .rows = static_cast<GlobalIndex>(sums.constraints),
      .fill = sums.fill,
      .hub_fill = sums.hub_fill,
      .dominated_share = sums.dominated / sums.constraints,
      .touched_share = sums.touched / (static_cast<double>(known.rows) - sums.constraints),
      .diffusive_share = sums.diffusive / touched,
      .massive_share = (sums.massive - bubbles) / touched};
  // A coefficient that changes its sign couples the two kinds of rows only at an interface.
  if (known.diagonal.zero == 0 && rule->sign != 0 && found.touched_share < 0.25)
    return std::nullopt;
  return found;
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
