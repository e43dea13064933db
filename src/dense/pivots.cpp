#include "dense/pivots.hpp"

#include "backend/for_each.hpp"
#include "dense/copies.hpp"

namespace krait::detail {

template <class T>
std::vector<double> carried_rows(Device& device, DenseBlock<const T> factors, Half half,
                                 bool has_unit_diagonal, Index k) {
  const bool is_upper = half == Half::upper;
  const DenseBlock<const T> u = is_upper ? factors : factors.transposed();
  const Buffer<T> multiples(device, k);
  const auto z = DenseBlock<T>::of(multiples.data(), k, 1);
  copy_block(device, {&u(0, k), k, 1, u.across, u.down}, z);
  if (k > 0) {
    call_library(device,
                 SolveTriangle<T>{factors, half, is_upper ? Transpose::none : Transpose::plain, z,
                                  has_unit_diagonal});
  }

  const Buffer<double> lengths(device, k + 1);
  double* length = lengths.data();
  for_each(device, k + 1, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index i : rows) {
      SumOfSquares<Real<T>> squares;
      for (Index j = i; j <= k; ++j) {
        squares.add((j == i && has_unit_diagonal ? T{1} : u(i, j)) * (j < k ? z(j, 0) : T{1}));
      }
      length[i] = squares.root();
    }
  });
  return lengths.to_host();
}

KRAIT_INSTANTIATE_FUNCTION(carried_rows)

}  // namespace krait::detail
