#pragma once

// Plain host arithmetic that shares nothing with the library, to check it against.

#include <cmath>
#include <random>
#include <vector>

#include <krait/krait.hpp>

namespace krait::test {

/// The same numbers on every rank and in every run.
class Random {
 public:
  explicit Random(int seed) : engine_(seed) {}

  int below(int end) { return std::uniform_int_distribution(0, end - 1)(engine_); }
  double real() { return std::uniform_real_distribution(-1.0, 1.0)(engine_); }
  std::vector<double> reals(int count);

 private:
  std::mt19937 engine_;
};

/// A whole matrix as a list of entries, in which repeats add up.
struct Triplets {
  int height = 0;
  int width = 0;
  std::vector<int> rows = {};
  std::vector<int> columns = {};
  std::vector<double> values = {};

  void add(int row, int column, double value);
  std::vector<double> times(const std::vector<double>& x) const;

  Triplets transposed() const { return {width, height, columns, rows, values}; }

  /// Solves with the textbook's ILU(0), for the right-hand side x.
  std::vector<double> ilu_solve(std::vector<double> x) const;

  /// |b - A x| / |b|
  double relative_residual(const std::vector<double>& b, const std::vector<double>& x) const;

  /// Ranks take the entries in turn, so most are given by a rank that does not own their row.
  template <class T = double>
  CsrMatrix<T> assemble(const Context& context, const Shape& shape) const {
    return CsrMatrix<T>::from_coo(shape, share<int>(context, rows), share<int>(context, columns),
                                  share<T>(context, values));
  }

  template <class T = double>
  CsrMatrix<T> assemble(const Context& context) const {
    return assemble<T>(context, {RowLayout(context, height), RowLayout(context, width)});
  }

  template <class To, class From>
  static std::vector<To> share(const Context& context, const std::vector<From>& all) {
    std::vector<To> own;
    for (std::size_t i = context.rank(); i < all.size(); i += context.ranks()) {
      own.push_back(static_cast<To>(all[i]));
    }
    return own;
  }
};

double norm_of(const std::vector<double>& x);

/// Stores the entries that are not zero.
Triplets dense(const std::vector<std::vector<double>>& rows);

Triplets tridiagonal(int order, double below = -1, double diagonal = 2, double above = -1);

/// The 5-point matrix on a square grid, made unsymmetric by a `wind` from the left.
Triplets convection_diffusion(int side, double wind);

/// A chain of springs with free ends, which takes a constant to zero.
Triplets free_chain(int order);

/// The graph Laplacian of a square grid, which does too.
Triplets free_grid(int side);

/// sin 1, sin 2 and so on, times `factor`.
std::vector<double> sines(int count, double factor = 1);

/// Rows of 0 to `longest` entries anywhere, with repeats and stored zeros.
Triplets random_matrix(Random& random, int height, int width, int longest);

/// The same, square, with a diagonal that outweighs the rest of its row.
Triplets random_dominant_matrix(Random& random, int order, int longest);

}  // namespace krait::test
