#pragma once

// Checks by products with a random vector, in plain loops that share nothing with the libraries.
// That takes n² steps, and |E x| / |x| is a fair sample of an error E's size.

#include <cmath>
#include <complex>
#include <random>
#include <vector>

#include <krait/krait.hpp>

namespace tester {

using Wide = krait::Complex<double>;
using Probe = std::vector<Wide>;

template <class T>
inline constexpr bool is_complex = !std::is_same_v<T, krait::Real<T>>;

class Random {
 public:
  explicit Random(int seed) : engine_(seed) {}

  /// Each part is in (-1, 1).
  template <class T>
  T next() {
    const auto part = [&] { return static_cast<krait::Real<T>>(uniform_(engine_)); };
    if constexpr (is_complex<T>) {
      return {part(), part()};
    } else {
      return part();
    }
  }

 private:
  std::mt19937_64 engine_;
  std::uniform_real_distribution<double> uniform_{-1, 1};
};

template <class Entries>
double norm(const Entries& entries) {
  long double squares = 0;  // whose range holds the square of any double
  for (const Wide entry : entries)
    squares += std::norm(std::complex<long double>(entry.real(), entry.imag()));
  return static_cast<double>(std::sqrt(squares));
}

template <class T>
Probe entries_of(const krait::Vector<T>& vector) {
  const krait::View<const T> entries = vector.read();
  return {entries.begin(), entries.end()};
}

/// How much A lengthens a typical vector.
template <class T>
double gain(const krait::DenseMatrix<T>& a) {
  return norm(a.read()) / std::sqrt(a.columns());
}

template <class T>
Probe operator*(const krait::DenseMatrix<T>& a, const Probe& x) {
  const krait::View<const T> entries = a.read();
  Probe y(a.rows());
  for (const T* entry = entries.data(); const Wide factor : x) {
    for (Wide& sum : y) sum += Wide(*entry++) * factor;
  }
  return y;
}

template <class T>
Probe adjoint_times(const krait::DenseMatrix<T>& a, const Probe& x) {
  const krait::View<const T> entries = a.read();
  Probe y(a.columns());
  for (const T* entry = entries.data(); Wide& sum : y) {
    for (const Wide factor : x) sum += conj(Wide(*entry++)) * factor;
  }
  return y;
}

inline Probe operator-(Probe x, const Probe& y) {
  for (std::size_t i = 0; i < x.size(); ++i) x[i] -= y[i];
  return x;
}

/// The larger, or a NaN.
inline double worse(double one, double other) {
  return std::isnan(one) || one > other ? one : other;
}

}  // namespace tester
