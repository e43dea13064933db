#pragma once

// Work on a few vectors at once, with small dense matrices stored by column. All ranks must call
// each function together.

#include <vector>

#include "krylov/small_matrix.hpp"
#include "vector/basis.hpp"
#include "vector/vector.hpp"

namespace krait::detail {

/// The entries of some vectors, on the device.
template <class T>
using VectorList = std::vector<const T*>;

/// `list`, and then the first `count` vectors of a basis.
template <class T>
VectorList<T> list_of(const Basis<T>& basis, int count, VectorList<T> list = {}) {
  for (int j = 0; j < count; ++j) list.push_back(reading(basis[j]));
  return list;
}

/// Queues products = L' R, summed in double precision. A launch takes four vectors of each list.
/// Of a product that `is_hermitian`, only one triangle is computed, and then mirrored.
template <class T>
void queue_inner_products(const RowLayout& layout, const VectorList<T>& left,
                          const VectorList<T>& right, bool is_hermitian, Double<T>* products);

/// L' R, on the host. Waits for the device.
template <class T>
SmallMatrix inner_products(const RowLayout& layout, const VectorList<T>& left,
                           const VectorList<T>& right, bool is_hermitian = false);

/// The T for which (L T)' (R T) is the identity, where L' R is Hermitian. T has no column for a
/// vector that nearly depends on the earlier ones. Waits for the device.
template <class T>
SmallMatrix orthonormalizer(const RowLayout& layout, const VectorList<T>& left,
                            const VectorList<T>& right);

/// Sets the first vectors of `to`, which may be in the list, to the list times `weights`.
template <class T>
void combine(const VectorList<T>& list, const SmallMatrix& weights, Basis<T>& to, Basis<T>& spare);

}  // namespace krait::detail
