#include <cmath>
#include <string>

#include "support/program.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::ElementsAre;
using Reals = std::vector<double>;

KRAIT_ON_EACH_BACKEND(Gmres);

/// Each way to orthogonalize, the pipelined one included, on each side.
std::vector<std::string> variants() {
  std::vector<std::string> all;
  for (const std::string side : {" -ksp_pc_side left", " -ksp_pc_side right"}) {
    for (const char* kind : {" -ksp_gmres_cgs_refinement_type refine_never",
                             " -ksp_gmres_cgs_refinement_type refine_ifneeded",
                             " -ksp_gmres_cgs_refinement_type refine_always",
                             " -ksp_gmres_modifiedgramschmidt", " -ksp_type pgmres"}) {
      all.push_back(side + kind);
    }
  }
  return all;
}

Triplets hilbert(int order) {
  Triplets matrix{.height = order, .width = order};
  for (int i = 0; i < order; ++i) {
    for (int j = 0; j < order; ++j) matrix.add(i, j, 1.0 / (i + j + 1));
  }
  return matrix;
}

TEST_P(Gmres, EachVariantSolvesWithEachPreconditioner) {
  const Triplets a = convection_diffusion(12, 0.7);
  const Reals b = Random(7).reals(a.height);
  for (const std::string& variant : variants()) {
    for (const std::string preconditioner : {"none", "jacobi", "ilu", "bjacobi", "asm"}) {
      SCOPED_TRACE(preconditioner + variant);
      const Solved solved =
          solve(context(), a, b,
                "-ksp_rtol 1e-10 -ksp_gmres_restart 7 -pc_type " + preconditioner + variant);
      EXPECT_EQ(solved.reason, LinearReason::converged_rtol);
      EXPECT_LT(a.relative_residual(b, solved.x), 1e-9);
      EXPECT_NEAR(solved.true_residual_norm / norm_of(b), a.relative_residual(b, solved.x), 1e-14);
      EXPECT_EQ(solved.warning, "");
    }
  }
}

TEST_P(Gmres, SolvesRandomSystemsInBothPrecisionsAtAnyRestart) {
  Random random(8);
  for (int restart = 1; restart < 12; ++restart) {
    const Triplets a = random_dominant_matrix(random, 1 + random.below(400), random.below(12));
    const Reals b = random.reals(a.height);
    const std::string options = "-pc_type jacobi -ksp_gmres_restart " + std::to_string(restart);
    EXPECT_LT(a.relative_residual(b, solve(context(), a, b, options + " -ksp_rtol 1e-12").x),
              1e-11);
    EXPECT_LT(a.relative_residual(b, solve<float>(context(), a, b, options).x), 1e-4);
  }
}

TEST_P(Gmres, EndsAfterAsManyIterationsAsThereAreEigenvalues) {
  Triplets a{.height = 60, .width = 60};
  for (int i = 0; i < 60; ++i) a.add(i, i, 1 + (i % 5));
  for (const std::string& variant : variants()) {
    const Solved solved =
        solve(context(), a, Reals(60, 1), "-pc_type none -ksp_rtol 1e-10" + variant);
    EXPECT_EQ(solved.iterations, 5) << variant;
  }
}

TEST_P(Gmres, RefinementSolvesWhatOnePassCannot) {
  Triplets a{.height = 60, .width = 60};
  for (int i = 0; i < 60; ++i) a.add(i, i, std::pow(10, i / 6.0));
  const Reals b(60, 1);
  const auto residual = [&](const std::string& refinement) {
    const std::string options = "-pc_type none -ksp_gmres_restart 60 -ksp_max_it 60 -ksp_rtol 1e-6";
    return a.relative_residual(
        b, solve(context(), a, b, options + " -ksp_gmres_cgs_refinement_type " + refinement).x);
  };
  const double unrefined = residual("refine_never");
  EXPECT_LT(residual("refine_ifneeded"), unrefined / 10);
  EXPECT_LT(residual("refine_always"), unrefined / 10);
}

