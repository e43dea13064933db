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
