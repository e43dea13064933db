// What a reason promises: see docs/convergence.md.

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <string>

#include "support/full.hpp"
#include "support/program.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Reals = std::vector<double>;

KRAIT_ON_EACH_BACKEND(Verdict);

Reals plus(Reals values, double constant) {
  for (double& value : values) value += constant;
  return values;
}

Reals without_mean(const Reals& values) {
  return plus(values,
              -std::reduce(values.begin(), values.end()) / static_cast<double>(values.size()));
}

/// Solves I x = (1, 1), with a preconditioner that all but hides the second row.
Solved solve_half_hidden(const Context& context, double weight, const std::string& options) {
  const auto identity = tridiagonal(2, 0, 1, 0).assemble(context);
  LinearSolver solver(identity, "-ksp_rtol 1e-8 " + options);
  solver.set_preconditioner(
      std::make_shared<CsrMatrix<double>>(dense({{1, 0}, {0, weight}}).assemble(context)));
  Vector x = identity.make_vector();
  SolveResult result = solver.solve(identity.make_vector(1), x);
  return {std::move(result), entries_of(x)};
}

TEST_P(Verdict, ASolveGoesOnWhenALeftPreconditionerHidesTheResidual) {
  for (const std::string& method : adaptive_methods()) {
    if (method == "fgmres") continue;  // it has no left side
    const Solved solved = solve_half_hidden(context(), 1e-18, "-ksp_type " + method);
    EXPECT_TRUE(solved.converged()) << method;
    EXPECT_THAT(solved.x, near({1, 1}, 2e-8)) << method;
    if (method == "gcr" || method == "bcgs") continue;  // they solve it in one run
    EXPECT_THAT(solved.warning, HasSubstr("went on from iteration 1, where |b - A x| is 0.71"))
        << method;
  }
}

TEST_P(Verdict, ASolveThatCannotGetThereFailsWithItsBestIterateAndARemedy) {
  for (const std::string method : {"gmres", "pgmres", "tfqmr", "richardson", "cg"}) {
    const Solved solved = solve_half_hidden(context(), 0, "-ksp_type " + method);
    EXPECT_EQ(solved.reason, LinearReason::diverged_true_residual) << method;
    EXPECT_THAT(solved.x, near({1, 0}, 1e-8)) << method;
    EXPECT_NEAR(solved.true_residual_norm, 1, 1e-8) << method;
    EXPECT_THAT(solved.warning, HasSubstr("A left preconditioner can hide")) << method;
  }
}

TEST_P(Verdict, WithTheCheckOffTheReasonIsTheMethodsAndAWarningRemains) {
  for (const std::string& method : all_methods()) {
    if (method == "fgmres" || method == "gcr") continue;  // no left side
    if (method == "bcgs") continue;                       // solves it after all
    const Solved solved =
        solve_half_hidden(context(), 1e-18, "-ksp_check_true_residual off -ksp_type " + method);
    EXPECT_TRUE(solved.converged()) << method;
    EXPECT_NEAR(solved.true_residual_norm, 1, 1e-6) << method;
    EXPECT_THAT(solved.warning, HasSubstr("-ksp_pc_side right")) << method;
  }
}

TEST_P(Verdict, SolvesThatAreMeantToBeInexactAreExempt) {
  for (const char* options : {"-ksp_type preonly -ksp_check_true_residual off",
                              "-ksp_type richardson -ksp_norm_type none -ksp_max_it 2",
                              "-ksp_type richardson -ksp_convergence_test skip -ksp_max_it 2"}) {
    const Solved solved = solve_half_hidden(context(), 1e-18, options);
    EXPECT_EQ(solved.reason, LinearReason::converged_its) << options;
    EXPECT_NEAR(solved.true_residual_norm, 1, 1e-6) << options;
  }
}

TEST_P(Verdict, AnInconsistentSystemIsNeverConverged) {
  for (const int side : {3, 30}) {
    const Triplets g = free_grid(side);
    for (const std::string& method : adaptive_methods()) {
      for (const char* preconditioner : {"jacobi", "gamg -pc_gamg_coarse_eq_limit 100"}) {
        const std::string options = options_for(method, preconditioner) + "-ksp_max_it 200";
        const Solved solved = solve(context(), g, plus(sines(g.height), 1), options);
        EXPECT_FALSE(solved.converged()) << options;
        EXPECT_THAT(solved.warning, HasSubstr("outside its range")) << options;
      }
    }
  }
}

