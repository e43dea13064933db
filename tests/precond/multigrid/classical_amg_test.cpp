// Classical multigrid and AIR, and what holds for every algebraic multigrid.

#include <cmath>
#include <string>

#include "support/applications.hpp"
#include "support/full.hpp"
#include "support/program.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;
using Reals = std::vector<double>;

KRAIT_ON_EACH_BACKEND(Amg);

constexpr const char* cg_aggregation = "-ksp_type cg -pc_type gamg ";
constexpr const char* cg_classical = "-ksp_type cg -pc_type gamg -pc_gamg_type classical ";

double complexity_of(const Context& context, const Triplets& a, const std::string& options) {
  return description_of(context, a, options).number("pc/operator_complexity");
}

TEST_P(Amg, ClassicalIterationsHardlyGrowWithTheGrid) {
  for (const std::string options :
       {"", "-pc_gamg_classical_coarsen_type dense", "-pc_gamg_aggressive_coarsening 1",
        "-pc_gamg_classical_p_max 0 -pc_gamg_classical_truncation_factor 0.2"}) {
    const int small =
        iterations_to_solve(context(), convection_diffusion(30, 0), cg_classical + options);
    EXPECT_LE(small, 13) << options;
    EXPECT_LE(iterations_to_solve(context(), convection_diffusion(90, 0), cg_classical + options),
              small + 4)
        << options;
  }
}

TEST_P(Amg, DenseCoarseningKeepsMoreAndAggressiveCoarseningLess) {
  const Triplets a = convection_diffusion(50, 0);
  const double usual = complexity_of(context(), a, cg_classical);
  EXPECT_GT(complexity_of(context(), a,
                          cg_classical + std::string("-pc_gamg_classical_coarsen_type dense")),
            usual + 0.3);
  EXPECT_LT(
      complexity_of(context(), a, cg_classical + std::string("-pc_gamg_aggressive_coarsening 1")),
      usual - 0.5);
}

// In one dimension the restriction is the ideal one.
TEST_P(Amg, AirIsADirectSolverForABidiagonalMatrix) {
  EXPECT_EQ(iterations_to_solve(context(), tridiagonal(3000, -1, 1, 0),
                                "-pc_type air -pc_air_smooth_type fff -pc_air_lair_distance 3"),
            1);
}

TEST_P(Amg, ClassicalSolvesAnisotropyThatTheMeshDoesNotFollow) {
  EXPECT_LE(
      iterations_to_solve(context(), rotated_anisotropy(80),
                          cg_classical + std::string("-pc_gamg_classical_coarsen_type dense")),
      20);
}

TEST_P(Amg, ClassicalCoarsensEachFieldOfASystemByItself) {
  const Triplets scalar = convection_diffusion(30, 0);
  Triplets a{.height = 2 * scalar.height, .width = 2 * scalar.width};
  for (std::size_t p = 0; p < scalar.values.size(); ++p) {
    for (int pair = 0; pair < 4; ++pair) {
      a.add((2 * scalar.rows[p]) + (pair / 2), (2 * scalar.columns[p]) + (pair % 2),
            scalar.values[p] * (pair % 3 == 0 ? 1 : 0.6));
    }
  }
  const std::string options = "-ksp_type cg -pc_type hypre -pc_hypre_boomeramg_numfunctions ";
  const int by_field = iterations_to_solve(context(), a, options + '2');
  EXPECT_LE(by_field, 18);
  EXPECT_GT(iterations_to_solve(context(), a, options + '1'), 2 * by_field);
}

TEST_P(Amg, BoomerAmgsOptionsSelectKraitsOwn) {
  const Triplets a = convection_diffusion(40, 0);
  const std::string hypre = "-ksp_type cg -pc_type hypre -pc_hypre_type boomeramg ";
  const std::string boomer = " -pc_hypre_boomeramg_";
  const std::string tuned = hypre + boomer + "coarsen_type Falgout" + boomer + "P_max 3" + boomer +
                            "strong_threshold 0.5" + boomer + "interp_type ext+i" + boomer +
                            "agg_nl 1" + boomer + "cycle_type W";
  EXPECT_EQ(
      solve(context(), a, sines(1600), tuned).x,
      solve(context(), a, sines(1600),
            cg_classical +
                std::string(
                    "-pc_gamg_classical_coarsen_type dense -pc_gamg_classical_p_max 3 "
                    "-pc_gamg_threshold 0.5 -pc_gamg_aggressive_coarsening 1 -pc_mg_cycle_type w"))
          .x);
  const Description description = description_of(context(), a, hypre);
  EXPECT_THAT(description.text(), HasSubstr("Krait's own"));
  EXPECT_GT(description.number("pc/operator_complexity"), 1);
  EXPECT_LT(iterations_to_solve(context(), a, hypre + boomer + "max_iter 2"),
            0.8 * iterations_to_solve(context(), a, hypre));
  const std::string relaxed = hypre + boomer + "relax_type_all ";
  EXPECT_LE(iterations_to_solve(context(), a, relaxed + "l1scaled-Jacobi"), 20);
  EXPECT_LE(iterations_to_solve(context(), a, relaxed + "symmetric-SOR/Jacobi"), 11);
  EXPECT_THAT(context().options().unused(), testing::IsEmpty());
}

