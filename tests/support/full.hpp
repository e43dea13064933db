#pragma once

// Plain complex matrices on the host, to check any of the four scalars against.

#include <complex>
#include <limits>
#include <type_traits>
#include <vector>

#include "support/backend.hpp"
#include "support/reference.hpp"

namespace krait::test {

using Number = std::complex<double>;

/// Every entry, by columns. A vector is one column.
struct Full {
  Full(int rows, int columns)
      : height(rows), width(columns), entries(std::size_t{1} * rows * columns) {}

  static Full identity(int order);
  static Full of(const Triplets& sparse);

  /// Its entries are exact in single precision.
  static Full random(Random& random, int rows, int columns, bool is_complex);

  Number& operator()(int i, int j) { return entries[i + (j * height)]; }
  Number operator()(int i, int j) const { return entries[i + (j * height)]; }

  Full transposed() const;
  Full adjoint() const;
  double norm() const;

  /// Whether all is zero but `below` diagonals under the main one, and `above` over it.
  bool is_banded(int below, int above) const;

  int height;
  int width;
  std::vector<Number> entries;
};

Full operator*(const Full& a, const Full& b);
Full operator*(Number factor, Full a);
Full operator+(Full a, const Full& b);
Full operator-(const Full& a, const Full& b);

/// |a - b| / |b|, or |a| if b is zero. Infinite if their shapes differ.
double distance(const Full& a, const Full& b);

template <class T>
inline constexpr bool is_complex = !std::is_floating_point_v<T>;

template <class T>
inline constexpr double epsilon = std::numeric_limits<Real<T>>::epsilon();

template <class T>
T narrowed(Number number) {
  if constexpr (is_complex<T>) {
    return T(Complex<double>(number));
  } else {
    return static_cast<T>(number.real());
  }
}

/// Calls work(T{}) for each scalar that the library is built for.
template <class Work>
void for_each_scalar(const Work& work) {
  const auto as = [&](const char* name, auto zero) {
    SCOPED_TRACE(name);
    work(zero);
  };
  as("double", double{});
  as("float", float{});
#if KRAIT_WITH_COMPLEX
  as("complex double", Complex<double>{});
  as("complex float", Complex<float>{});
#endif
}

template <class T>
DenseMatrix<T> dense_of(const Context& context, const Full& full) {
  DenseMatrix<T> matrix(context, full.height, full.width);
  for (std::size_t p = 0; T& entry : matrix.write()) entry = narrowed<T>(full.entries[p++]);
  return matrix;
}

/// Without its zeros.
template <class T>
CsrMatrix<T> sparse_of(const Shape& shape, const Full& full) {
  std::vector<int> rows;
  std::vector<int> columns;
  std::vector<T> values;
  const auto first = static_cast<int>(shape.rows.first_row());
  for (int i = first; i < first + shape.rows.local_size(); ++i) {
    for (int j = 0; j < full.width; ++j) {
      if (full(i, j) == 0.0) continue;
      rows.push_back(i);
      columns.push_back(j);
      values.push_back(narrowed<T>(full(i, j)));
    }
  }
  return CsrMatrix<T>::from_coo(shape, rows, columns, values);
}

template <class T>
Vector<T> column_of(const RowLayout& layout, const Full& full) {
  Vector<T> vector(layout);
  for (GlobalIndex row = layout.first_row(); T& entry : vector.write()) {
    entry = narrowed<T>(full.entries.at(row++));
  }
  return vector;
}

template <class T>
Full full_of(const DenseMatrix<T>& matrix) {
  Full full(matrix.rows(), matrix.columns());
  for (std::size_t p = 0; const Complex<double> entry : matrix.read()) full.entries[p++] = entry;
  return full;
}

template <class T>
Full full_of(const Vector<T>& vector) {
  std::vector<double> own;
  for (const Complex<double> entry : vector.read())
    own.insert(own.end(), {entry.real(), entry.imag()});
  const std::vector<double> parts = joined(vector.layout(), own);
  Full full(static_cast<int>(parts.size() / 2), 1);
  for (int i = 0; i < full.height; ++i) full(i, 0) = {parts[2 * i], parts[(2 * i) + 1]};
  return full;
}

/// The x that `map` makes of b.
template <class T>
Full applied(const Operator<T>& map, const Full& b) {
  Vector<T> x = map.make_vector();
  map.apply(column_of<T>(map.shape().columns, b), x);
  return full_of(x);
}

struct FullySolved : SolveResult {
  Full x;
};

template <class T>
FullySolved solve_with(LinearSolver<T>& solver, const Full& b) {
  Vector<T> x = solver.make_vector();
  SolveResult result = solver.solve(column_of<T>(x.layout(), b), x);
  return {std::move(result), full_of(x)};
}

/// With A stored as a sparse matrix.
template <class T>
FullySolved solve_as(const Context& context, const Full& a, const Full& b,
                     const std::string& options) {
  LinearSolver solver(sparse_of<T>(RowLayout(context, a.height), a), options);
  return solve_with(solver, b);
}

/// For tests of dense matrices.
class OneRankTest : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    if (!IsSkipped() && context().ranks() > 1) GTEST_SKIP() << "a dense matrix lives on one rank";
  }
};

#define KRAIT_ON_ONE_RANK_OF_EACH_BACKEND(Suite)                        \
  using Suite = ::krait::test::OneRankTest;                             \
  INSTANTIATE_TEST_SUITE_P(On, Suite, ::testing::Values("cpu", "cuda"), \
                           [](const auto& test) { return test.param; })

}  // namespace krait::test
