#include "support/full.hpp"

#include <cmath>

namespace krait::test {

Full Full::identity(int order) {
  Full a(order, order);
  for (int i = 0; i < order; ++i) a(i, i) = 1;
  return a;
}

Full Full::of(const Triplets& sparse) {
  Full a(sparse.height, sparse.width);
  for (std::size_t p = 0; p < sparse.values.size(); ++p) {
    a(sparse.rows[p], sparse.columns[p]) += sparse.values[p];
  }
  return a;
}

Full Full::random(Random& random, int rows, int columns, bool is_complex) {
  const auto part = [&] { return std::round(random.real() * 4096) / 4096; };
  Full a(rows, columns);
  for (Number& entry : a.entries) entry = {part(), is_complex ? part() : 0};
  return a;
}

Full Full::transposed() const {
  Full other(width, height);
  for (int j = 0; j < width; ++j) {
    for (int i = 0; i < height; ++i) other(j, i) = (*this)(i, j);
  }
  return other;
}

Full Full::adjoint() const {
  Full other = transposed();
  for (Number& entry : other.entries) entry = std::conj(entry);
  return other;
}

double Full::norm() const {
  long double squares = 0;
  for (const std::complex<long double> entry : entries) squares += std::norm(entry);
  return static_cast<double>(std::sqrt(squares));
}

bool Full::is_banded(int below, int above) const {
  for (int j = 0; j < width; ++j) {
    for (int i = 0; i < height; ++i) {
      if ((i - j > below || j - i > above) && (*this)(i, j) != 0.0) return false;
    }
  }
  return true;
}

Full operator*(const Full& a, const Full& b) {
  EXPECT_EQ(a.width, b.height);
  Full c(a.height, b.width);
  for (int j = 0; j < b.width; ++j) {
    for (int k = 0; k < std::min(a.width, b.height); ++k) {
      for (int i = 0; i < a.height; ++i) c(i, j) += a(i, k) * b(k, j);
    }
  }
  return c;
}

Full operator*(Number factor, Full a) {
  for (Number& entry : a.entries) entry *= factor;
  return a;
}

Full operator+(Full a, const Full& b) {
  for (std::size_t p = 0; p < a.entries.size(); ++p) a.entries[p] += b.entries.at(p);
  return a;
}

Full operator-(const Full& a, const Full& b) { return a + (-1.0 * b); }

double distance(const Full& a, const Full& b) {
  if (a.height != b.height || a.width != b.width) return std::numeric_limits<double>::infinity();
  return (a - b).norm() / (b.norm() > 0 ? b.norm() : 1);
}

}  // namespace krait::test