TEST_P(Verdict, ADirectSolveIsCheckedToo) {
  if (context().ranks() > 1) GTEST_SKIP() << "a dense matrix lives on one rank";
  const Triplets g = free_grid(4);
  const std::string options = "-ksp_type preonly -pc_type lu -pc_factor_shift_type nonzero";
  EXPECT_EQ(solve(context(), g, plus(sines(16), 1), options).reason,
            LinearReason::diverged_true_residual);
  const Reals b = g.times(sines(16));
  const Solved solved = solve(context(), g, b, options);
  EXPECT_TRUE(solved.converged());
  EXPECT_LT(g.relative_residual(b, solved.x), 1e-5);
}

TEST_P(Verdict, APartOfBInTheNullSpaceIsLeftOutWithAWarning) {
  const Triplets g = free_grid(30);
  const Reals s = sines(g.height);
  const Reals b = plus(g.times(s), 1e-4);
  for (const std::string& method : adaptive_methods()) {
    for (const char* preconditioner : {"none", "jacobi"}) {
      const std::string options =
          options_for(method, preconditioner) + "-ksp_constant_null_space -ksp_rtol 1e-10";
      const Solved solved = solve(context(), g, b, options);
      EXPECT_TRUE(solved.converged()) << options;
      EXPECT_THAT(solved.x, near(without_mean(s), 1e-6)) << options;
      EXPECT_THAT(numbers_after(solved.warning, "b has a part of"),
                  near({30e-4 / norm_of(b)}, 5e-6))
          << options;
    }
  }
}

TEST_P(Verdict, PenaltyRowsHideNoOthers) {
  constexpr int side = 30;
  Triplets a = free_grid(side);
  Reals b(a.height);
  Reals expected(a.height);
  for (int i = 0; i < a.height; ++i) {
    const int line = i / side;
    if (line == 0 || line == side - 1) a.add(i, i, 1e30);
    b[i] = line == 0 ? 1e30 : 0;
    expected[i] = 1 - (line / (side - 1.0));
  }
  for (const char* method :
       {"minres", "fgmres", "cg -ksp_norm_type unpreconditioned", "gmres -ksp_pc_side right",
        "bcgs -ksp_pc_side right", "tfqmr -ksp_pc_side right", "cg", "gmres"}) {
    const Solved solved = solve(context(), a, b, options_for(method, "jacobi"));
    EXPECT_TRUE(solved.converged()) << method;
    EXPECT_THAT(solved.x, near(expected, 5e-3)) << method;
  }
  for (const char* options :
       {"-ksp_type fgmres -ksp_rtol 1e-4", "-ksp_type minres -pc_type icc -pc_factor_levels 3"}) {
    EXPECT_THAT(solve(context(), a, b, options).x, near(expected, 0.05)) << options;
  }
  for (const char* method : {"cg", "bcgs", "tfqmr"}) {
    const Solved solved = solve<float>(context(), a, b, options_for(method, "jacobi"));
    EXPECT_TRUE(solved.converged()) << method;
    EXPECT_THAT(solved.x, near(expected, 0.05)) << method;
  }
}

TEST_P(Verdict, ARecurrenceThatDriftsStillMeetsTheTolerance) {
  Random random(130);
  int converged = 0;
  for (int round = 0; round < 8; ++round) {
    Triplets a = convection_diffusion(7, 4 * std::abs(random.real()));
    const Reals powers = random.reals(a.width);
    for (std::size_t p = 0; p < a.values.size(); ++p)
      a.values[p] *= std::pow(10, 2 * powers[a.columns[p]]);
    const Reals b = random.reals(a.height);
    for (const char* method : {"pgmres -ksp_gmres_restart 60", "tfqmr", "bcgs"}) {
      const Solved solved = solve(
          context(), a, b, options_for(method, "none") + "-ksp_pc_side right -ksp_rtol 1e-12");
      if (!solved.converged()) continue;
      ++converged;
      EXPECT_LT(a.relative_residual(b, solved.x), 2.1e-12) << method;
    }
  }
  EXPECT_GE(converged, 12);
}

TEST_P(Verdict, AResidualAsSmallAsRoundingAllowsStaysConverged) {
  const Triplets a = tridiagonal(300);
  const Reals b(300, 0.1);
  const Solved solved = solve(context(), a, b, options_for("cg", "none") + "-ksp_rtol 1e-15");
  EXPECT_TRUE(solved.converged());
  EXPECT_THAT(a.relative_residual(b, solved.x), AllOf(testing::Gt(2e-15), testing::Lt(1e-9)));
}

