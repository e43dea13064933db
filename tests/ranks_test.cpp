// What differs between one rank and several. CTest runs this suite on 1, 2 and 3.

#include <string>

#include "support/program.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using Reals = std::vector<double>;

KRAIT_ON_EACH_BACKEND(Ranks);

TEST_P(Ranks, MayHaveNoRows) {
  const int last = context().ranks() - 1;
  const int rank = context().rank();
  const int at_the_ends = (rank == 0 ? 2 : 0) + (rank == last ? 1 : 0);
  const int in_the_middle = rank == (last + 1) / 2 ? 3 : 0;
  for (const int rows : {at_the_ends, in_the_middle}) {
    const auto layout = RowLayout::from_local_size(context(), rows);
    const auto matrix = tridiagonal(3).assemble(context(), layout);
    for (const std::string method : {"gmres", "pgmres"}) {
      for (const char* preconditioner : {"none", "jacobi", "bjacobi", "asm"}) {
        Vector x = matrix.make_vector();
        LinearSolver solver(matrix, "-ksp_type " + method + " -pc_type " + preconditioner);
        const SolveResult result = solver.solve(vector_of(layout, {0, 0, 4}), x);
        EXPECT_TRUE(result.converged());
        EXPECT_THAT(entries_of(x), near({1, 2, 3}, 1e-12));
        const auto reason = static_cast<double>(result.reason);
        EXPECT_THAT(joined(layout, {reason}), testing::Each(reason));
      }
    }
  }
}

TEST_P(Ranks, AllMayAddToOneEntry) {
  const RowLayout layout(context(), 2);
  const std::vector rows{1, 0};
  const Reals values{1, context().rank() + 1.0};
  const auto matrix = CsrMatrix<double>::from_coo(layout, rows, rows, values);
  Vector y = matrix.make_vector();
  matrix.apply(matrix.make_vector(1), y);
  const double ranks = context().ranks();
  EXPECT_THAT(entries_of(y), testing::ElementsAre(ranks * (ranks + 1) / 2, ranks));
}

TEST_P(Ranks, SendOnlyTheHaloAndSumAtMostTwiceAnIteration) {
  constexpr int side = 12;
  constexpr int iterations = 20;
  const int cuts = context().ranks() - 1;
  for (const auto& [method, sums] : {std::pair("gmres", 2), std::pair("pgmres", 1)}) {
    Context profiled(
        with_device("-log_view -pc_type none -ksp_rtol 0 -ksp_max_it 20 -ksp_converged_maxits"));
    solve(profiled, convection_diffusion(side, 1), Reals(side * side, 1),
          std::string("-ksp_type ") + method);
    auto events = events_in(output_of(profiled, [&] { profiled.finish(); }), "Main Stage");
    const EventRow& product = events["MatMult"];
    EXPECT_NEAR(product.messages, 2 * cuts * product.count, 1);
    EXPECT_EQ(product.message_bytes, cuts > 0 ? side * sizeof(double) : 0);
    EXPECT_NEAR(product.download_bytes, on_cuda() ? product.messages * side * sizeof(double) : 0,
                99);
    // The three others are for b, the first residual and the true one.
    EXPECT_NEAR(events["KSPSolve"].reductions, cuts > 0 ? (sums * iterations) + 3 : 0, 1);
  }
}

}  // namespace
}  // namespace krait::test
