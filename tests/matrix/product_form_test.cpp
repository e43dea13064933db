// The forms that products and triangular solves choose for some kinds of matrix.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <vector>

#include "matrix/sparse_product.hpp"
#include "precond/types.hpp"
#include "support/full.hpp"
#include "support/solve.hpp"
#include "vector/layout.hpp"
#include "vector/panel.hpp"

namespace krait::test {
namespace {

using detail::state_of;

KRAIT_ON_EACH_BACKEND(ProductForms);

/// Each entry of `nodes` becomes a dense block.
Triplets in_blocks(Random& random, const Triplets& nodes, int height, int width) {
  Triplets a{.height = nodes.height * height, .width = nodes.width * width};
  for (std::size_t p = 0; p < nodes.values.size(); ++p) {
    for (int k = 0; k < height * width; ++k) {
      a.add((nodes.rows[p] * height) + (k / width), (nodes.columns[p] * width) + (k % width),
            random.real());
    }
  }
  return a;
}

void expect_product(Random& random, const Triplets& a, const CsrMatrix<double>& matrix) {
  const std::vector<double> x = random.reals(a.width);
  Vector y = matrix.make_vector();
  matrix.apply(vector_of(matrix.shape().columns, x), y);
  EXPECT_THAT(entries_of(y), near(a.times(x), 1e-11));
}

TEST_P(ProductForms, DenseBlocksMultiplyAsTheirEntriesDo) {
  Random random(71);
  for (const auto& [fine, coarse] : {std::pair(3, 6), {6, 6}, {2, 3}, {3, 1}, {12, 3}}) {
    const Triplets a = in_blocks(random, random_matrix(random, 70, 70, 12), fine, fine);
    const Triplets p = in_blocks(random, random_matrix(random, 70, 9, 3), fine, coarse);
    const RowLayout rows(context(), a.height, fine);
    const RowLayout columns(context(), p.width, coarse);
    const CsrMatrix middle = a.assemble(context(), rows);
    const CsrMatrix right = p.assemble(context(), {rows, columns});
    expect_product(random, a, middle);
    expect_product(random, p, right);

    detail::GalerkinProduct product(state_of(right).transpose(), state_of(middle), state_of(right));
    product.update();
    const std::vector<double> x = random.reals(p.width);
    Vector y = product.matrix().make_vector();
    product.matrix().apply(vector_of(columns, x), y);
    EXPECT_THAT(entries_of(y), near(p.transposed().times(a.times(p.times(x))), 1e-9));
  }
}

TEST_P(ProductForms, SlicesShareValuesOnlyWhileTheyAreEqual) {
  Random random(72);
  Triplets a = convection_diffusion(64, 0.5);
  CsrMatrix matrix = a.assemble(context());
  for (int round = 0; round < 4; ++round) {
    expect_product(random, a, matrix);
    a.values[random.below(static_cast<int>(a.values.size()))] = round == 2 ? 0 : random.real();
    matrix.set_values(Triplets::share<double>(context(), a.values));
  }
}

/// y = b (b - A x) + x_weight x + 3 y, entry by entry, in each scalar and for two sets of values.
void expect_smoothing_step(const Context& context, Random& random, Triplets a, double x_weight) {
  const std::vector<double> x = random.reals(a.width);
  const std::vector<double> b = random.reals(a.height);
  for_each_scalar([&]<class T>(T /*zero*/) {
    CsrMatrix matrix =
        a.assemble<T>(context, {RowLayout(context, a.height), RowLayout(context, a.width)});
    for (int round = 0; round < 2; ++round) {
      std::vector<double> step = a.times(x);
      for (int i = 0; i < a.height; ++i)
        step[i] = (b[i] * (b[i] - step[i])) + (x_weight != 0 ? x_weight * x[i] : 0) + (3 * b[i]);
      const Vector right = vector_of<T>(matrix.shape().rows, b);
      Vector y = vector_of<T>(matrix.shape().rows, b);
      state_of(matrix).apply_with_epilogue(vector_of<T>(matrix.shape().columns, x),
                                           {.scale = -1,
                                            .diagonal = detail::reading(right),
                                            .b = detail::reading(right),
                                            .x_weight = static_cast<Real<T>>(x_weight),
                                            .y_weight = 3},
                                           y);
      y.axpy(T{-1}, vector_of<T>(matrix.shape().rows, step));
      EXPECT_LT(y.norm(), 10 * epsilon<T> * norm_of(step));
      a.values = random.reals(static_cast<int>(a.values.size()));
      matrix.set_values(Triplets::share<T>(context, a.values));
    }
  });
}

TEST_P(ProductForms, UnevenRowsAndStencilsTakeEachTermOfAnEpilogue) {
  Random random(77);
  expect_smoothing_step(context(), random, random_matrix(random, 5003, 5003, 20), 2);
  expect_smoothing_step(context(), random, random_matrix(random, 5003, 300, 6), 0);
  expect_smoothing_step(context(), random, random_matrix(random, 1030, 9000, 90), 0);
  expect_smoothing_step(context(), random, convection_diffusion(67, 0.5), 2);
}

TEST_P(ProductForms, LongRowsAndRowsThatShortenTakeEachTermOfAnEpilogue) {
  Random random(79);
  expect_smoothing_step(context(), random, random_matrix(random, 200, 3000, 400), 0);
  Triplets a = random_matrix(random, 1500, 1000, 60);
  a.height = 9000;  // and the last rows are empty
  for (int row = 1500; row < 7000; ++row) a.add(row, random.below(a.width), random.real());
  expect_smoothing_step(context(), random, a, 0);
}

TEST_P(ProductForms, ABlockIgnoresTheEntryOfXAfterItsOwn) {
  Random random(80);
  Triplets nodes{.height = 12, .width = 60};
  for (int k = 0; k < 12 * 20; ++k) nodes.add(k % 12, 2 * ((k / 12) + (k % 12 / 2)), 1);
  for (const int height : {3, 6}) {
    const Triplets a = in_blocks(random, nodes, height, 3);
    std::vector<double> x = random.reals(a.width);
    for (int column = 3; column < a.width; column += 6) x[column] = std::nan("");
    for_each_scalar([&]<class T>(T /*zero*/) {
      const RowLayout rows(context(), a.height, height);
      const RowLayout columns(context(), a.width, 3);
      const CsrMatrix matrix = a.assemble<T>(context(), {rows, columns});
      Vector y = matrix.make_vector();
      matrix.apply(vector_of<T>(columns, x), y);
      y.axpy(T{-1}, vector_of<T>(rows, a.times(x)));
      EXPECT_LT(y.norm(), 10 * epsilon<T> * norm_of(a.times(x)));
    });
  }
}

TEST_P(ProductForms, ACpuSortsUnevenRowsUnlessAFewAreFarLonger) {
  if (context().ranks() > 1) GTEST_SKIP() << "each rank would choose for its own block";
  Random random(78);
  const auto is_sorted = [&](const Triplets& a) {
    const CsrMatrix matrix = a.assemble(context());
    expect_product(random, a, matrix);
    return state_of(matrix).product_form().name() == "slices of rows sorted by length";
  };
  Triplets a = random_matrix(random, 3000, 3000, 12);
  EXPECT_EQ(is_sorted(a), !detail::device_of(RowLayout(context(), 1)).is_cuda());
  for (int column = 0; column < a.width; ++column) a.add(700, column, 1);
  EXPECT_FALSE(is_sorted(a));
}

TEST_P(ProductForms, LongTriangularSolvesMatchTheTextbook) {
  if (context().ranks() > 1) GTEST_SKIP() << "each rank would factor its own block";
  Random random(73);
  for (const Triplets& a : {convection_diffusion(190, 1), tridiagonal(20'000, -1, 3, -1),
                            random_dominant_matrix(random, 20'000, 4)}) {
    const std::vector<double> b = random.reals(a.height);
    EXPECT_THAT(solve(context(), a, b, "-ksp_type preonly -pc_type ilu").x,
                near(a.ilu_solve(b), 1e-10));
  }
}

TEST_P(ProductForms, RowsThatThreadsShareFactorAsInTheTextbook) {
  if (context().ranks() > 1) GTEST_SKIP() << "each rank would factor its own block";
  Random random(81);
  for (const int size : {1, 4}) {
    // A node's neighbours lie so far off that many runs of rows can be factored at once.
    const int count = 20'000 / size;
    Triplets nodes{.height = count, .width = count};
    for (int node = 0; node < count; ++node) {
      for (int other = node % (count / 8); other < count; other += count / 8) {
        if (std::abs(other - node) <= count / 4) nodes.add(node, other, 1);
      }
    }
    Triplets a = in_blocks(random, nodes, size, size);
    for (std::size_t p = 0; p < a.values.size(); ++p)
      a.values[p] += a.rows[p] == a.columns[p] ? 5 * size : 0;
    const std::vector<double> b = random.reals(a.height);
    EXPECT_THAT(solve(context(), a, b, "-ksp_type preonly -pc_type ilu").x,
                near(a.ilu_solve(b), 1e-10));
  }
}

TEST_P(ProductForms, RowsAroundTheSizesOfWarpsFactorAsInTheTextbook) {
  if (context().ranks() > 1) GTEST_SKIP() << "each rank would factor its own block";
  Random random(76);
  constexpr int order = 250;
  for (const int length : {30, 31, 32, 63, 64, 95, 96, 97}) {
    Triplets a{.height = order, .width = order};
    for (int row = 0; row < order; ++row) {
      // All of a row's entries are in U, or half of them, or none.
      const int first = std::clamp(row - (row % 3 * length / 2), 0, order - 1 - length);
      for (int column = first; column <= first + length; ++column)
        a.add(row, column, column == row ? 20 : random.real());
    }
    const std::vector<double> b = random.reals(order);
    EXPECT_THAT(solve(context(), a, b, "-ksp_type preonly -pc_type ilu").x,
                near(a.ilu_solve(b), 1e-12))
        << length;
  }
}

TEST_P(ProductForms, AnOverflowInLDoesNotHideAZeroPivot) {
  if (context().ranks() > 1) GTEST_SKIP() << "each rank would factor its own block";
  Triplets a = dense({{1e-200, 0, 0}, {1e200, 0, 1}, {0, 1, 1}});
  a.add(1, 1, 0);
  EXPECT_THAT(error_of([&] { solve(context(), a, {1, 1, 1}, "-ksp_type preonly -pc_type ilu"); }),
              testing::HasSubstr("zero pivot in row 1"));
}

KRAIT_ON_ONE_RANK_OF_EACH_BACKEND(Panels);

template <class T>
T factor_of_column(std::size_t entry) {
  return narrowed<T>({1.0 + static_cast<double>(entry % detail::panel_width), 1});
}

/// Each column is another multiple of the entries.
template <class T>
detail::Panel<T> panel_of(detail::Device& device, const std::vector<double>& entries) {
  std::vector<T> all(entries.size() * detail::panel_width);
  for (std::size_t i = 0; i < all.size(); ++i)
    all[i] = factor_of_column<T>(i) * narrowed<T>(entries[i / detail::panel_width]);
  detail::Panel<T> panel(device, static_cast<Index>(entries.size()));
  device.copy(Memory::device, panel.data(), all.data(), all.size() * sizeof(T));
  return panel;
}

template <class T>
double largest_error(const detail::Panel<T>& panel, const std::vector<double>& expected) {
  std::vector<T> all(expected.size() * detail::panel_width);
  panel.device().copy(Memory::host, all.data(), panel.data(), all.size() * sizeof(T));
  double largest = 0;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Number entry = Complex<double>(all[i] / factor_of_column<T>(i));
    const double square = std::norm(entry - expected[i / detail::panel_width]);
    if (std::isnan(square) || square > largest) largest = square;
  }
  return std::sqrt(largest);
}

TEST_P(Panels, MultiplyWithRowsOfAnyNumberAndLength) {
  Random random(74);
  for (const auto& [rows, longest] :
       {std::pair(5, 300), {1001, 90}, {20'001, 12}, {70'001, 18}, {290'001, 2}}) {
    SCOPED_TRACE(rows);
    const Triplets a = random_matrix(random, rows, rows, longest);
    const std::vector<double> x = random.reals(rows);
    const std::vector<double> b = random.reals(rows);
    const std::vector<double> y = random.reals(rows);
    const std::vector<double> product = a.times(x);
    const double dot = std::inner_product(x.begin(), x.end(), product.begin(), 0.0);
    std::vector<double> step(rows);
    for (int i = 0; i < rows; ++i) step[i] = (b[i] * (b[i] - product[i])) + (2 * x[i]) + (3 * y[i]);

    for_each_scalar([&]<class T>(T /*zero*/) {
      const CsrMatrix matrix = a.assemble<T>(context());
      detail::Device& device = detail::device_of(matrix.shape().rows);
      const Vector diagonal = vector_of<T>(matrix.shape().rows, b);
      const detail::Panel from = panel_of<T>(device, x);
      const detail::Panel right = panel_of<T>(device, b);
      detail::Panel to = panel_of<T>(device, y);
      state_of(matrix).apply_to_panel(from, to,
                                      {.scale = -1,
                                       .diagonal = detail::reading(diagonal),
                                       .b = right.data(),
                                       .x_weight = 2,
                                       .y_weight = 3});
      EXPECT_LT(largest_error(to, step), 100 * epsilon<T>);
      detail::Panel<T> dots(device, 1);
      state_of(matrix).apply_to_panel(from, to, {}, dots.data());
      EXPECT_LT(largest_error(to, product), 100 * epsilon<T>);
      const auto found =
          detail::fetch(device, reinterpret_cast<detail::PerColumn<T>*>(dots.data()));
      for (int j = 0; j < detail::panel_width; ++j) {
        const Number square = std::norm(Number(Complex<double>(factor_of_column<T>(j))));
        const Number sum = Complex<double>{found[j]};
        EXPECT_LT(std::abs((sum / square) - dot), (100 + rows) * epsilon<T>);
      }
    });
  }
}

TEST_P(Panels, TriangularSolvesMatchTheTextbook) {
  Random random(75);
  Triplets blocks = in_blocks(random, random_dominant_matrix(random, 300, 9), 3, 3);
  for (int i = 0; i < blocks.height; ++i) blocks.add(i, i, 20);
  for (const Triplets& a : {random_dominant_matrix(random, 500, 120), blocks,
                            convection_diffusion(190, 1), tridiagonal(3000, -1, 3, -1)}) {
    const std::vector<double> b = random.reals(a.height);
    const std::vector<double> expected = a.ilu_solve(b);
    for_each_scalar([&]<class T>(T /*zero*/) {
      const CsrMatrix matrix = a.assemble<T>(context());
      const auto ilu = detail::make_ilu<T>({matrix.shape(), context().options()});
      ilu->set_up(matrix);
      detail::Device& device = detail::device_of(matrix.shape().rows);
      detail::Panel<T> x(device, a.height);
      ilu->on_panels()(panel_of<T>(device, b), x);
      EXPECT_LT(largest_error(x, expected), 1000 * epsilon<T>);
    });
  }
}

}  // namespace
}  // namespace krait::test
