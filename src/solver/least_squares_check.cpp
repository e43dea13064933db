#include "solver/least_squares_check.hpp"

#include <algorithm>
#include <limits>

#include "krylov/steps.hpp"

namespace krait::detail {

template <class T>
NormalExcess normal_excess(const MatrixBase<T>& matrix, const ResidualCheck<T>& check,
                           Vector<T>& residual, double tolerance) {
  const MatrixBase<T>& transpose = matrix.transpose();
  const RowLayout& columns = matrix.shape().columns;
  Vector<T> product = work_vector<T>(columns);
  apply_adjoint(transpose, residual, product);
  if (product.norm() == 0) return {};

  Vector<T> terms = work_vector<T>(columns);
  Vector<T> noise = work_vector<T>(columns);
  find_terms(transpose, residual, terms);
  find_terms(transpose, check.terms(), noise);
  const auto excess_by = [&](const auto& norm_of, double limit) {
    const double size = norm_of(product);
    const double allowed = limit * norm_of(terms);
    return NormalExcess{size / allowed, size / (allowed + (10 * epsilon<T> * norm_of(noise)))};
  };
  if (matrix.storage() == Storage::none)
    return excess_by([](const Vector<T>& v) { return v.norm(); }, tolerance / 2);

  Vector<T> sizes = work_vector<T>(columns);
  Vector<T> scaled = work_vector<T>(columns);
  const auto excess_with_weights = [&](const Vector<T>* of_rows, double limit) {
    transpose.apply_magnitudes(of_rows, scaled);
    sizes.fill(std::numeric_limits<Real<T>>::min());  // a column may be empty
    sizes.axpy(T{1}, scaled);
    const auto scaled_norm = [&](const Vector<T>& v) {
      scaled.pointwise_divide(v, sizes);
      return scaled.norm();
    };
    return excess_by(scaled_norm, limit);
  };
  const NormalExcess plain = excess_with_weights(nullptr, tolerance);
  if (!check.has_rows()) return plain;
  // In the units of x, the columns of heavy rows hide no others.
  const NormalExcess even = excess_with_weights(&check.row_sizes(), far_from(tolerance / 10, 1));
  return {std::max(plain.strict, even.strict),
          std::max(plain.beyond_rounding, even.beyond_rounding)};
}

#define KRAIT_INSTANTIATE(T)                                                                     \
  template NormalExcess normal_excess(const MatrixBase<T>&, const ResidualCheck<T>&, Vector<T>&, \
                                      double);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
