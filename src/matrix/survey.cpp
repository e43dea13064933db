#include "matrix/survey.hpp"

#include <array>
#include <cmath>
#include <limits>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "backend/set_up_work.hpp"
#include "matrix/symmetry.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

template <class T>
KRAIT_HOST_DEVICE bool is_coupled_to_zero(const SparseRows<T>& block, Index row) {
  for (Index p = block.begins[row]; p < block.ends[row]; ++p) {
    if (block.values[p] != T{} && diagonal_of(block, block.columns[p]) == T{}) return true;
  }
  return false;
}

/// At most 1, and never NaN.
KRAIT_HOST_DEVICE inline double share_of_others(double diagonal, double whole_row) {
  return whole_row < 2 * diagonal ? (whole_row - diagonal) / diagonal : 1;
}

/// A prime step, which falls in with no period of the rows' lengths.
Index step_of_sample(const Pattern& pattern) {
  constexpr Index enough = 1 << 17;
  Index step = 1;
  for (const Index prime : {11, 31, 101, 307})
    step = pattern.entries() / prime > enough / 4 ? prime : step;
  return step;
}

struct RoundingSums {
  double trace = 0;
  double surplus = 0;  // of the diagonal's size over that of the other entries
  double faint = 0;    // couplings

  KRAIT_HOST_DEVICE RoundingSums operator+(const RoundingSums& other) const {
    return {trace + other.trace, surplus + other.surplus, faint + other.faint};
  }
};

/// Whether a diffusion matrix keeps its smallest eigenvalues when it is rounded to single
/// precision.
///
/// Rounding changes the energy of a constant, which is the surplus, by up to epsilon times the
/// trace. A region that hangs on faint couplings suffers the same way: islands of a contrast of
/// 10^4 took the iterations of double precision, and those of 10^6 never converged.
template <class T>
bool bears_single_precision(const SparseMatrix<T>& matrix) {
  constexpr double least_surplus = 8 * std::numeric_limits<float>::epsilon();
  constexpr double least_coupling = 1e-4;
  const Runtime& runtime = runtime_of(matrix.shape().rows);
  const SparseRows<T> a = matrix.rows();
  const auto own =
      reduce<RoundingSums>(*runtime.device, a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        RoundingSums sums;
        for (const Index row : rows) {
          const double diagonal = rough_magnitude(diagonal_of(a, row));
          double others = -diagonal;
          for (Index p = a.begins[row]; p < a.ends[row]; ++p) {
            const double size = rough_magnitude(a.values[p]);
            others += size;
            if (size > 0 && size < least_coupling * diagonal) ++sums.faint;
          }
          if (others > 0) sums = sums + RoundingSums{diagonal, diagonal - others, 0};
        }
        return sums;
      });
  const RoundingSums all = runtime.communicator->summed(own);
  return all.faint == 0 && all.surplus > least_surplus * all.trace;
}

template <class T>
double contrast_of(const SparseMatrix<T>& matrix, int block_size) {
  const Runtime& runtime = runtime_of(matrix.shape().rows);
  const SparseRows<T> a = matrix.rows();
  const auto own = reduce<Extremes>(*runtime.device, a.rows / block_size,
                                    [=] KRAIT_HOST_DEVICE(IndexRange nodes) {
                                      Extremes range;
                                      for (const Index node : nodes) {
                                        const Index row = node * block_size;
                                        if (!stands_alone(a, row, 1))
                                          range.add(rough_magnitude(diagonal_of(a, row)));
                                      }
                                      return range;
                                    });
  std::array largest{own.size.value, own.reciprocal.value};
  runtime.communicator->keep_largest(largest);
  return std::max(1.0, largest[0] * largest[1]);
}

struct RowSums {
  double total = 0;
  double trace = 0;
  double unbalanced = 0;  // rows
  double reversed = 0;    // rows whose sum opposes the diagonal

  KRAIT_HOST_DEVICE RowSums operator+(const RowSums& other) const {
    return {total + other.total, trace + other.trace, unbalanced + other.unbalanced,
            reversed + other.reversed};
  }
};

/// Adds to the survey what the matrix does to a constant.
template <class T>
void survey_row_sums(const SparseMatrix<T>& matrix, Survey& found) {
  const Runtime& runtime = runtime_of(matrix.shape().rows);
  Vector<T> sums = work_vector<T>(matrix.shape().rows);
  matrix.apply(matrix.make_vector(T{1}), sums);
  const SparseRows<T> a = matrix.rows();
  const T* sum = reading(sums);
  const auto own = reduce<RowSums>(*runtime.device, a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    RowSums part;
    for (const Index row : rows) {
      const T diagonal = diagonal_of(a, row);
      const double excess = diagonal != T{} ? real_part(sum[row] / diagonal) : 0;
      part = part + RowSums{real_part(sum[row]), real_part(diagonal),
                            std::abs(excess) > 0.1 ? 1.0 : 0.0, excess < -0.1 ? 1.0 : 0.0};
    }
    return part;
  });
  const RowSums all = runtime.communicator->summed(own);
  const auto rows = static_cast<double>(found.rows);
  // Edge elements reversed 22% of the rows, and a plate 10%. A mass matrix reverses none, or else
  // sums to far more than its trace.
  found.is_constant_rough =
      all.unbalanced > 0.5 * rows && all.reversed > 0.05 * rows && all.total < 1.5 * all.trace;
  // The smoothest mode of a cube of n rows has about 5 / n^(2/3) of the diagonal's stiffness.
  found.inertia = -all.total / all.trace * std::pow(rows, 2.0 / 3) / 5;
}

}  // namespace