TEST_P(Gmres, TrivialSystemsTakeNoIterationOrOne) {
  for (const std::string& variant : variants()) {
    SCOPED_TRACE(variant);
    const Solved zero = solve(context(), tridiagonal(3), {0, 0, 0}, variant);
    EXPECT_EQ(zero.reason, LinearReason::converged_atol);
    EXPECT_EQ(zero.iterations, 0);
    EXPECT_THAT(zero.x, ElementsAre(0, 0, 0));

    const Solved exact = solve(context(), tridiagonal(3), {0, 0, 4}, variant, {1, 2, 3});
    EXPECT_TRUE(exact.converged());
    EXPECT_EQ(exact.iterations, 0);
    EXPECT_THAT(exact.x, ElementsAre(1, 2, 3));

    const Solved half =
        solve(context(), tridiagonal(3, 0, 2, 0), {0, 4, 0}, "-pc_type none" + variant);
    EXPECT_TRUE(half.converged());
    EXPECT_EQ(half.iterations, 1);
    EXPECT_THAT(half.x, near({0, 2, 0}, 1e-15));
  }
}

TEST_P(Gmres, AHugeRightHandSideDoesNotOverflow) {
  EXPECT_THAT(solve(context(), tridiagonal(3), {0, 0, 4e200}, "-pc_type none").x,
              near({1e200, 2e200, 3e200}, 1e186));
}

TEST_P(Gmres, KeepsItsProgressWhenIterationsRunOut) {
  const Triplets a = hilbert(48);
  const Reals b(48, 1);
  double before = 2;
  for (int most = 0; most <= 5; ++most) {
    const Solved solved = solve(
        context(), a, b,
        "-pc_type none -ksp_gmres_restart 2 -ksp_rtol 1e-12 -ksp_max_it " + std::to_string(most));
    EXPECT_EQ(solved.reason, LinearReason::diverged_its);
    EXPECT_EQ(solved.iterations, most);
    const double residual = a.relative_residual(b, solved.x);
    EXPECT_NEAR(residual, solved.residual_norm / norm_of(b), 1e-10);
    EXPECT_LT(residual, before);
    before = residual;
  }
}

TEST_P(Gmres, ASingularSystemEndsWithAFiniteAnswer) {
  for (const std::string& variant : variants()) {
    const Solved solved =
        solve(context(), dense({{1, 0}, {0, 0}}), {1, 1}, "-pc_type none" + variant);
    EXPECT_EQ(solved.reason, LinearReason::diverged_breakdown) << variant;
    EXPECT_THAT(solved.x, all_finite());
    EXPECT_NEAR(solved.true_residual_norm, 1, 1e-12);
  }
}

TEST_P(Gmres, MonitorsShowEachIterationAndChangeNothing) {
  const Triplets a = convection_diffusion(6, 1);
  const Reals b(a.height, 1);
  const std::string options = "-pc_type jacobi -ksp_pc_side right -ksp_gmres_restart 4";
  const Solved quiet = solve(context(), a, b, options);
  for (const std::string monitor : {" -ksp_monitor", " -ksp_monitor -ksp_monitor_true_residual"}) {
    Solved watched;
    const std::string output =
        output_of(context(), [&] { watched = solve(context(), a, b, options + monitor); });
    EXPECT_EQ(watched.x, quiet.x);
    EXPECT_THAT(output, testing::StartsWith("  0 KSP Residual norm 6.000000000000e+00\n"));
    const Reals norms = numbers_after(output, "KSP Residual norm");
    EXPECT_EQ(norms.size(), quiet.iterations + 1);
    if (monitor.ends_with("true_residual")) {
      EXPECT_THAT(numbers_after(output, "true resid norm"), near(norms, 1e-11));
    }
  }
}

}  // namespace
}  // namespace krait::test