/// The rounding errors of these residuals are about 6e-16 |x|, though each comes out as 0.
TEST_P(Verdict, AResidualThatMayBeSmallByLuckGetsAWarning) {
  const auto solve_from = [&](double size) {
    LinearSolver solver(dense({{1, 1}, {1, 1 + (1 / size)}}).assemble(context()),
                        "-pc_type none -ksp_rtol 1e-6 -ksp_initial_guess_nonzero");
    Vector x = vector_of(solver.shape().rows, {-size, size});
    return solver.solve(vector_of(x.layout(), {0, 1}), x);
  };
  EXPECT_EQ(solve_from(0x1p30).warning, "");
  EXPECT_TRUE(solve_from(0x1p45).converged());
  EXPECT_THAT(solve_from(0x1p45).warning, HasSubstr("could hide a residual of 0.022 times |b|"));
  EXPECT_EQ(solve_from(0x1p51).reason, LinearReason::diverged_true_residual);
}

TEST_P(Verdict, SinglePrecisionIsCheckedInDoubleAndNamesAToleranceThatRoundingForbids) {
  const auto size = static_cast<float>(0.3);
  for (const int order : {300, 800, 1000}) {
    const Triplets a = tridiagonal(order);
    const Reals b(order, size);
    for (const char* options :
         {"-pc_type auto -ksp_rtol 1e-8", "-pc_type auto", "-pc_type lu",
          "-ksp_type preonly -pc_type lu", "-pc_type lu -ksp_rtol 0 -ksp_max_it 9"}) {
      const Solved solved = solve<float>(context(), a, b, options);
      const double residual = a.relative_residual(b, solved.x);
      EXPECT_GT(residual, 2e-5) << order << options;
      EXPECT_NEAR(solved.true_residual_norm / norm_of(b) / residual, 1, 1e-5) << order << options;
      EXPECT_THAT(solved.warning, HasSubstr("rounding")) << order << options;
    }
  }
}

TEST_P(Verdict, AFailureForIllConditioningSaysSo) {
  for (const char* options : {"-pc_type auto", "-ksp_type preonly -pc_type lu"}) {
    const Solved solved = solve<float>(context(), tridiagonal(1500), Reals(1500, 0.3), options);
    EXPECT_FALSE(solved.converged()) << options;
    EXPECT_THAT(solved.warning, HasSubstr("ill-conditioned, with a condition number")) << options;
  }
}

TEST_P(Verdict, PreonlyFailsUnlessItsPreconditionerSolves) {
  const Triplets p = convection_diffusion(30, 0);
  const Reals b(p.height, 1);
  const Solved solved = solve(context(), p, b, "-ksp_type preonly");
  EXPECT_EQ(solved.reason, LinearReason::diverged_true_residual);
  EXPECT_THAT(solved.warning, HasSubstr("-ksp_check_true_residual off"));

  const Solved unchecked = solve(context(), p, b, "-ksp_type preonly -ksp_check_true_residual off");
  EXPECT_EQ(unchecked.reason, LinearReason::converged_its);
  EXPECT_EQ(unchecked.x, solved.x);
  EXPECT_TRUE(solve(context(), tridiagonal(9, 0, 3, 0), sines(9), "-ksp_type preonly").converged());
  EXPECT_FALSE(
      solve(context(), tridiagonal(9, 1e-4, 1, 0), sines(9), options_for("preonly", "jacobi"))
          .converged());
}

TEST_P(Verdict, PenaltyRowsHideNoOthersOfAMatrixFreeOperator) {
  Triplets a = tridiagonal(40);
  a.add(0, 0, 1e12);
  Reals b(40, 0);
  b[0] = 1e12;
  Reals expected(40);
  for (int i = 0; i < 40; ++i) expected[i] = 1 - (i / 40.0);
  const CsrMatrix matrix = a.assemble(context());
  for (const std::string method : {"cg", "minres"}) {
    LinearSolver solver(
        make_operator(matrix.shape(), [&](const auto& x, auto& y) { matrix.apply(x, y); }),
        "-ksp_rtol 1e-8 -ksp_type " + method);
    Vector x = matrix.make_vector();
    EXPECT_TRUE(solver.solve(vector_of(x.layout(), b), x).converged()) << method;
    EXPECT_THAT(entries_of(x), near(expected, 1e-3)) << method;
  }
}