template <class T>
DiagonalCounts count_diagonal(const SparseMatrix<T>& matrix) {
  const Runtime& runtime = runtime_of(matrix.shape().rows);
  Vector<T> row_sizes = work_vector<T>(matrix.shape().rows);
  matrix.apply_magnitudes(nullptr, row_sizes);
  const T* sizes = reading(row_sizes);
  const SparseRows<T> block = matrix.local_block();
  const auto own =
      reduce<DiagonalCounts>(*runtime.device, block.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        DiagonalCounts counts;
        for (const Index row : rows) {
          const T diagonal = diagonal_of(block, row);
          const bool is_zero = diagonal == T{} && sizes[row] != T{};
          const bool is_alone = rough_magnitude(diagonal) == real_part(sizes[row]);
          counts = counts + DiagonalCounts{real_part(diagonal) > 0,
                                           real_part(diagonal) < 0,
                                           is_zero,
                                           is_zero && is_coupled_to_zero(block, row),
                                           2.1 * rough_magnitude(diagonal) < real_part(sizes[row]),
                                           is_alone && real_part(diagonal) > 0,
                                           is_alone && real_part(diagonal) < 0,
                                           is_alone ? 0
                                                    : share_of_others(rough_magnitude(diagonal),
                                                                      real_part(sizes[row]))};
        }
        return counts;
      });
  Communicator& ranks = *runtime.communicator;
  return {ranks.total(own.positive),       ranks.total(own.negative),
          ranks.total(own.zero),           ranks.total(own.coupled_zero),
          ranks.total(own.outweighed),     ranks.total(own.fixed_positive),
          ranks.total(own.fixed_negative), ranks.largest(own.jacobi_bound)};
}

template <class T>
Survey survey(const MatrixBase<T>& matrix, int block_size) {
  const auto& [rows, columns] = matrix.shape();
  Survey found{.rows = rows.size(), .columns = columns.size(), .storage = matrix.storage()};
  if (found.storage != Storage::sparse || found.rows != found.columns) return found;

  const Event event(device_of(rows), "MatSurvey", Event::whole_scope);
  const SparseMatrix<T>& sparse = matrix.as_sparse();
  const Index step = step_of_sample(sparse.pattern());
  found.entries = sparse.pattern().total_entries;
  found.longest_row = runtime_of(rows).communicator->largest(sparse.pattern().longest_row);
  count_work(device_of(rows), SetUpStep::strength, sparse.pattern().entries());
  found.diagonal = count_diagonal(sparse);
  const auto mirrors = [&](bool conjugates) {
    return !runtime_of(sparse.shape().rows)
                .communicator->any(
                    find_unsymmetric_entry(sparse, conjugates, std::pow(epsilon<T>, 0.7), step)
                        .has_value());
  };
  found.is_hermitian = mirrors(true);
  found.is_complex_symmetric = is_complex<T> && !found.is_hermitian && mirrors(false);
  found.bears_single_precision =
      found.is_hermitian && !device_of(rows).is_cuda() && bears_single_precision(sparse);
  found.skewness.resize(block_size);
  for (int field = 0; field < block_size && !found.is_hermitian; ++field) {
    found.skewness[field] = skewness(sparse, field, block_size, step);
  }
  if (block_size > 1 && !found.is_hermitian) found.fields = measure_fields(sparse, block_size);
  if (!is_single<T>) found.contrast = contrast_of(sparse, block_size);
  if (is_symmetric(found)) survey_row_sums(sparse, found);
  if (const auto& modes = sparse.near_null_space()) found.modes = modes->count;
  return found;
}

template <class T>
void survey_constraints(const MatrixBase<T>& matrix, Survey& found) {
  if (found.entries == 0) return;
  const Event event(device_of(matrix.shape().rows), "MatSurvey", Event::whole_scope);
  found.constraints = find_constraints(matrix.as_sparse(), found);
}

KRAIT_INSTANTIATE_FUNCTION(count_diagonal)
KRAIT_INSTANTIATE_FUNCTION(survey)
KRAIT_INSTANTIATE_FUNCTION(survey_constraints)

}  // namespace krait::detail
