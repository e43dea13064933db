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

}  // namespace
}  // namespace krait::test
