#include <string>
#include <utility>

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
  const auto layout =
      RowLayout::from_local_size(context, context.rank() == 0 ? a.height : 0, block_size);
  const CsrMatrix<double> matrix = a.assemble(context, layout);
  const LinearSolver solver(matrix, "-ksp_type preonly -pc_type ilu " + options);
  Vector x = matrix.make_vector();
  solver.apply(vector_of(layout, b), x);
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
  EXPECT_THAT(
      error_of([&] { solve(context(), dense({{0, 1}, {1, 0}}), {1, 2}, ""); }),
      AllOf(HasSubstr("zero pivot in row 0"), HasSubstr("pc_factor_nonzeros_along_diagonal")));
  EXPECT_THAT(
      error_of([&] { precondition(context(), "-pc_type ilu", dense({{1, 2}, {2, 4}}), {1, 2}); }),
      AllOf(HasSubstr("zero pivot in row 1"), HasSubstr("pc_factor_shift_type nonzero")));
}

TEST_P(Preconditioners, ShiftsGetPastAZeroPivot) {
  for (const std::string shift : {"nonzero", "inblocks", "positive_definite"}) {
    const std::string options = "-pc_type ilu -ksp_pc_side right -pc_factor_shift_type " + shift;
    EXPECT_THAT(solve(context(), dense({{0, 1}, {1, 0}}), {1, 2}, options).x, near({2, 1}, 1e-6))
        << shift;
  }
  // The factors are those of [0.5 1; 1 0.5].
  EXPECT_THAT(precondition(context(), "-pc_factor_shift_type nonzero -pc_factor_shift_amount 0.5",
                           dense({{0, 1}, {1, 0}}), {2.5, 2}),
              near({1, 2}, 1e-14));
}

TEST_P(Preconditioners, IccStaysPositiveWhereKershawsMatrixBreaksIt) {
  const Triplets a = dense({{3, -2, 0, 2}, {-2, 3, -2, 0}, {0, -2, 3, -2}, {2, 0, -2, 3}});
  const Reals last{0, 0, 0, 1};
  EXPECT_NEAR(precondition(context(), "-pc_type icc -pc_factor_shift_type none", a, last).back(),
              -0.2, 1e-14);
  EXPECT_GT(precondition(context(), "-pc_type icc", a, last).back(), 0);
}

/// `a`, with a stored zero wherever the textbook's ILU(levels) fills in.
Triplets with_fill(Triplets a, int levels) {
  constexpr int far = 1000;
  std::vector level(a.height, std::vector(a.height, far));
  for (std::size_t p = 0; p < a.rows.size(); ++p) level[a.rows[p]][a.columns[p]] = 0;
  for (int i = 0; i < a.height; ++i) {
    for (int k = 0; k < i; ++k) {
      for (int j = k + 1; j < a.height; ++j) {
        const int through_k = level[i][k] + level[k][j] + 1;
        if (through_k > levels || through_k >= level[i][j]) continue;
        level[i][j] = through_k;
        a.add(i, j, 0);
      }
    }
  }
  return a;
}

TEST_P(Preconditioners, LevelsOfFillMatchTheTextbookAndEndInTheInverse) {
  Random random(15);
  const Triplets a = random_dominant_matrix(random, 60, 4);
  const Reals b = random.reals(60);
  for (const int levels : {1, 2, 3}) {
    EXPECT_THAT(precondition(context(), "-pc_factor_levels " + std::to_string(levels), a, b),
                near(with_fill(a, levels).ilu_solve(b), 1e-14));
  }
  EXPECT_LT(a.relative_residual(b, precondition(context(), "-pc_factor_levels 60", a, b)), 1e-14);
}

