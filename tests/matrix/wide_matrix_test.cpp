// Matrices with 64-bit offsets, which -mat_wide_above brings about at any size.

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "support/backend.hpp"

namespace krait::test {
namespace {

using testing::ElementsAreArray;
using testing::HasSubstr;

/// A rank's rows of a random matrix whose diagonal dominates. Any rank can work out any row.
struct RandomRows {
  RandomRows(const RowLayout& layout, int seed, bool is_tidy) {
    for (GlobalIndex row = 0; row < layout.size(); ++row) {
      std::mt19937 random((seed * 1000) + row);
      std::vector<std::pair<GlobalIndex, double>> given{{row, 40 + (row % 7)}};
      for (auto left = random() % (row % 10 == 3 ? 30 : 6); left > 0; --left)
        given.emplace_back(random() % layout.size(), static_cast<double>(random() % 9) / 8);
      std::map<GlobalIndex, double>& sums = whole.emplace_back();
      for (const auto& [column, value] : given) sums[column] += value;
      if (is_tidy) given.assign(sums.begin(), sums.end());
      if (row < layout.first_row() || row >= layout.first_row() + layout.local_size()) continue;
      for (const auto& [column, value] : given) {
        columns.push_back(static_cast<Index>(column));
        values.push_back(value);
      }
      offsets.push_back(std::ssize(columns));
    }
  }

  std::vector<double> times(const std::vector<double>& x) const {
    std::vector<double> y;
    for (const auto& row : whole) {
      double& sum = y.emplace_back();
      for (const auto& [column, value] : row) sum += value * x[column];
    }
    return y;
  }

