#include <array>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "support/program.hpp"
#include "support/solve.hpp"
#include "vector/layout.hpp"

namespace krait::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Reals = std::vector<double>;

std::string cg_with(std::string_view more = "") {
  return fmt::format("-ksp_type cg -pc_type gamg -ksp_rtol 1e-8 -ksp_norm_type unpreconditioned {}",
                     more);
}

KRAIT_ON_EACH_BACKEND(Gamg);

/// Springs along the sides and diagonals of a long strip of squares, which is held at one end.
struct Truss {
  Truss(int length, int width)
      : stiffness{.height = 2 * length * width, .width = 2 * length * width} {
    for (int i = 0; i < length; ++i) {
      for (int j = 0; j < width; ++j) {
        coordinates.insert(coordinates.end(), {1.0 * i, 1.0 * j});
        for (const auto [di, dj] : {std::array{0, 1}, {1, -1}, {1, 0}, {1, 1}}) {
          if (i + di == length || j + dj < 0 || j + dj == width) continue;
          add_spring((i * width) + j, ((i + di) * width) + j + dj, {di, dj});
        }
      }
    }
    for (int row = 0; row < 2 * width; ++row) stiffness.add(row, row, 1);
  }

  void add_spring(int from, int to, std::array<int, 2> direction) {
    for (int entry = 0; entry < 16; ++entry) {
      const int row = entry / 4;
      const int column = entry % 4;
      stiffness.add((2 * (row < 2 ? from : to)) + (row % 2),
                    (2 * (column < 2 ? from : to)) + (column % 2),
                    (row / 2 == column / 2 ? 1 : -1) * direction[row % 2] * direction[column % 2]);
    }
  }

  Triplets stiffness;
  Reals coordinates;
};

