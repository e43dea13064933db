#include "krylov/small_matrix.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backend/lapack.hpp"

namespace krait::detail {
namespace {

void keep_columns(SmallMatrix& matrix, int most) {
  matrix.width = std::min(matrix.width, most);
  matrix.entries.resize(std::size_t{1} * matrix.height * matrix.width);
}

/// Column `to` becomes `keep` times itself, plus `add` times column `from`.
void mix_columns(SmallMatrix& matrix, int to, double keep, int from, SmallMatrix::Entry add) {
  for (int i = 0; i < matrix.height; ++i)
    matrix(i, to) = (keep * matrix(i, to)) + (add * matrix(i, from));
}

SmallMatrix::Entry dot_of_columns(const SmallMatrix& a, int of_a, const SmallMatrix& b, int of_b) {
  SmallMatrix::Entry sum;
  for (int i = 0; i < a.height; ++i) sum += conj(a(i, of_a)) * b(i, of_b);
  return sum;
}

/// The eigenvectors, of length 1, with the wanted ones first. None if LAPACK fails.
SmallMatrix sorted_eigenvectors(SmallMatrix matrix, Wanted wanted) {
  using Entry = SmallMatrix::Entry;
  const int n = matrix.height;
  if (n == 0 || !matrix.is_finite()) return {n, 0};
  std::vector<Entry> values(n);
  SmallMatrix vectors(n, n);
  std::vector<double> real_work(std::size_t{2} * n);
  bool has_failed = false;
  lapack::with_workspace<Entry>([&](Entry* work, int size, int& info) {
    lapack::zgeev_('N', 'V', n, matrix.entries.data(), n, values.data(), nullptr, 1,
                   vectors.entries.data(), n, work, size, real_work.data(), info,
                   lapack::one_letter, lapack::one_letter);
    has_failed = info > 0;
  });
  if (has_failed) return {n, 0};

  std::vector<int> order(n);
  std::iota(order.begin(), order.end(), 0);
  const double sign = wanted == Wanted::smallest ? 1 : -1;
  std::ranges::stable_sort(order, {}, [&](int j) { return sign * abs(values[j]); });
  for (int j = 0; j < n; ++j) std::copy_n(&vectors(0, order[j]), n, &matrix(0, j));
  return matrix;
}

/// Each column's real part, and then its imaginary part, or zeros if that is only rounding.
SmallMatrix real_and_imaginary_parts(const SmallMatrix& vectors, double rounding) {
  SmallMatrix parts(vectors.height, 2 * vectors.width);
  for (int j = 0; j < vectors.width; ++j) {
    const int imaginary = (2 * j) + 1;
    for (int i = 0; i < vectors.height; ++i) {
      parts(i, 2 * j) = vectors(i, j).real();
      parts(i, imaginary) = vectors(i, j).imag();
    }
    if (dot_of_columns(parts, imaginary, parts, imaginary).real() < rounding * rounding)
      mix_columns(parts, imaginary, 0, imaginary, 0);
  }
  return parts;
}

}  // namespace

SmallMatrix SmallMatrix::identity(int order) {
  SmallMatrix matrix(order, order);
  for (int i = 0; i < order; ++i) matrix(i, i) = 1;
  return matrix;
}

SmallMatrix SmallMatrix::adjoint() const {
  SmallMatrix other(width, height);
  for (int j = 0; j < width; ++j) {
    for (int i = 0; i < height; ++i) other(j, i) = conj((*this)(i, j));
  }
  return other;
}

bool SmallMatrix::is_finite() const {
  return std::ranges::all_of(entries, [](Entry z) { return std::isfinite(rough_magnitude(z)); });
}

double SmallMatrix::length_of_column(int j) const {
  SumOfSquares<double> squares;
  for (int i = 0; i < height; ++i) squares.add((*this)(i, j));
  return squares.root();
}

SmallMatrix SmallMatrix::block(int i, int j, int rows, int columns) const {
  SmallMatrix part(rows, columns);
  for (int c = 0; c < columns; ++c) {
    for (int r = 0; r < rows; ++r) part(r, c) = (*this)(i + r, j + c);
  }
  return part;
}

void SmallMatrix::set_block(int i, int j, const SmallMatrix& part) {
  for (int c = 0; c < part.width; ++c) {
    for (int r = 0; r < part.height; ++r) (*this)(i + r, j + c) = part(r, c);
  }
}

SmallMatrix SmallMatrix::columns(const std::vector<int>& picked) const {
  SmallMatrix part(height, 0);
  for (const int j : picked) part.append(block(0, j, height, 1));
  return part;
}

void SmallMatrix::append(const SmallMatrix& more_columns) {
  entries.insert(entries.end(), more_columns.entries.begin(), more_columns.entries.end());
  width += more_columns.width;
}

SmallMatrix operator*(SmallMatrix::Entry factor, SmallMatrix a) {
  for (SmallMatrix::Entry& entry : a.entries) entry *= factor;
  return a;
}

SmallMatrix from_first_rank(Communicator& ranks, const SmallMatrix& own) {
  if (ranks.size() == 1) return own;
  SmallMatrix shared(own.height, ranks.from_first(own.width));
  const std::string bytes = ranks.broadcast({reinterpret_cast<const char*>(own.entries.data()),
                                             own.entries.size() * sizeof(SmallMatrix::Entry)},
                                            0);
  bytes.copy(reinterpret_cast<char*>(shared.entries.data()), bytes.size());
  return shared;
}

SmallMatrix operator*(const SmallMatrix& a, const SmallMatrix& b) {
  SmallMatrix product(a.height, b.width);
  for (int j = 0; j < b.width; ++j) {
    for (int k = 0; k < a.width; ++k) {
      const SmallMatrix::Entry factor = b(k, j);
      if (factor == 0) continue;
      for (int i = 0; i < a.height; ++i) product(i, j) += a(i, k) * factor;
    }
  }
  return product;
}

Orthonormal orthonormalize(const SmallMatrix& x, const SmallMatrix& gram, double least_sine) {
  SmallMatrix q = x;
  SmallMatrix gq = gram * x;
  SmallMatrix t = SmallMatrix::identity(x.width);
  const auto mix = [&](int to, double keep, int from, SmallMatrix::Entry add) {
    for (SmallMatrix* each : {&q, &gq, &t}) mix_columns(*each, to, keep, from, add);
  };
  int rank = 0;
  const int columns = x.is_finite() && gram.is_finite() ? x.width : 0;
  for (int j = 0; j < columns; ++j) {
    const double before = dot_of_columns(q, j, gq, j).real();
    for (int turn = 0; turn < 2; ++turn) {
      for (int k = 0; k < rank; ++k) mix(j, 1, k, -dot_of_columns(gq, k, q, j));
    }
    const double after = dot_of_columns(q, j, gq, j).real();
    if (after > least_sine * least_sine * std::abs(before)) mix(rank++, 0, j, 1 / std::sqrt(after));
  }
  keep_columns(q, rank);
  keep_columns(t, rank);
  return {std::move(q), std::move(t)};
}

SmallMatrix eigenspace(Communicator& ranks, SmallMatrix matrix, Wanted wanted, int most,
                       bool is_real) {
  // The two vectors of a conjugate pair agree to about the root of epsilon, or better.
  constexpr double rounding = 1e-6;
  SmallMatrix vectors = sorted_eigenvectors(std::move(matrix), wanted);
  keep_columns(vectors, most);
  if (is_real) vectors = real_and_imaginary_parts(vectors, rounding);
  SmallMatrix space = orthonormalize(vectors, SmallMatrix::identity(vectors.height), rounding).q;
  keep_columns(space, most);
  return from_first_rank(ranks, space);
}

}  // namespace krait::detail
