// -pc_type pbilu

#include <string>
#include <vector>

#include "support/solve.hpp"

namespace krait::test {
namespace {

KRAIT_ON_EACH_BACKEND(PointBlockIlu);

std::vector<double> pbilu_solve(const Context& context, const RowLayout& layout,
                                const Triplets& a) {
  LinearSolver solver(a.assemble(context, layout), "-ksp_type preonly -pc_type pbilu");
  Vector x = solver.make_vector();
  solver.solve(vector_of(layout, sines(a.height)), x);
  return entries_of(x);
}

/// Each rank's own block, with zeros in the gaps of the small blocks.
Triplets local_whole_blocks(const Context& context, const RowLayout& layout, const Triplets& a) {
  const std::vector<double> owners =
      joined(layout, std::vector<double>(layout.local_size(), context.rank()));
  const int size = layout.block_size();
  Triplets whole{.height = a.height, .width = a.width};
  for (std::size_t p = 0; p < a.values.size(); ++p) {
    const int row = a.rows[p];
    const int column = a.columns[p];
    if (owners[row] != owners[column]) continue;
    whole.add(row, column, a.values[p]);
    for (int k = 0; k < size * size; ++k)
      whole.add(row - (row % size) + (k / size), column - (column % size) + (k % size), 0);
  }
  return whole;
}

TEST_P(PointBlockIlu, IsTheTextbooksIluOfWholeBlocksInAnyOrderOfACellsEquations) {
  Random random(143);
  Triplets a = random_dominant_matrix(random, 240, 3);
  for (int i = 1; i < a.height; ++i) {  // a long row and column, as of a well
    a.add(100, i, 1e-3);
    a.add(i, 100, 1e-3);
  }
  for (const int size : {1, 2, 3, 5}) {
    const RowLayout layout(context(), a.height, size);
    const Triplets whole = local_whole_blocks(context(), layout, a);
    const std::vector<double> expected = whole.ilu_solve(sines(a.height));
    EXPECT_THAT(pbilu_solve(context(), layout, a), near(expected, 1e-12)) << size;

    // Reversing each cell's unknowns puts zeros on the diagonal.
    const auto reversed = [&](int i) { return i + size - 1 - (2 * (i % size)); };
    Triplets swapped = whole;
    for (int& column : swapped.columns) column = reversed(column);
    const std::vector<double> x = pbilu_solve(context(), layout, swapped);
    for (int i = 0; i < a.height; ++i) EXPECT_NEAR(x[reversed(i)], expected[i], 1e-12) << size;
  }
}

TEST_P(PointBlockIlu, NamesABlockThatIsSingularOrMissing) {
  const auto error_in = [&](const Triplets& a) {
    return error_of([&] { pbilu_solve(context(), RowLayout(context(), 4, 2), a); });
  };
  EXPECT_THAT(error_in(dense({{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 2}, {0, 0, 2, 4}})),
              testing::HasSubstr("the 2 x 2 block from row 2 is singular"));
  EXPECT_THAT(error_in(dense({{1, 0, 1, 0}, {0, 1, 0, 1}, {1, 0, 0, 0}, {0, 1, 0, 0}})),
              testing::HasSubstr("no entry in the diagonal block from row 2"));
}

TEST_P(PointBlockIlu, ASingularBlockInAnUncheckedUpdateFailsTheSolve) {
  const Triplets a = dense({{1, 2}, {3, 4}});
  CsrMatrix matrix = a.assemble(context(), RowLayout(context(), 2, 2));
  LinearSolver solver(matrix, "-pc_type pbilu -ksp_update_depth smoothers");
  Vector x = solver.make_vector();
  EXPECT_TRUE(solver.solve(solver.make_vector(1), x).converged());
  matrix.set_values(Triplets::share<double>(context(), std::vector<double>{1, 2, 2, 4}));
  EXPECT_FALSE(solver.solve(solver.make_vector(1), x).converged());
  matrix.set_values(Triplets::share<double>(context(), a.values));
  EXPECT_TRUE(solver.solve(solver.make_vector(1), x).converged());
  EXPECT_THAT(entries_of(x), near({-1, 1}, 1e-12));
}

}  // namespace
}  // namespace krait::test