TEST_P(Gamg, SolvesTheIdentityInLinearMemory) {
  const Triplets identity = tridiagonal(100'000, 0, 1, 0);
  const Reals b = Random(51).reals(identity.height);
  const Solved solved = solve(context(), identity, b, cg_with());
  EXPECT_EQ(solved.iterations, 1);
  EXPECT_THAT(solved.x, near(b, 1e-13));
  const RowLayout any(context(), 1);
  EXPECT_LT(detail::device_of(any).peak_bytes(Memory::device), 400 * b.size());
}

TEST_P(Gamg, SolvesWithANullSpace) {
  for (const char* levels : {"", "-pc_gamg_coarse_eq_limit 1"}) {
    EXPECT_THAT(
        solve(context(), free_chain(3), {1, 0, -1}, cg_with("-ksp_constant_null_space ") + levels)
            .x,
        near({1, 0, -1}, 1e-8));
  }
  const Triplets chain = free_chain(5000);
  const Reals b = chain.times(Random(52).reals(chain.height));
  const Solved solved = solve(context(), chain, b, cg_with("-ksp_constant_null_space"));
  EXPECT_LE(solved.iterations, 25);
  EXPECT_LT(chain.relative_residual(b, solved.x), 2e-8);
}

TEST_P(Gamg, NamesAZeroDiagonal) {
  EXPECT_THAT(
      error_of([&] { solve(context(), tridiagonal(1000, 1, 0, 1), Reals(1000, 1), cg_with()); }),
      HasSubstr("zero on the diagonal in row 0"));
}

TEST_P(Gamg, NeverPassesOffNan) {
  Triplets a = convection_diffusion(30, 0);
  a.values[1000] = std::nan("");
  EXPECT_EQ(solve(context(), a, Reals(a.height, 1), cg_with()).reason,
            LinearReason::diverged_nanorinf);
}

TEST_P(Gamg, WorksUnderEachOption) {
  const Triplets a = convection_diffusion(50, 0);
  const Reals b = Random(53).reals(a.height);
  for (const char* options :
       {"", "-pc_mg_cycle_type w", "-pc_mg_levels 1", "-pc_mg_levels 2", "-pc_gamg_threshold 0.05",
        "-pc_gamg_threshold -1", "-pc_gamg_coarse_eq_limit 1", "-mat_block_size 1",
        "-mg_levels_ksp_type richardson -mg_levels_pc_type sor",
        "-mg_levels_pc_type sor -mg_levels_pc_sor_ordering_type multicolor",
        "-mg_levels_ksp_type preonly -mg_levels_pc_type icc", "-mg_levels_pc_type pbjacobi",
        "-mg_coarse_ksp_type cg -mg_coarse_pc_type jacobi -mg_coarse_ksp_rtol 1e-12"}) {
    const Solved solved = solve(context(), a, b, cg_with(options));
    EXPECT_LE(solved.iterations, 20) << options;
    EXPECT_LT(a.relative_residual(b, solved.x), 2e-8) << options;
  }
  EXPECT_THAT(context().options().unused(), testing::IsEmpty());
  EXPECT_LT(a.relative_residual(b, solve<float>(context(), a, b, "-ksp_type cg -pc_type gamg").x),
            1e-3);
}

TEST_P(Gamg, SolvesUnsymmetricAndNegativeMatrices) {
  Random random(54);
  Triplets negative = convection_diffusion(40, 0);
  for (double& value : negative.values) value = -value;
  for (const Triplets& a :
       {convection_diffusion(40, 0.5), random_dominant_matrix(random, 900, 5), negative}) {
    const Reals b = random.reals(a.height);
    const Solved solved = solve(context(), a, b, "-pc_type gamg -ksp_pc_side right -ksp_rtol 1e-8");
    EXPECT_LE(solved.iterations, 25);
    EXPECT_LT(a.relative_residual(b, solved.x), 2e-8);
  }
}

TEST_P(Gamg, PlainAggregationSuitsAStrongWind) {
  Triplets a = convection_diffusion(60, 0);
  for (int row = 0; row < a.height; ++row) {
    a.add(row, row, 1000);
    if (row % 60 > 0) a.add(row, row - 1, -1000);
  }
  const Reals b = Random(56).reals(a.height);
  const Solved solved =
      solve(context(), a, b, "-pc_type gamg -pc_gamg_agg_nsmooths 0 -ksp_pc_side right");
  EXPECT_LE(solved.iterations, 25);
  EXPECT_LT(a.relative_residual(b, solved.x), 2e-5);
}

TEST_P(Gamg, StaysSparseBesideANodeThatIsTiedToAll) {
  Triplets a = convection_diffusion(60, 0);
  for (int row = 1; row < a.height; ++row) {
    for (const int i : {0, row}) {
      a.add(i, i, 1e-3);
      a.add(i, row - i, -1e-3);
    }
  }
  const Reals b = Random(57).reals(a.height);
  CsrMatrix matrix = a.assemble(context());
  const RowLayout& layout = matrix.shape().rows;
  Vector<double> x(layout);
  for (const std::size_t modes : {0, 1}) {
    matrix.set_near_null_space(std::vector(modes, Vector(layout, 1.0)));
    LinearSolver solver(matrix, cg_with());
    EXPECT_LE(solver.solve(vector_of(layout, b), x).iterations, 20);
    EXPECT_LT(solver.describe().number("pc/operator_complexity"), 1.5);
    EXPECT_LT(a.relative_residual(b, entries_of(x)), 2e-8);
  }
}

TEST_P(Gamg, CoarsensOnceThereIsSomethingToCoarsen) {
  const Triplets stiff = tridiagonal(3000);
  const Reals b = Random(58).reals(stiff.height);
  CsrMatrix matrix = tridiagonal(3000, -1e-7, 1, -1e-7).assemble(context());
  Vector x = matrix.make_vector();
  LinearSolver solver(matrix, cg_with());
  solver.set_up();
  matrix.set_values(Triplets::share<double>(context(), stiff.values));
  EXPECT_LE(solver.solve(vector_of(matrix.shape().rows, b), x).iterations, 25);
  EXPECT_LT(stiff.relative_residual(b, entries_of(x)), 1e-7);
}

TEST_P(Gamg, RepeatsBitForBitWithOrWithoutMonitors) {
  const Triplets a = convection_diffusion(90, 0);
  const Reals b(a.height, 1);
  const Reals first = solve(context(), a, b, cg_with()).x;
  EXPECT_EQ(solve(context(), a, b, cg_with()).x, first);
  Reals watched;
  const std::string lines = output_of(context(), [&] {
    watched = solve(context(), a, b, cg_with("-ksp_monitor -mg_levels_ksp_converged_reason")).x;
  });
  EXPECT_THAT(lines, HasSubstr("mg_levels_ solve converged due to CONVERGED_ITS iterations 2"));
  EXPECT_EQ(watched, first);
}

TEST_P(Gamg, FusedSmoothingMatchesThePlainMethod) {
  const Triplets a = convection_diffusion(30, 0.3);
  const Reals b = Random(59).reals(a.height);
  for (const int steps : {1, 2, 3, 4}) {
    const std::string cycle =
        fmt::format("-ksp_type preonly -pc_type gamg -mg_levels_ksp_max_it {} ", steps);
    EXPECT_THAT(solve(context(), a, b, cycle).x,
                near(solve(context(), a, b,
                           cycle + "-mg_levels_ksp_norm_type preconditioned -mg_levels_ksp_rtol 0")
                         .x,
                     1e-11));
  }
}

TEST_P(Gamg, KeepsItsAggregatesAndPatternsForNewValues) {
  Context profiled(with_device("-log_view -pc_mg_log"));
  Triplets a = convection_diffusion(60, 0);
  const Reals b(a.height, 1);
  CsrMatrix matrix = a.assemble(profiled);
  Vector x = matrix.make_vector();
  LinearSolver solver(matrix, cg_with());
  solver.set_up();
  for (std::size_t p = 0; p < a.values.size(); ++p)
    a.values[p] *= a.rows[p] == a.columns[p] ? 1001 : 1000;
  matrix.set_values(Triplets::share<double>(profiled, a.values));
  {
    const ScopedStage stage(profiled, "Again");
    EXPECT_LE(solver.solve(vector_of(matrix.shape().rows, b), x).iterations, 20);
  }
  EXPECT_LT(a.relative_residual(b, entries_of(x)), 2e-8);

  auto again = events_in(output_of(profiled, [&] { profiled.finish(); }), "Again");
  EXPECT_EQ(again["MatPtAP"].count, 2);
  EXPECT_FALSE(again.contains("MGCoarsen") || again.contains("MatCoarsen") ||
               again.contains("MatMatMultSym"));
  EXPECT_EQ(again["MGSmooth_L1"].count, 2 * again["MGResid_L2"].count);
  EXPECT_GT(again["MGSetup_L0"].count, 0);
}

TEST_P(Gamg, KeepsMemoryFlatOverManySetUps) {
  CsrMatrix matrix = convection_diffusion(25, 0).assemble(context());
  LinearSolver solver(matrix, cg_with());
  const auto peak_after = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      for (double& value : matrix.update_values()) value *= 1.001;
      solver.set_up();
    }
    return detail::device_of(matrix.shape().rows).peak_bytes(Memory::device);
  };
  const std::size_t early = peak_after(3);
  EXPECT_EQ(peak_after(10), early);
}

