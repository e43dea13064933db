#include <string>
#include <utility>

#include "precond/factory.hpp"
#include "support/solve.hpp"
#include "vector/layout.hpp"

namespace krait::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Reals = std::vector<double>;

KRAIT_ON_EACH_BACKEND(Preconditioners);

/// B b, for a matrix whose rows are all on the first rank and come in blocks of `block_size`.
Reals precondition(const Context& context, const std::string& options, const Triplets& a,
                   const Reals& b, int block_size = 1) {
  detail::LayoutState rows =
      detail::state_of(RowLayout::from_local_size(context, context.rank() == 0 ? a.height : 0));
  rows.block_size = block_size;
  const RowLayout layout = detail::make_layout(std::move(rows));
  const CsrMatrix<double> matrix = a.assemble(context, layout);
  const auto preconditioner =
      detail::make_preconditioner<double>(context.options().with_defaults(options), 1, {});
  preconditioner->set_up(detail::state_of(matrix));
  Vector x = matrix.make_vector();
  preconditioner->apply(vector_of(layout, b), x);
  return entries_of(x);
}

TEST_P(Preconditioners, JacobiTakesAZeroOrMissingDiagonalAsOne) {
  Triplets a = dense({{4, 1, 0}, {1, 0, 1}, {0, 1, 0}});
  a.add(1, 1, 0);
  EXPECT_THAT(precondition(context(), "-pc_type jacobi", a, {2, 3, 5}), near({0.5, 3, 5}, 0));
}

TEST_P(Preconditioners, IluMatchesTheTextbookForAnyBlockSize) {
  Random random(9);
  for (int round = 0; round < 18; ++round) {
    const int block_size = 1 + (round % 6);
    const int order = block_size * (1 + random.below(100));
    const Triplets a = random_dominant_matrix(random, order, round % 5 == 0 ? 90 : 8);
    const Reals b = random.reals(order);
    ASSERT_THAT(precondition(context(), "-pc_type ilu", a, b, block_size),
                near(a.ilu_solve(b), 1e-13))
        << round;
  }
}

TEST_P(Preconditioners, IluIsExactOnALongChain) {
  const Triplets a = tridiagonal(5000, -1, 3, -1);
  const Reals x = Random(10).reals(a.height);
  EXPECT_THAT(precondition(context(), "-pc_type ilu", a, a.times(x)), near(x, 1e-13));
}

TEST_P(Preconditioners, IluFillsAMissingDiagonal) {
  EXPECT_THAT(precondition(context(), "-pc_type ilu", dense({{1, 1}, {1, 0}}), {3, 1}),
              near({1, 2}, 1e-15));
}

TEST_P(Preconditioners, IluNamesAZeroPivotAndARemedy) {
  EXPECT_THAT(error_of([&] { solve(context(), dense({{0, 1}, {1, 0}}), {1, 2}, ""); }),
              AllOf(HasSubstr("zero pivot in row 0"), HasSubstr("pc_type jacobi")));
  EXPECT_THAT(
      error_of([&] { precondition(context(), "-pc_type ilu", dense({{1, 2}, {2, 4}}), {1, 2}); }),
      HasSubstr("zero pivot in row 1"));
}

}  // namespace
}  // namespace krait::test
