#pragma once

// Matrices whose eigenvalues are known in closed form, and checks of eigenpairs on the host.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <vector>

#include "support/full.hpp"

namespace krait::test {

/// Those of a line of `order` points with fixed or with free ends, for the stencil -1, 2, -1.
inline std::vector<double> line_spectrum(int order, bool is_free) {
  std::vector<double> values;
  for (int k = 0; k < order; ++k) {
    const double angle = std::numbers::pi * (is_free ? 1.0 * k / order : (k + 1.0) / (order + 1));
    values.push_back(4 * std::pow(std::sin(angle / 2), 2));
  }
  return values;
}

/// Those of a square grid of such lines, in rising order. Most are double.
inline std::vector<double> grid_spectrum(int side, bool is_free) {
  std::vector<double> values;
  for (const double across : line_spectrum(side, is_free)) {
    for (const double down : line_spectrum(side, is_free)) values.push_back(across + down);
  }
  std::ranges::sort(values);
  return values;
}

inline std::vector<double> first(int count, std::vector<double> values) {
  values.resize(count);
  return values;
}

inline Triplets diagonal_matrix(const std::vector<double>& entries) {
  const auto order = static_cast<int>(entries.size());
  Triplets matrix{order, order};
  for (int i = 0; i < order; ++i) matrix.add(i, i, entries[i]);
  return matrix;
}

/// The same matrix `count` times down the diagonal, so that each eigenvalue is as many times
/// multiple.
inline Triplets repeated(const Triplets& part, int count) {
  Triplets whole{count * part.height, count * part.width};
  for (int k = 0; k < count; ++k) {
    for (std::size_t p = 0; p < part.values.size(); ++p) {
      whole.add(part.rows[p] + (k * part.height), part.columns[p] + (k * part.width),
                part.values[p]);
    }
  }
  return whole;
}

template <class T>
std::vector<double> real_values(const EigenResult<T>& result) {
  std::vector<double> values;
  values.reserve(result.pairs.size());
  for (const EigenPair<T>& pair : result.pairs) values.push_back(pair.value.real());
  return values;
}

template <class T>
Full vector_of(const EigenPair<T>& pair) {
  const Full x = full_of(pair.vector);
  return pair.imaginary_part ? x + (Number(0, 1) * full_of(*pair.imaginary_part)) : x;
}

inline Full times(const Triplets& a, const Full& x) {
  Full product(a.height, 1);
  for (std::size_t p = 0; p < a.values.size(); ++p)
    product(a.rows[p], 0) += a.values[p] * x(a.columns[p], 0);
  return product;
}

inline double largest_row_sum(const Triplets& a) {
  std::vector<double> sums(a.height);
  for (std::size_t p = 0; p < a.values.size(); ++p) sums[a.rows[p]] += std::abs(a.values[p]);
  return std::ranges::max(sums);
}

/// That each pair solves the problem, and that no two are the same one.
inline void expect_orthonormal_pairs(const EigenResult<double>& result, const Triplets& a,
                                     const Triplets& b) {
  std::vector<Full> vectors;
  for (const EigenPair<double>& pair : result.pairs) {
    const Full& x = vectors.emplace_back(vector_of(pair));
    const Full b_x = times(b, x);
    const double size = largest_row_sum(a) + (abs(pair.value) * largest_row_sum(b));
    EXPECT_EQ(pair.value.imag(), 0);
    EXPECT_LE((times(a, x) - (pair.value.real() * b_x)).norm(), 1e-8 * size * x.norm());
    for (const Full& other : vectors)
      EXPECT_NEAR(abs((other.adjoint() * b_x)(0, 0)), &other == &x ? 1 : 0, 1e-8);
  }
}

}  // namespace krait::test