TEST_P(Amg, AirSolvesConvectionAtAnyPecletNumber) {
  for (const int side : {30, 70}) {
    EXPECT_LE(iterations_to_solve(context(), recirculation(side), "-pc_type air"), 10) << side;
    EXPECT_LE(iterations_to_solve(context(), upwind_advection(side), "-pc_type air"), 8) << side;
  }
  for (const double wind : {0.0, 1.0, 100.0, 1e8}) {
    EXPECT_LE(iterations_to_solve(context(), convection_diffusion(40, wind), "-pc_type air"), 12)
        << wind;
  }
  for (const std::string options :
       {"-pc_air_one_point_classical_prolong", "-pc_air_coarsen_type pmis",
        "-pc_air_lair_distance 1", "-pc_air_smooth_type mg_levels"}) {
    EXPECT_LE(iterations_to_solve(context(), recirculation(30), "-pc_type air " + options), 35)
        << options;
  }
  EXPECT_THAT(error_of([&] {
                description_of(context(), tridiagonal(3), "-pc_type air -pc_air_smooth_type fx");
              }),
              HasSubstr("letters f and c"));
}

TEST_P(Amg, AFailedSolveNamesASmootherThatDiverges) {
  const Triplets a = recirculation(60);
  const Solved solved =
      solve(context(), a, sines(a.height),
            "-pc_type gamg -mg_levels_ksp_type richardson -mg_levels_pc_type sor -ksp_max_it 60");
  EXPECT_FALSE(solved.converged());
  EXPECT_THAT(solved.warning, HasSubstr("the smoother of mg_levels_"));
  EXPECT_THAT(
      solve(context(), convection_diffusion(30, 0), sines(900), "-pc_type gamg -ksp_max_it 1")
          .warning,
      testing::Not(HasSubstr("smoother")));
}

TEST_P(Amg, EachKindWorksInEachScalarAndRepeatsItsBits) {
  const Full a = Full::of(convection_diffusion(12, 0.3));
  Random random(141);
  for_each_scalar([&]<class T>(T) {
    const Full x = Full::random(random, 144, 1, is_complex<T>);
    const Full shifted = is_complex<T> ? a + (Number(0, 0.2) * Full::identity(144)) : a;
    for (const std::string options :
         {"hypre -pc_hypre_boomeramg_max_coarse_size 10", "air -pc_air_coarse_eq_limit 10"}) {
      const FullySolved solved =
          solve_as<T>(context(), shifted, shifted * x, "-pc_type " + options);
      EXPECT_LE(solved.iterations, 8) << options;
      EXPECT_LT(distance(solved.x, x), 1e-4) << options;
      EXPECT_EQ(solve_as<T>(context(), shifted, shifted * x, "-pc_type " + options).x.entries,
                solved.x.entries);
    }
  });
}

TEST_P(Amg, HubsDoNotBlowUpTheHierarchy) {
  Random random(142);
  const Triplets a = power_law_graph(random, 8000);
  const std::string options = cg_aggregation + std::string("-ksp_constant_null_space");
  EXPECT_LE(complexity_of(context(), a, options), 3);
  EXPECT_LE(iterations_to_solve(context(), a, options), 20);
}

TEST_P(Amg, AFewVeryLongRowsAreLeftToTheSmoother) {
  Triplets a = side_by_side({convection_diffusion(40, 0), tridiagonal(2, -1000, 1000, -1000)});
  for (int i = 0; i < 1600; ++i) {
    const int hub = 1600 + (i % 2);
    a.add(i, i, 0.5);
    a.add(hub, hub, 0.5);
    a.add(i, hub, -0.5);
    a.add(hub, i, -0.5);
  }
  for (const char* options : {cg_aggregation, cg_classical, "-pc_type air"}) {
    EXPECT_LE(iterations_to_solve(context(), a, options), 30) << options;
    EXPECT_LE(complexity_of(context(), a, options), 6) << options;
  }
}

TEST_P(Amg, PartsOfTheDomainMayFloatOrBeEmpty) {
  const Triplets p = convection_diffusion(100, 0);
  const Triplets copies = side_by_side(std::vector(100, free_grid(10)));
  const Triplets with_empty_row = side_by_side({free_grid(30), {.height = 1, .width = 1}});
  for (const char* options : {cg_aggregation, cg_classical}) {
    EXPECT_LE(iterations_to_solve(context(), copies, options), 30);
    EXPECT_LE(
        iterations_to_solve(context(), copies, options + std::string("-pc_gamg_coarse_eq_limit 5")),
        30);
    EXPECT_LE(iterations_to_solve(context(), side_by_side({p, free_grid(3)}), options),
              iterations_to_solve(context(), p, options) + 3);
    EXPECT_LE(iterations_to_solve(context(), with_empty_row, options), 20);
    EXPECT_EQ(solve(context(), with_empty_row, with_empty_row.times(sines(901)), options).x.back(),
              0);
  }
}