TEST_P(Gamg, RigidBodyModesBendABeam) {
  const Truss truss(120, 9);
  const RowLayout layout(context(), truss.stiffness.height, 2);
  CsrMatrix matrix = truss.stiffness.assemble(context(), layout);
  const Reals b(truss.stiffness.height, 1);
  Vector<double> x(layout);
  LinearSolver solver(matrix, cg_with("-pc_gamg_coarse_eq_limit 20"));
  const int without = solver.solve(vector_of(layout, b), x).iterations;
  matrix.set_near_null_space(rigid_body_modes(vector_of(layout, truss.coordinates)));
  const int with = solver.solve(vector_of(layout, b), x).iterations;
  EXPECT_LT(truss.stiffness.relative_residual(b, entries_of(x)), 1e-6);
  EXPECT_LT(3 * with, 2 * without);
  EXPECT_LE(with, 40);

  LinearSolver ignoring(matrix,
                        cg_with("-pc_gamg_coarse_eq_limit 20 -pc_gamg_use_near_null_space false"));
  EXPECT_EQ(ignoring.solve(vector_of(layout, b), x).iterations, without);
}

TEST_P(Gamg, WholeBlocksChangeNoIterate) {
  const Triplets scalar = convection_diffusion(24, 0);
  const RowLayout in_blocks(context(), 3 * scalar.height, 3);
  const RowLayout in_rows = RowLayout::from_local_size(context(), in_blocks.local_size());
  Triplets a{.height = 3 * scalar.height, .width = 3 * scalar.height};
  for (std::size_t p = 0; p < scalar.values.size(); ++p) {
    for (int k = 0; k < 9; ++k) {
      a.add((3 * scalar.rows[p]) + (k / 3), (3 * scalar.columns[p]) + (k % 3),
            scalar.values[p] * (k / 3 == k % 3 ? 3 : 1));
    }
  }
  const Reals b = Random(56).reals(a.height);
  const auto solution = [&](const RowLayout& layout, const std::string& options) {
    const CsrMatrix matrix = a.assemble(context(), layout);
    Vector<double> x(layout);
    LinearSolver(matrix, cg_with("-mat_block_size 3 " + options)).solve(vector_of(layout, b), x);
    return entries_of(x);
  };
  for (const char* options : {"", "-pc_gamg_agg_nsmooths 0"}) {
    const Reals x = solution(in_blocks, options);
    EXPECT_LT(a.relative_residual(b, x), 1e-7);
    EXPECT_THAT(x, near(solution(in_rows, options), 1e-11));
  }
}