  std::vector<std::map<GlobalIndex, double>> whole;
  std::vector<std::int64_t> offsets{0};
  std::vector<Index> columns;
  std::vector<double> values;
};

std::vector<double> ramp(GlobalIndex size) {
  std::vector<double> x(size);
  std::ranges::generate(x, [next = 0.0]() mutable { return next += 0.5; });
  return x;
}

std::vector<double> product_of(const CsrMatrix<double>& matrix, const std::vector<double>& x) {
  Vector<double> y = matrix.make_vector();
  matrix.apply(vector_of(matrix.shape().columns, x), y);
  return entries_of(y);
}

void expect_stored(const CsrMatrix<double>& matrix, const RandomRows& rows) {
  const auto offsets = matrix.read_offsets64();
  const auto columns = matrix.read_columns();
  const auto values = matrix.read_values();
  const RowLayout& layout = matrix.shape().rows;
  ASSERT_EQ(offsets.size(), layout.local_size() + 1);
  for (Index row = 0; row < layout.local_size(); ++row) {
    std::map<GlobalIndex, double> stored;
    for (GlobalIndex p = offsets[row]; p < offsets[row + 1]; ++p)
      stored[matrix.global_column(columns[p])] = values[p];
    EXPECT_EQ(stored, rows.whole[layout.first_row() + row]);
    EXPECT_TRUE(std::is_sorted(columns.begin() + offsets[row], columns.begin() + offsets[row + 1]));
  }
}

class WideMatrices : public BackendTest {
 protected:
  static Context above(int entries) {
    return Context(with_device(fmt::format("-mat_wide_above {}", entries)));
  }
};
KRAIT_RUN_ON_EACH_BACKEND(WideMatrices);

TEST_P(WideMatrices, StoreAndMultiplyAsGivenWhereverTheBandsEnd) {
  for (int seed = 0; seed < 8; ++seed) {
    const Context wide = above(1 + (seed * seed));
    const RowLayout layout(wide, 90 + (6 * seed), 1 + (seed % 3));
    const RandomRows rows(layout, seed, seed % 2 == 0);
    const std::vector<std::int64_t> long_columns(rows.columns.begin(), rows.columns.end());
    const auto matrix = CsrMatrix<double>::from_csr(
        layout, rows.offsets, seed < 4 ? IndexSpan(rows.columns) : IndexSpan(long_columns),
        rows.values);
    EXPECT_THAT(error_of([&] { matrix.read_offsets(); }), HasSubstr("read_offsets64()"));
    expect_stored(matrix, rows);
    const std::vector x = ramp(layout.size());
    EXPECT_THAT(product_of(matrix, x), ElementsAreArray(rows.times(x)));

    GlobalIndex entries = 0;
    std::vector<double> diagonal;
    for (const auto& row : rows.whole) {
      entries += std::ssize(row);
      diagonal.push_back(row.at(std::ssize(diagonal)));
    }
    EXPECT_EQ(matrix.entries(), entries);
    EXPECT_EQ(entries_of(matrix.diagonal()), diagonal);
  }
}

TEST_P(WideMatrices, ANarrowMatrixHasBothKindsOfOffsets) {
  const RowLayout layout(context(), 50);
  const RandomRows rows(layout, 1, false);
  const auto matrix = CsrMatrix<double>::from_csr(layout, rows.offsets, rows.columns, rows.values);
  expect_stored(matrix, rows);
  EXPECT_TRUE(std::ranges::equal(matrix.read_offsets(), matrix.read_offsets64()));
}

TEST_P(WideMatrices, ProductsSeeNewValues) {
  const Context wide = above(20);
  const RowLayout layout(wide, 120);
  for (const bool is_tidy : {false, true}) {
    RandomRows rows(layout, 2, is_tidy);
    auto matrix =
        CsrMatrix<double>::wrap(layout, rows.offsets, rows.columns, std::span(rows.values));
    if (is_tidy && !on_cuda() && wide.ranks() == 1) {
      EXPECT_EQ(matrix.read_values().data(), rows.values.data());
      EXPECT_EQ(matrix.read_columns().data(), rows.columns.data());
    }
    const std::vector x = ramp(layout.size());
    std::vector expected = rows.times(x);
    EXPECT_EQ(product_of(matrix, x), expected);

    for (double& value : rows.values) value *= 2;
    matrix.set_values(rows.values);
    for (double& value : matrix.update_values()) value *= 4;
    for (double& entry : expected) entry *= 8;
    EXPECT_EQ(product_of(matrix, x), expected);
    EXPECT_THAT(error_of([&] { matrix.set_values(std::vector<double>(10'000)); }),
                HasSubstr("10000 values were given"));
  }
}

TEST_P(WideMatrices, SolvesTakeTheSameStepsAsWithANarrowOne) {
  const Context wide = above(25);
  for (const char* options :
       {"-pc_type none", "-ksp_type bcgs -pc_type jacobi", "-pc_type pbjacobi"}) {
    std::vector<int> iterations;
    for (const Context* owner : {&wide, &std::as_const(context())}) {
      const RowLayout layout(*owner, 150, 3);
      const RandomRows rows(layout, 3, false);
      const auto matrix =
          CsrMatrix<double>::from_csr(layout, rows.offsets, rows.columns, rows.values);
      Vector<double> x = matrix.make_vector();
      LinearSolver solver(matrix, fmt::format("-ksp_rtol 1e-12 {}", options));
      const SolveResult result = solver.solve(vector_of(layout, rows.times(ramp(150))), x);
      EXPECT_TRUE(result.converged()) << options;
      EXPECT_THAT(entries_of(x), near(ramp(150), 1e-8)) << options;
      iterations.push_back(result.iterations);
    }
    EXPECT_EQ(iterations.front(), iterations.back()) << options;
  }
}

TEST_P(WideMatrices, OtherPreconditionersNeedASmallerMatrix) {
  const Context wide = above(25);
  const RowLayout layout(wide, 150);
  const RandomRows rows(layout, 4, true);
  const auto matrix = CsrMatrix<double>::from_csr(layout, rows.offsets, rows.columns, rows.values);
  const Vector<double> b = vector_of(layout, rows.times(ramp(150)));
  Vector<double> x = matrix.make_vector();
  for (const char* options : {"", "-pc_type auto"})
    EXPECT_TRUE(LinearSolver(matrix, options).solve(b, x).converged());
  for (const char* options :
       {"-pc_type gamg", "-pc_type bjacobi", "-pc_type lu", "-ksp_type bicg"}) {
    EXPECT_THAT(error_of([&] { LinearSolver(matrix, options).solve(b, x); }),
                HasSubstr("over 25 entries on a rank"))
        << options;
  }

  std::vector<GlobalIndex> own(layout.local_size());
  std::iota(own.begin(), own.end(), layout.first_row());
  LinearSolver solver(matrix, "-pc_type bjacobi -ksp_rtol 1e-12");
  solver.set_preconditioner_matrix(
      CsrMatrix<double>::from_coo(layout, own, own, std::vector<double>(own.size(), 40)));
  EXPECT_TRUE(solver.solve(b, x).converged());
  EXPECT_THAT(entries_of(x), near(ramp(150), 1e-8));
}

TEST_P(WideMatrices, BadInputIsNamedByItsPlaceInTheWholeArrays) {
  const Context wide = above(10);
  const RowLayout layout = RowLayout::from_local_size(wide, wide.rank() == 0 ? 40 : 2);
  const auto error_from = [&](const RandomRows& rows) {
    return error_of(
        [&] { CsrMatrix<double>::from_csr(layout, rows.offsets, rows.columns, rows.values); });
  };
  RandomRows rows(layout, 5, true);
  if (wide.rank() == 0) rows.columns[rows.offsets[33]] = -4;
  EXPECT_THAT(error_from(rows), HasSubstr("row 33 has column -4"));
  if (wide.rank() == 0) rows.offsets[21] = 0;
  EXPECT_THAT(error_from(rows), HasSubstr("row 20 starts at offset"));
}

}  // namespace
}  // namespace krait::test
