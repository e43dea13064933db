#include "matrix/scaled_product.hpp"

#include "backend/team.hpp"
#include "vector/vector.hpp"

namespace krait::detail {

template <class T>
void ScaledProduct<T>::update(const Vector<T>* diagonal) {
  Device& device = device_of(left_->shape().rows);
  const SparseRows<T> right = right_->rows();
  const Buffer<T> scaled(device, diagonal != nullptr ? right_->pattern().entries() : 0);
  if (diagonal != nullptr) {
    const T* d = reading(*diagonal);
    T* values = scaled.data();
    for_each_in_teams(device, right.rows, right_->pattern().mean_length(),
                      [=] KRAIT_HOST_DEVICE(Index row, Team team) {
                        for (Index p = right.begins[row] + team.member; p < right.ends[row];
                             p += team.size)
                          values[p] = d[row] * right.values[p];
                      });
  }
  product_.multiply(reading(left_->values()), diagonal != nullptr ? scaled.data() : right.values,
                    writing(matrix_->values()));
}

template <class T>
void sum_squares_of_rows(const SparseMatrix<T>& matrix, T* sums) {
  const SparseRows<T> a = matrix.rows();
  for_each_in_teams(device_of(matrix.shape().rows), a.rows, matrix.pattern().mean_length(),
                    [=] KRAIT_HOST_DEVICE(Index row, Team team) {
                      Real<T> sum = 0;
                      for (Index p = a.begins[row] + team.member; p < a.ends[row]; p += team.size)
                        sum += squared_magnitude(a.values[p]);
                      sum = team.sum(sum);
                      if (team.member == 0) sums[row] = sum;
                    });
}

template <class T>
Vector<T> inverse_diagonal(const SparseMatrix<T>& matrix, bool lumps) {
  Vector<T> divisors = matrix.diagonal();
  if (lumps) matrix.apply(matrix.make_vector(T{1}), divisors);
  T* d = updating(divisors);
  for_each(device_of(divisors.layout()), divisors.layout().local_size(),
           [=] KRAIT_HOST_DEVICE(IndexRange rows) {
             for (const Index i : rows) d[i] = d[i] == T{} ? T{1} : T{1} / d[i];
           });
  return divisors;
}

KRAIT_INSTANTIATE_CLASS(ScaledProduct)
KRAIT_INSTANTIATE_FUNCTION(sum_squares_of_rows)
KRAIT_INSTANTIATE_FUNCTION(inverse_diagonal)

}  // namespace krait::detail
