// What differs between one rank and several. CTest runs this suite on 1, 2 and 3.

#include <fstream>
#include <string>

#include <krait/grid.hpp>

#include "support/program.hpp"
#include "support/solve.hpp"
#include "vector/layout.hpp"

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

TEST_P(Ranks, ADescriptionSaysWhoseFactorsItCounts) {
  const Triplets a = tridiagonal(4 * context().ranks());
  const Description description = description_of(context(), a, "-pc_type ilu");
  EXPECT_EQ(description.number("pc/entries"), 10);
  EXPECT_EQ(description.at("pc/is_of_block"), context().ranks() > 1 ? "true" : "false");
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
    const detail::Runtime& runtime = detail::state_of(profiled);
    const bool is_staged = on_cuda() && !runtime.link && !runtime.gpu_aware_mpi;
    EXPECT_NEAR(product.download_bytes, is_staged ? product.messages * side * sizeof(double) : 0,
                99);
    // The three others are for b, the first residual and the true one.
    EXPECT_NEAR(events["KSPSolve"].reductions, cuts > 0 ? (sums * iterations) + 3 : 0, 1);
  }
}

TEST_P(Ranks, DeliverListsThatNoOneExpectsInOrderOfRank) {
  detail::Communicator& ranks = *detail::state_of(context()).communicator;
  Random random(7);
  for (int round = 0; round < 200; ++round) {  // one after another, so that rounds could mix
    detail::ByRank<double> outgoing;
    Reals expected;
    for (int from = 0; from < ranks.size(); ++from) {
      for (int to = 0; to < ranks.size(); ++to) {
        const Reals list = random.reals(random.below(2) * random.below(round % 50 == 0 ? 9000 : 9));
        if (from == ranks.rank()) outgoing[to] = list;
        if (to == ranks.rank()) expected.insert(expected.end(), list.begin(), list.end());
      }
    }
    EXPECT_EQ(detail::concatenated(ranks.deliver(std::move(outgoing))), expected);
  }
}

TEST_P(Ranks, GatherCoarseLevelsAndKeepTheirCycle) {
  const Grid grid(context(), {40, 40}, 1);
  Triplets a = convection_diffusion(40, 0.5);
  for (std::vector<int>* indices : {&a.rows, &a.columns}) {
    for (int& i : *indices) i = static_cast<int>(grid.first_row_of(i % 40, i / 40));
  }
  const CsrMatrix matrix = a.assemble(context(), grid.layout());
  const Vector b = vector_of(grid.layout(), sines(a.height));
  for (const std::string type : {"gamg", "gamg -pc_gamg_type classical", "air", "mg",
                                 "hypre -pc_hypre_boomeramg_agg_nl 1"}) {
    SCOPED_TRACE(type);
    const auto cycle = [&](int limit, int coarsest_ranks) {
      LinearSolver solver(matrix, options_for("preonly", type) + "-pc_mg_process_eq_limit " +
                                      std::to_string(limit));
      Vector x = matrix.make_vector();
      solver.solve(b, x);
      if (context().ranks() > 1) {
        EXPECT_EQ(solver.describe().number("pc/level/0/ranks"), coarsest_ranks);
      }
      return entries_of(x);
    };
    const Reals spread = cycle(0, context().ranks());
    for (const int limit : {256, 1000})
      EXPECT_THAT(cycle(limit, 1), near(spread, 1e-9 * norm_of(spread)));
  }
}

double bytes_read_so_far() {
  std::ifstream counts("/proc/self/io");
  std::string name;
  double bytes = 0;
  counts >> name >> bytes;
  return bytes;
}

TEST_P(Ranks, EachReadOnlyTheirPartOfAPetscFile) {
  constexpr int order = 60'000;
  const Scratch scratch;
  const Triplets a = tridiagonal(order, -1, 3, -2);
  const Reals x = sines(order);
  const CsrMatrix written = a.assemble(context());
  const std::string path = from_first_rank(context(), scratch.path("system.bin"));
  write_petsc_binary(path, written);
  if (context().rank() == 0)
    std::ofstream(path, std::ios::app) << big_endian(4, {1211214, order}) << big_endian(x);
  const auto size =
      std::stod(from_first_rank(context(), std::to_string(std::filesystem::file_size(path))));

  // Only the last rank has more than a few rows.
  const int few = 100;
  const bool is_last = context().rank() == context().ranks() - 1;
  const auto layout =
      RowLayout::from_local_size(context(), is_last ? order - (few * context().rank()) : few);
  const double before = bytes_read_so_far();
  const CsrMatrix matrix = read_matrix_like<double>(layout, path);
  const Vector vector = read_vectors<double>(layout, path).at(0);
  const double read = bytes_read_so_far() - before;
  EXPECT_GT(read, is_last ? 0.9 * size : 0);
  if (!is_last) {
    EXPECT_LT(read, 0.1 * size);
  }
  Vector y = matrix.make_vector();
  matrix.apply(vector, y);
  EXPECT_THAT(entries_of(y), near(a.times(x), 1e-14));
}

TEST_P(Ranks, RefuseNcclWithoutGpus) {
  EXPECT_EQ(
      error_of([] { const Context refused("-device cpu -comm_type nccl"); }),
      context().ranks() > 1 ? "-comm_type nccl needs a GPU on every rank" : "nothing was thrown");
}

}  // namespace
}  // namespace krait::test