TEST_P(Verdict, ASolveGoesOnForHiddenRowsOnlyWhileTheyAreFarAndSaysWhy) {
  Triplets a = convection_diffusion(40, 0);
  Reals b(a.height, 1);
  Reals sizes(a.height);
  for (const int well : {300, 1100}) {
    a.add(well, well, 1e4);
    b[well] = 1e4;
  }
  for (std::size_t p = 0; p < a.values.size(); ++p) sizes[a.rows[p]] += std::abs(a.values[p]);
  Solved solved;
  const std::string printed = output_of(context(), [&] {
    solved = solve(context(), a, b,
                   options_for("cg", "jacobi") +
                       "-ksp_norm_type unpreconditioned -ksp_rtol 1e-2 -ksp_converged_reason");
  });
  Reals residual = a.times(solved.x);
  for (int i = 0; i < a.height; ++i) {
    residual[i] = (b[i] - residual[i]) / sizes[i];
    b[i] /= sizes[i];
  }
  EXPECT_TRUE(solved.converged());
  EXPECT_THAT(norm_of(residual) / norm_of(b), AllOf(testing::Gt(0.05), testing::Le(0.1)));
  EXPECT_THAT(solved.warning, AllOf(HasSubstr("went on"), HasSubstr("each row scaled")));
  EXPECT_THAT(printed, HasSubstr(solved.warning));
}

// With b only on rows of the identity, the second residual is orthogonal to the first.
TEST_P(Verdict, BiorthogonalMethodsRestartAfterABreakdown) {
  const Triplets inside = convection_diffusion(12, 0.5);
  Triplets a{.height = inside.height, .width = inside.width};
  Reals b(a.height);
  for (std::size_t p = 0; p < inside.values.size(); ++p) {
    if (inside.rows[p] >= 12) a.add(inside.rows[p], inside.columns[p], inside.values[p]);
  }
  for (int i = 0; i < 12; ++i) {
    a.add(i, i, 1);
    b[i] = 1;
  }
  for (const char* method :
       {"bcgs", "tfqmr", "bcgs -ksp_pc_side right", "tfqmr -ksp_pc_side right"}) {
    const Solved solved = solve(context(), a, b, options_for(method, "jacobi") + "-ksp_rtol 1e-9");
    EXPECT_TRUE(solved.converged()) << method;
    EXPECT_LT(a.relative_residual(b, solved.x), 1e-7) << method;
  }
}

TEST_P(Verdict, TheSizeOfBChangesOnlyTheSizeOfX) {
  const Full a = Full::of(convection_diffusion(6, 0));
  Full s(36, 1);
  std::ranges::copy(sines(36), s.entries.begin());
  for_each_scalar([&]<class T>(T) {
    const int extreme = epsilon<T> > 1e-10 ? 100 : 900;
    for (const std::string& method : all_methods()) {
      const std::string options = options_for(method, "sor") + "-ksp_rtol 1e-4";
      const FullySolved usual = solve_as<T>(context(), a, a * s, options);
      EXPECT_TRUE(usual.converged()) << method;
      for (const double factor : {std::ldexp(1, -extreme), 1e-22, std::ldexp(1, extreme)}) {
        const FullySolved scaled = solve_as<T>(context(), a, factor * (a * s), options);
        EXPECT_TRUE(scaled.converged()) << method << ' ' << factor;
        EXPECT_EQ(scaled.iterations, usual.iterations) << method << ' ' << factor;
        EXPECT_LT(distance((1 / factor) * scaled.x, usual.x), 1000 * epsilon<T>)
            << method << ' ' << factor;
      }
    }
  });
}

TEST_P(Verdict, TheUnitsOfAWholeSystemDoNotMatterToALeftPreconditioner) {
  for (const double unit : {1e20, 1e-20}) {
    Triplets a = convection_diffusion(6, 0);
    for (double& value : a.values) value *= unit;
    for (const char* method : {"gmres", "cg", "bcgs", "tfqmr"}) {
      const Solved solved =
          solve<float>(context(), a, a.times(sines(36)), options_for(method, "jacobi"));
      EXPECT_TRUE(solved.converged()) << method << ' ' << unit;
      EXPECT_THAT(solved.x, near(sines(36), 1e-3)) << method << ' ' << unit;
    }
  }
}

