#pragma once

#include <cmath>

#include "backend/kernels.hpp"
#include "backend/team.hpp"

namespace krait::detail {

/// One system of a batch, as one member of its team sees it. A member always takes the same rows,
/// so only a product has to wait for the others.
template <class T>
struct SmallSystem {
  SparseRows<T> matrix;
  T* workspace;
  Team team;

  KRAIT_HOST_DEVICE T* vector(int number) const {
    return workspace + (static_cast<std::size_t>(number) * matrix.rows);
  }

  template <class Body>
  KRAIT_HOST_DEVICE void each(const Body& body) const {
    for (Index i = team.member; i < matrix.rows; i += team.size) body(i);
  }

  template <class Term>
  KRAIT_HOST_DEVICE auto sum(const Term& term) const {
    decltype(term(0)) own{};
    each([&](Index i) { own += term(i); });
    return team.sum(own);
  }

  /// The sum of conj(x[i]) y[i]
  KRAIT_HOST_DEVICE T dot(const T* x, const T* y) const {
    return sum([&](Index i) { return conjugate(x[i]) * y[i]; });
  }

  /// For a vector of moderate size.
  KRAIT_HOST_DEVICE Real<T> norm(const T* x) const {
    return std::sqrt(sum([&](Index i) { return squared_magnitude(x[i]); }));
  }

  /// y = A x
  KRAIT_HOST_DEVICE void multiply(const T* x, T* y) const {
    team.meet();
    each([&](Index i) {
      T total{};
      for (Index p = matrix.begins[i]; p < matrix.ends[i]; ++p)
        total += matrix.values[p] * x[matrix.columns[p]];
      y[i] = total;
    });
    team.meet();
  }
};

}  // namespace krait::detail