TEST_P(Amg, RowsMayHaveEitherSignOrAPenalty) {
  const Triplets p = convection_diffusion(100, 0);
  Triplets alternating = p;
  Triplets halved = p;
  for (std::size_t k = 0; k < p.values.size(); ++k) {
    if (p.rows[k] % 2 == 1) alternating.values[k] *= -1;
    if (p.rows[k] >= p.height / 2) halved.values[k] *= -1;
  }
  Triplets penalised = free_grid(100);
  for (int i = 0; i < 100; ++i) penalised.add(i, i, 1e30);
  for (const std::string options :
       {"-pc_type gamg", "-pc_type gamg -pc_gamg_type classical", "-pc_type air"}) {
    const int usual = iterations_to_solve(context(), p, options);
    EXPECT_LE(iterations_to_solve(context(), alternating, options), usual + 1) << options;
    EXPECT_LE(iterations_to_solve(context(), halved, options), usual + 1) << options;
    const Solved solved =
        solve(context(), penalised, penalised.times(sines(p.height)), options + " -ksp_rtol 1e-8");
    EXPECT_LE(solved.iterations, usual + 10) << options;
    EXPECT_THAT(solved.x, near(sines(p.height), 1e-5)) << options;
  }
}

TEST_P(Amg, ValuesThatNoLongerSuitTheAggregatesGetNewOnes) {
  const Triplets p = convection_diffusion(80, 0);
  const auto with_weak_lines = [&](double weight) {
    Triplets a = p;
    for (std::size_t k = 0; k < a.values.size(); ++k) {
      if (a.rows[k] == a.columns[k]) a.values[k] *= (1 + weight) / 2;
      if (std::abs(a.rows[k] - a.columns[k]) > 1) a.values[k] *= weight;
    }
    return a;
  };
  for (const std::string options : {cg_aggregation, cg_classical}) {
    const Context logged(with_device("-log_collect"));
    CsrMatrix matrix = p.assemble(logged);
    LinearSolver solver(matrix, options + "-ksp_rtol 1e-8 -ksp_norm_type unpreconditioned");
    Vector x = matrix.make_vector();
    const auto coarsenings = [&] {
      return events_in(from_first_rank(logged, profile_report(logged)), "Main Stage")["MatCoarsen"]
          .count;
    };
    for (const double weight : {1.0, 0.9, 1e-4, 0.5, 1e-4, 0.2, 1e-4, 1.0}) {
      const Triplets a = with_weak_lines(weight);
      matrix.set_values(Triplets::share<double>(logged, a.values));
      const double before = coarsenings();
      const int iterations =
          solver.solve(vector_of(x.layout(), a.times(sines(a.width))), x).iterations;
      EXPECT_LE(iterations, iterations_to_solve(context(), a, options) + 1) << options << weight;
      EXPECT_EQ(coarsenings() == before, weight == 0.9 && options == cg_aggregation)
          << options << weight;
    }
  }
}

TEST_P(Amg, CyclesRankAsTheirWorkDoes) {
  const Triplets a = convection_diffusion(90, 0);
  const auto with = [&](const std::string& options) {
    return iterations_to_solve(
        context(), a, "-ksp_type fgmres -pc_type gamg -pc_gamg_coarse_eq_limit 10 " + options);
  };
  const int v = with("");
  EXPECT_LE(with("-pc_mg_type full"), v);
  EXPECT_THAT(with("-pc_mg_type kaskade"), testing::AllOf(testing::Gt(v), testing::Lt(5 * v)));
  EXPECT_THAT(with("-pc_mg_type additive"), testing::AllOf(testing::Gt(v), testing::Lt(5 * v)));
  const std::string plain = "-pc_gamg_agg_nsmooths 0 -pc_mg_cycle_type ";
  EXPECT_LT(with(plain + 'k'), with(plain + 'w'));
  EXPECT_LT(with(plain + 'w'), with(plain + 'v'));
}

TEST_P(Amg, TheL1SmoothersDivideByWhatTheirDefinitionsSay) {
  const Triplets a = dense({{-2, 1, 3}, {1, 4, 0}, {-1, -6, 5}});
  const auto applied_once = [&](const std::string& options) {
    return solve(context(), a, {1, 1, 1}, "-ksp_type preonly -pc_type " + options).x;
  };
  EXPECT_THAT(applied_once("jacobi -pc_jacobi_type rowl1"), near({-1.0 / 6, 0.2, 1.0 / 12}, 1e-16));
  EXPECT_THAT(applied_once("jacobi -pc_jacobi_type rowmax"), near({1.0 / 3, 0.25, 1.0 / 6}, 1e-16));
  EXPECT_THAT(applied_once("jacobi -pc_jacobi_type rowsum -pc_jacobi_abs"),
              near({0.5, 0.2, 0.5}, 1e-16));
  if (context().ranks() == 2) return;
  // With a row on each rank, all that is left of a sweep is its diagonal.
  EXPECT_THAT(
      applied_once("sor -pc_sor_l1"),
      near(applied_once(context().ranks() > 1 ? "jacobi -pc_jacobi_type rowl1" : "sor"), 1e-15));
}

}  // namespace
}  // namespace krait::test
