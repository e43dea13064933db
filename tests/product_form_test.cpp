// The forms that products and triangular solves choose for some kinds of matrix.

#include <string>
#include <vector>

#include "matrix/sparse_product.hpp"
#include "support/solve.hpp"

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

}  // namespace
}  // namespace krait::test
