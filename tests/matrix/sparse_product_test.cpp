#include <algorithm>
#include <set>
#include <span>

#include "matrix/sparse_product.hpp"

#include "support/backend.hpp"
#include "support/reference.hpp"

namespace krait::test {
namespace {

using detail::state_of;

KRAIT_ON_EACH_BACKEND(SparseProducts);

void expect_triple_product(const Context& context, Random& random, const Triplets& r, Triplets a,
                           const Triplets& p) {
  const CsrMatrix left = r.assemble(context);
  CsrMatrix middle = a.assemble(context);
  const CsrMatrix right = p.assemble(context);
  detail::GalerkinProduct product(state_of(left), state_of(middle), state_of(right));
  for (int round = 0; round < 2; ++round) {
    product.update();
    const std::vector<double> x = random.reals(p.width);
    Vector y = product.matrix().make_vector();
    product.matrix().apply(vector_of(right.shape().columns, x), y);
    EXPECT_THAT(entries_of(y), near(r.times(a.times(p.times(x))), 1e-10));

    a.values = random.reals(static_cast<int>(a.values.size()));
    middle.set_values(Triplets::share<double>(context, a.values));
  }
}

TEST_P(SparseProducts, MatchThreeProductsWithAVector) {
  Random random(31);
  for (const int longest : {0, 1, 3, 9, 20, 70, 300}) {
    const int rows = 1 + random.below(40);
    const int inner = 1 + random.below(200);
    const int other_inner = 1 + random.below(200);
    SCOPED_TRACE(longest);
    const Triplets r = random_matrix(random, rows, inner, longest);
    const Triplets a = random_matrix(random, inner, other_inner, longest);
    expect_triple_product(context(), random, r, a, random_matrix(random, other_inner, 50, 4));
  }
}

TEST_P(SparseProducts, TakeARowFarLongerThanTheRest) {
  Random random(32);
  Triplets arrow = tridiagonal(1500);
  for (int column = 0; column < arrow.width; ++column) arrow.add(700, column, random.real());
  expect_triple_product(context(), random, arrow, arrow, random_matrix(random, 1500, 30, 2));
}

TEST_P(SparseProducts, HaveExactlyTheColumnsThatTheirFactorsReach) {
  Random random(34);
  for (const auto& [of_left, of_right] :
       {std::pair(6, 9), {12, 40}, {30, 30}, {5, 1500}, {700, 2}, {9000, 1}}) {
    const Triplets some = random_matrix(random, 20, 10000, of_left);
    Triplets left{.height = 60, .width = 10000};  // in threes, as the rows of a node are
    for (std::size_t p = 0; p < 3 * some.values.size(); ++p)
      left.add((3 * some.rows[p / 3]) + static_cast<int>(p % 3), some.columns[p / 3], 1);
    Triplets right = random_matrix(random, of_right > 100 ? 100 : 10000, 20000, of_right);
    right.height = 10000;
    for (int& column : left.columns) column %= of_right > 100 ? 100 : 10000;

    std::vector<std::vector<int>> of_row(right.height);
    for (std::size_t p = 0; p < right.rows.size(); ++p)
      of_row[right.rows[p]].push_back(right.columns[p]);
    std::vector<std::set<GlobalIndex>> reached(left.height);
    for (std::size_t p = 0; p < left.rows.size(); ++p)
      reached[left.rows[p]].insert(of_row[left.columns[p]].begin(), of_row[left.columns[p]].end());

    const CsrMatrix product = left.assemble(context()).times(right.assemble(context()));
    const auto offsets = product.read_offsets();
    const auto columns = product.read_columns();
    for (Index row = 0; row < product.shape().rows.local_size(); ++row) {
      const std::span stored(columns.data() + offsets[row], columns.data() + offsets[row + 1]);
      std::multiset<GlobalIndex> found;
      for (const Index column : stored) found.insert(product.global_column(column));
      EXPECT_TRUE(std::ranges::is_sorted(stored) &&
                  std::ranges::equal(found, reached[product.shape().rows.first_row() + row]))
          << of_left << ' ' << row;
    }
  }
}

/// Expects A x, for a random x, to be what `times` makes of it.
template <class Times>
void expect_acts_as(const CsrMatrix<double>& matrix, Random& random, const Times& times) {
  const std::vector<double> x = random.reals(static_cast<int>(matrix.shape().columns.size()));
  Vector y = matrix.make_vector();
  matrix.apply(vector_of(matrix.shape().columns, x), y);
  EXPECT_THAT(entries_of(y), near(times(x), 1e-11));
}

TEST_P(SparseProducts, ThePublicOnesTakeAnyShape) {
  Random random(33);
  for (const int longest : {0, 1, 4, 30}) {
    const int order = 1 + random.below(70);
    const Triplets a = random_matrix(random, order, order, longest);
    const Triplets p = random_matrix(random, order, 1 + random.below(30), longest);
    const auto square = a.assemble(context());
    const auto tall = p.assemble(context());
    expect_acts_as(square.times(tall), random, [&](const auto& x) { return a.times(p.times(x)); });
    expect_acts_as(square.ptap(tall), random,
                   [&](const auto& x) { return p.transposed().times(a.times(p.times(x))); });

    CsrMatrix wide = tall.transposed();
    std::vector<double> negated;
    for (const double value : wide.read_values()) negated.push_back(-value);
    wide.set_values(negated);
    expect_acts_as(wide.times(square).adjoint(), random, [&](std::vector<double> x) {
      for (double& entry : x) entry = -entry;
      return a.transposed().times(p.times(x));
    });
  }
}

TEST_P(SparseProducts, FactorsThatDoNotFitAreNamed) {
  Random random(34);
  const auto tall = random_matrix(random, 5, 3, 2).assemble(context());
  EXPECT_THAT(error_of([&] { tall.times(tall); }), testing::HasSubstr("5 x 3 by one of 5 x 3"));
  EXPECT_THAT(error_of([&] { tall.ptap(tall); }), testing::HasSubstr("needs a square matrix"));
}

#if KRAIT_WITH_COMPLEX
TEST_P(SparseProducts, OnlyTheAdjointConjugates) {
  using Scalar = Complex<double>;
  auto matrix = dense({{0, 1}, {0, 0}}).assemble<Scalar>(context());
  for (Scalar& value : matrix.write_values()) value = {2, 3};
  const auto sum_of_entries = [](const CsrMatrix<Scalar>& a) {
    Vector y = a.make_vector();
    a.apply(a.make_vector(1), y);
    return y.dot(a.make_vector(1));
  };
  EXPECT_EQ(sum_of_entries(matrix.transposed()), Scalar(2, 3));
  EXPECT_EQ(sum_of_entries(matrix.adjoint()), Scalar(2, -3));
}
#endif

}  // namespace
}  // namespace krait::test