TEST_P(Preconditioners, SorMatchesPlainSweeps) {
  Random random(16);
  const Triplets a = random_dominant_matrix(random, 50, 6);
  const Reals b = random.reals(50);
  const auto sweep = [&](Reals x, bool down) {
    for (int step = 0; step < 50; ++step) {
      const int i = down ? step : 49 - step;
      Reals unit(50);
      unit[i] = 1;
      x[i] += 1.3 * (b[i] - a.times(x)[i]) / a.times(unit)[i];
    }
    return x;
  };
  const auto sor = [&](const std::string& way) {
    return precondition(context(), "-pc_type sor -pc_sor_omega 1.3" + way, a, b);
  };
  EXPECT_THAT(sor(" -pc_sor_forward"), near(sweep(Reals(50), true), 1e-14));
  EXPECT_THAT(sor(" -pc_sor_backward"), near(sweep(Reals(50), false), 1e-14));
  EXPECT_THAT(sor(""), near(sweep(sweep(Reals(50), true), false), 1e-14));
  EXPECT_THAT(
      error_of([&] { precondition(context(), "-pc_type sor", dense({{1, 1}, {1, 0}}), {1, 1}); }),
      HasSubstr("zero on the diagonal in row 1"));
}

TEST_P(Preconditioners, PointBlockJacobiInvertsBlocksThatNeedPivoting) {
  Random random(17);
  for (const int size : {1, 2, 3, 7}) {
    Triplets blocks{.height = 5 * size, .width = 5 * size};
    for (int i = 0; i < blocks.height; ++i) {
      const int first = i - (i % size);
      blocks.add(i, first + ((i + 1) % size), 2 * size);
      for (int j = first; j < first + size; ++j) blocks.add(i, j, i == j ? 0 : random.real());
    }
    Triplets a = blocks;
    a.add(0, a.width - 1, 5);  // outside the blocks
    const Reals x = random.reals(a.width);
    EXPECT_THAT(precondition(context(), "-pc_type pbjacobi", a, blocks.times(x), size),
                near(x, 1e-14));
  }
  const auto error = [&](const std::string& size) {
    return error_of([&] {
      precondition(context(), "-pc_type pbjacobi -mat_block_size " + size, dense({{1, 2}, {2, 4}}),
                   {1, 1});
    });
  };
  EXPECT_THAT(error("2"), HasSubstr("from row 0 is singular"));
  EXPECT_THAT(error("3"), HasSubstr("no whole number of blocks of 3"));
}

TEST_P(Preconditioners, MulticolorIsRedBlackOnAGrid) {
  // The larger grid has levels wide enough for a GPU to give each a launch of its own.
  for (const int side : {7, 101}) {
    const Triplets a = convection_diffusion(side, 0.4);
    const auto place = [&](int row) { return (row / 2) + (row % 2 == 0 ? 0 : (a.height + 1) / 2); };
    Triplets sorted = a;
    for (int& row : sorted.rows) row = place(row);
    for (int& column : sorted.columns) column = place(column);
    const Reals b = Random(18).reals(a.height);
    Reals sorted_b(a.height);
    for (int i = 0; i < a.height; ++i) sorted_b[place(i)] = b[i];
    const Reals sorted_x = sorted.ilu_solve(sorted_b);
    Reals x(a.height);
    for (int i = 0; i < a.height; ++i) x[i] = sorted_x[place(i)];
    EXPECT_THAT(precondition(context(), "-pc_factor_mat_ordering_type multicolor", a, b),
                near(x, 1e-14));
  }
}

TEST_P(Preconditioners, MulticolorKeepsBlocksAndTheUsersRowNumbers) {
  const std::string options = "-pc_factor_mat_ordering_type multicolor";
  Random random(19);
  const Triplets a = random_dominant_matrix(random, 42, 5);
  const Reals b = random.reals(42);
  for (const int block_size : {1, 3, 7}) {
    EXPECT_LT(a.relative_residual(
                  b, precondition(context(), options + " -pc_factor_levels 42", a, b, block_size)),
              1e-14);
  }
  EXPECT_THAT(error_of([&] {
                precondition(context(), options, dense({{1, 0, 0}, {1, 0, 0}, {0, 1, 1}}),
                             {1, 1, 1});
              }),
              HasSubstr("zero pivot in row 1"));
}

}  // namespace
}  // namespace krait::test