TEST_P(Gamg, TakesMoreModesThanAnAggregateHasRows) {
  const Triplets a = tridiagonal(3000);
  CsrMatrix matrix = a.assemble(context());
  const RowLayout& layout = matrix.shape().rows;
  matrix.set_near_null_space(std::vector{Vector(layout, 1.0), Vector(layout, 2.0)});
  const Reals b = Random(55).reals(a.height);
  Vector<double> x(layout);
  EXPECT_LE(LinearSolver(matrix, cg_with("-mg_levels_pc_type pbjacobi"))
                .solve(vector_of(layout, b), x)
                .iterations,
            25);
  EXPECT_LT(a.relative_residual(b, entries_of(x)), 1e-7);
}

TEST_P(Gamg, RigidBodyModesAreTranslationsAndRotations) {
  const RowLayout layout(context(), 3, 3);
  std::vector<Reals> modes;
  for (const auto& mode : rigid_body_modes(vector_of(layout, {2, 3, 5})))
    modes.push_back(entries_of(mode));
  EXPECT_EQ(modes, (std::vector<Reals>{
                       {1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {-3, 2, 0}, {0, -5, 3}, {-5, 0, 2}}));
}

TEST_P(Gamg, MisuseIsExplained) {
  CsrMatrix matrix = tridiagonal(500).assemble(context());
  EXPECT_THAT(error_of([&] { rigid_body_modes(matrix.make_vector()); }),
              HasSubstr("blocks of 2 or 3"));
  EXPECT_THAT(error_of([&] { matrix.set_near_null_space(std::vector{matrix.make_vector(0)}); }),
              HasSubstr("zero or not finite"));
  EXPECT_THAT(error_of([&] { LinearSolver(matrix, cg_with("-mat_block_size 7")).set_up(); }),
              HasSubstr("no whole number of blocks"));
  EXPECT_THAT(error_of([&] { LinearSolver(matrix, cg_with("-mg_levels_ksp_max_it 0")); }),
              HasSubstr("at least 1"));
  EXPECT_THAT(error_of([&] { LinearSolver(matrix, cg_with("-mg_levels_pc_type jacobbi")); }),
              AllOf(HasSubstr("-mg_levels_pc_type"), HasSubstr("did you mean jacobi")));
}

TEST_P(Gamg, DescribesEachLevelAndTheComplexity) {
  const Description description = description_of(context(), convection_diffusion(60, 0), cg_with());
  ASSERT_EQ(description.number("pc/levels"), 3);
  EXPECT_EQ(description.number("pc/level/2/rows"), 3600);
  EXPECT_EQ(description.number("pc/level/2/nonzeros"), 17760);
  const auto sum_of = [&](std::string_view fact) {
    double sum = 0;
    for (const int level : {0, 1, 2})
      sum += description.number(fmt::format("pc/level/{}/{}", level, fact));
    return sum;
  };
  EXPECT_DOUBLE_EQ(description.number("pc/grid_complexity"), sum_of("rows") / 3600);
  EXPECT_DOUBLE_EQ(description.number("pc/operator_complexity"), sum_of("nonzeros") / 17760);
}

}  // namespace
}  // namespace krait::test
