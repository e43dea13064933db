#include "solver/least_squares_check.hpp"

#include <limits>

#include "krylov/steps.hpp"

namespace krait::detail {

template <class T>
double lack_of_orthogonality(const MatrixBase<T>& matrix, Vector<T>& residual) {
  const MatrixBase<T>& transpose = matrix.transpose();
  Vector<T> product = work_vector<T>(matrix.shape().columns);
  Vector<T> terms = work_vector<T>(product.layout());
  apply_adjoint(transpose, residual, product);
  if (product.norm() == 0) return 0;

  if (matrix.storage() == Storage::none) {
    // With random factors in r, its terms add up without cancelling.
    Vector<T> shaken = work_vector<T>(residual.layout());
    fill_with_noise(shaken);
    shaken.pointwise_multiply(shaken, residual);
    transpose.apply(shaken, terms);
    return product.norm() / (4 * terms.norm());
  }
  Vector<T> sizes =
      transpose.make_vector(std::numeric_limits<Real<T>>::min());  // a column may be empty
  transpose.apply_magnitudes(nullptr, terms);
  sizes.axpy(T{1}, terms);
  transpose.apply_magnitudes(&residual, terms);
  product.pointwise_divide(product, sizes);
  terms.pointwise_divide(terms, sizes);
  return product.norm() / terms.norm();
}

#define KRAIT_INSTANTIATE(T) \
  template double lack_of_orthogonality(const MatrixBase<T>&, Vector<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
