#include "solver/verdict/residual_check.hpp"

#include <algorithm>
#include <limits>

#include "krylov/steps.hpp"

namespace krait::detail {

template <class T>
NormalExcess normal_excess(const MatrixBase<T>& matrix, const ResidualCheck<T>& check,
                           Vector<T>& residual, double tolerance, double rounding) {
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
    return NormalExcess{size / allowed, size / (allowed + (rounding * norm_of(noise)))};
  };
  const auto plain_norm = [](const Vector<T>& v) { return v.norm(); };
  if (matrix.storage() == Storage::none) return excess_by(plain_norm, tolerance / 2);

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
  NormalExcess worst = excess_with_weights(nullptr, tolerance);
  if (!check.has_rows()) return worst;
  // Heavy rows can hide their own columns from that norm, or the others. These two show them.
  const double far = far_from(tolerance / 10, 1);
  for (const auto [strict, beyond_rounding] :
       {excess_by(plain_norm, far), excess_with_weights(&check.row_sizes(), far)}) {
    worst = {std::max(worst.strict, strict), std::max(worst.beyond_rounding, beyond_rounding)};
  }
  return worst;
}

KRAIT_INSTANTIATE_FUNCTION(normal_excess)

}  // namespace krait::detail