TEST_P(Verdict, AWrongNullSpaceTakesNothingFromB) {
  const auto matrix = convection_diffusion(6, 0).assemble(context());
  Vector x = matrix.make_vector();
  LinearSolver solver(matrix, "-ksp_constant_null_space -ksp_max_it 100");
  const SolveResult result = solver.solve(matrix.make_vector(1), x);
  EXPECT_FALSE(result.converged());
  EXPECT_THAT(result.warning, AllOf(HasSubstr("A does not take the vector v that was given as its "
                                              "null space to zero"),
                                    testing::Not(HasSubstr("auto"))));
  EXPECT_FALSE(solver.solve_transpose(matrix.make_vector(1), x).converged());
}

TEST_P(Verdict, PreonlyWithOtherFactorsThanThoseOfAMeetsTheToleranceOrFails) {
  for (const double other : {1.001, 1.5, -1.0}) {
    const auto matrix = tridiagonal(3, 0, 1, 0).assemble(context());
    LinearSolver solver(matrix, "-ksp_type preonly -pc_type lu");
    solver.set_preconditioner_matrix(tridiagonal(3, 0, other, 0).assemble(context()));
    Vector x = matrix.make_vector();
    EXPECT_EQ(solver.solve(matrix.make_vector(1), x).converged(), other > 0);
    if (other > 0) {
      EXPECT_THAT(entries_of(x), near(Reals(3, 1), 1e-5));
    }
    solver.apply(matrix.make_vector(1), x);
    EXPECT_THAT(entries_of(x), near(Reals(3, 1 / other), 1e-15));
  }
}

// MODFLOW writes constant heads as rows of +I in a negative definite matrix.
TEST_P(Verdict, RowsThatFixAValueMayHaveEitherSign) {
  const Triplets p = convection_diffusion(60, 0);
  const auto is_fixed = [](int row) { return row % 171 == 5; };
  const auto with_fixed_rows = [&](double sign) {
    Triplets a{.height = p.height, .width = p.width};
    for (std::size_t k = 0; k < p.values.size(); ++k) {
      const int row = p.rows[k];
      const bool is_cut = is_fixed(row) || is_fixed(p.columns[k]);
      const double fixed = row == p.columns[k] ? sign : 0;
      a.add(row, p.columns[k], is_cut ? fixed : -p.values[k]);
    }
    return a;
  };
  Reals negated_b(p.height, 1);
  for (int row = 0; row < p.height; ++row) negated_b[row] = is_fixed(row) ? -1 : 1;
  for (const char* options :
       {"-pc_type auto", "-ksp_type cg -pc_type icc", "-ksp_type cg -pc_type jacobi",
        "-pc_type icc", "-ksp_type minres -pc_type icc", "-ksp_type pipecg -pc_type fsai",
        "-ksp_type cg -pc_type icc -ksp_diagonal_scale"}) {
    const Solved negated = solve(context(), with_fixed_rows(-1), negated_b, options);
    const Solved mixed = solve(context(), with_fixed_rows(1), Reals(p.height, 1), options);
    EXPECT_TRUE(mixed.converged()) << options;
    EXPECT_EQ(mixed.iterations, negated.iterations) << options;
    EXPECT_THAT(mixed.x, near(negated.x, 1e-7)) << options;
    EXPECT_LT(with_fixed_rows(1).relative_residual(Reals(p.height, 1), mixed.x), 1e-3) << options;
  }
}

TEST_P(Verdict, ANegativeDefiniteMatrixIsAsGoodAsAPositiveOne) {
  const Triplets p = convection_diffusion(12, 0);
  Triplets negated = p;
  for (double& value : negated.values) value = -value;
  const Reals b = p.times(sines(p.height));
  for (const std::string options :
       {"-pc_type icc", "-ksp_type cg -pc_type icc", "-ksp_type minres -pc_type icc",
        "-ksp_type cg -pc_type jacobi", "-pc_type cholesky"}) {
    if (options.ends_with("cholesky") && context().ranks() > 1) continue;
    const Solved positive = solve(context(), p, b, options);
    Solved negative = solve(context(), negated, b, options);
    for (double& entry : negative.x) entry = -entry;
    EXPECT_TRUE(negative.converged()) << options;
    EXPECT_EQ(negative.iterations, positive.iterations) << options;
    EXPECT_THAT(negative.x, near(positive.x, 1e-12)) << options;
  }
}

}  // namespace
}  // namespace krait::test
