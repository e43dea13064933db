// When KLU is chosen, and how it copes with pivots that it has not foreseen.

#include <cmath>
#include <string>
#include <vector>

#include "precond/direct/libraries.hpp"
#include "support/applications.hpp"
#include "support/cube.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class Klu : public BackendTest {
 protected:
  static constexpr const char* by_any = "-ksp_type preonly -pc_type lu";
  static constexpr const char* by_klu =
      "-ksp_type preonly -pc_type lu -pc_factor_mat_solver_type klu";

  void SetUp() override {
    BackendTest::SetUp();
    if (!IsSkipped() && (detail::why_no_klu() || detail::why_no_mumps<double>(false)))
      GTEST_SKIP() << "KLU or MUMPS is not installed";
  }

  bool chooses_by_matrix() { return context().ranks() == 1 && !on_cuda(); }

  /// After a solve for a known x.
  Description description_after_solve(const Triplets& a, const std::string& options) {
    LinearSolver solver(a.assemble(context()), options);
    expect_solves(solver, a);
    return solver.describe();
  }

  static void expect_solves(LinearSolver<double>& solver, const Triplets& a) {
    Vector x = solver.make_vector();
    const SolveResult result = solver.solve(vector_of(x.layout(), a.times(sines(a.width))), x);
    EXPECT_EQ(result.iterations, 1);
    EXPECT_EQ(result.warning, "");
    EXPECT_THAT(entries_of(x), near(sines(a.width), 1e-8));
  }

  /// Each row has `reach` couplings to either side, `stride` columns apart.
  static Triplets band(int rows, int reach, int stride = 1) {
    Triplets a{rows, rows};
    for (int i = 0; i < rows; ++i) {
      for (int k = -reach; k <= reach; ++k) {
        const int j = i + (k * stride);
        if (j >= 0 && j < rows) a.add(i, j, k == 0 ? 3 * reach : std::sin(i + (2 * j)));
      }
    }
    return a;
  }

  /// Waves of four points each, whose pivots cancel in any order that keeps to the diagonal.
  static Triplets short_waves(int weak_rows) {
    Triplets a = convection_diffusion(40, 0);
    for (std::size_t p = 0; p < a.values.size(); ++p) {
      if (a.rows[p] == a.columns[p] && a.rows[p] < weak_rows) a.values[p] *= 1e-4;
    }
    return a;
  }
};
KRAIT_RUN_ON_EACH_BACKEND(Klu);

TEST_P(Klu, IsChosenForLittleFill) {
  if (!chooses_by_matrix()) GTEST_SKIP() << "another library comes first";
  for (const Triplets& a : {tridiagonal(2000, -1, 4, -2), convection_diffusion(40, 0.5),
                            constrained_membrane(30, true), band(3000, 20), short_waves(1600)})
    EXPECT_THAT(description_after_solve(a, by_any).at("pc/library"), StartsWith("KLU"));
}

TEST_P(Klu, RowsInAnotherOrderAddNoFill) {
  const Triplets a = convection_diffusion(60, 0);
  Triplets reversed = a;
  for (auto& row : reversed.rows) row = a.height - 1 - row;
  const Description in_order = description_after_solve(a, by_klu);
  const Description moved = description_after_solve(reversed, by_klu);
  if (context().rank() == 0) {
    EXPECT_EQ(moved.number("pc/entries"), in_order.number("pc/entries"));
  }
}

TEST_P(Klu, GivesWayToMumpsUnlessItIsNamed) {
  for (const auto& [a, reason] :
       {std::pair(cube(13), "dense blocks"), std::pair(band(4000, 20, 20), "rows are long"),
        std::pair(short_waves(1360), "pivots off the diagonal")}) {
    SCOPED_TRACE(reason);
    const Description named = description_after_solve(a, by_klu);
    if (context().rank() == 0) {
      EXPECT_THAT(named.at("pc/library"), StartsWith("KLU"));
    }
    if (!chooses_by_matrix()) continue;
    const Description chosen = description_after_solve(a, by_any);
    EXPECT_THAT(chosen.at("pc/library"), StartsWith("MUMPS"));
    EXPECT_THAT(chosen.at("pc/passed_over"), HasSubstr(reason));
  }
}

TEST_P(Klu, AddsNoFillToATriangleWithShuffledRows) {
  constexpr int rows = 500;
  Triplets a{rows, rows};
  for (int i = 0; i < rows; ++i) {
    const int row = ((i * 7) + 3) % rows;
    a.add(row, i, 4);
    if (i > 2) a.add(row, i / 2, 1);
    if (i > 2) a.add(row, i - 1, -1);
  }
  const Description description = description_after_solve(a, by_klu);
  EXPECT_EQ(std::stod(from_first_rank(context(), description.at("pc/entries"))), a.values.size());
}

TEST_P(Klu, ChoosesNewPivotsWhereTheOldOnesAreTinyOrZero) {
  for (const double diagonal : {0.0, 1e-20, 1e-9}) {
    CsrMatrix matrix = tridiagonal(400, -1, 4, -2).assemble(context());
    LinearSolver solver(matrix, by_klu);
    solver.set_up();
    const Triplets hollow = tridiagonal(400, -1, diagonal, -1);
    matrix.set_values(Triplets::share<double>(context(), hollow.values));
    expect_solves(solver, hollow);
    EXPECT_THAT(from_first_rank(context(), solver.description()),
                testing::AllOf(HasSubstr("by KLU"), HasSubstr(" 0 steps of refinement")));
  }
}

TEST_P(Klu, SolvesWithTheTranspose) {
  const Triplets a = convection_diffusion(20, 0.7);
  Triplets transposed = a;
  std::swap(transposed.rows, transposed.columns);
  LinearSolver solver(a.assemble(context()), by_klu);
  Vector x = solver.make_vector();
  solver.solve_transpose(vector_of(x.layout(), transposed.times(sines(400))), x);
  EXPECT_THAT(entries_of(x), near(sines(400), 1e-11));
}

TEST_P(Klu, NamesASingularPatternAndLeavesAShiftToMumps) {
  const Triplets a = side_by_side({convection_diffusion(20, 0), Triplets{1, 1}});
  const std::vector<double> b = a.times(sines(a.width));
  EXPECT_THAT(error_of([&] { solve(context(), a, b, by_klu); }),
              HasSubstr("whatever the values in its pattern"));
  EXPECT_THAT(error_of([&] { solve(context(), Triplets{3, 3}, sines(3), by_klu); }),
              HasSubstr("singular"));
  const Solved shifted =
      solve(context(), a, b, by_klu + std::string(" -pc_factor_shift_type nonzero"));
  EXPECT_LT(a.relative_residual(b, shifted.x), 1e-12);
  EXPECT_THAT(shifted.warning, HasSubstr("KLU can't replace a zero pivot"));
}

}  // namespace
}  // namespace krait::test
