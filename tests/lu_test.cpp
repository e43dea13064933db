#include <string>
#include <vector>

#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr const char* direct = "-ksp_type preonly -pc_type lu";

KRAIT_ON_EACH_BACKEND(Lu);

TEST_P(Lu, SolvesAtOnce) {
  Random random(41);
  for (const int order : {1, 2, 7, 150}) {
    const Triplets a = random_dominant_matrix(random, order, 6);
    const std::vector<double> x = random.reals(order);
    EXPECT_THAT(solve(context(), a, a.times(x), direct).x, near(x, 1e-13));
    EXPECT_THAT(solve<float>(context(), a, a.times(x), direct).x, near(x, 1e-5));
  }
}

TEST_P(Lu, Pivots) {
  EXPECT_THAT(solve(context(), dense({{0, 1}, {1, 0}}), {1, 2}, direct).x, near({2, 1}, 0));
}

TEST_P(Lu, NamesAZeroPivotOrPinsIt) {
  const Triplets a = free_chain(6);
  const std::vector<double> b = a.times({1, 4, 9, 16, 25, 36});
  EXPECT_THAT(error_of([&] { solve(context(), a, b, direct); }),
              AllOf(HasSubstr("zero pivot in row 5"), HasSubstr("-pc_factor_shift_type nonzero")));
  const Solved pinned =
      solve(context(), a, b, std::string(direct) + " -pc_factor_shift_type nonzero");
  EXPECT_LT(a.relative_residual(b, pinned.x), 1e-13);
}

TEST_P(Lu, TakesRoundingForAZeroPivot) {
  const Triplets a = dense({{0.1, 0.2, 0.3}, {0.4, 0.5, 0.6}, {0.7, 0.8, 0.9}});
  EXPECT_THAT(error_of([&] { solve(context(), a, {1, 0, 0}, direct); }), HasSubstr("singular"));
}

TEST_P(Lu, RefusesALargeMatrix) {
  EXPECT_THAT(
      error_of([&] { solve(context(), tridiagonal(9000), std::vector(9000, 1.0), direct); }),
      HasSubstr("at most 8192 rows"));
}

}  // namespace
}  // namespace krait::test
