// The options and callbacks that say when a linear solve ends, and the viewers that report it.

#include <cmath>
#include <limits>
#include <optional>
#include <string>

#include "support/program.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;
using Reals = std::vector<double>;

KRAIT_ON_EACH_BACKEND(Stopping);

/// Richardson's method on I x = 1, whose residual halves at each step.
Solved halve(const Context& context, const std::string& options, const Reals& guess = {}) {
  return solve(context, tridiagonal(4, 0, 1, 0), Reals(4, 1),
               "-ksp_type richardson -pc_type none -ksp_richardson_scale 0.5 " + options, guess);
}

TEST_P(Stopping, PetscsOptionsSetTheIterationsAndTheReason) {
  using enum LinearReason;
  const auto ending = [&](const std::string& options, const Reals& guess = {}) {
    const Solved solved = halve(context(), "-ksp_rtol 1e-3 " + options, guess);
    return std::pair(solved.reason, solved.iterations);
  };
  EXPECT_EQ(ending(""), std::pair(converged_rtol, 10));
  EXPECT_EQ(ending("-ksp_max_it unlimited"), std::pair(converged_rtol, 10));
  EXPECT_EQ(ending("-ksp_min_it 14"), std::pair(converged_rtol, 14));
  EXPECT_EQ(ending("-ksp_max_it 4"), std::pair(diverged_its, 4));
  EXPECT_EQ(ending("-ksp_max_it 4 -ksp_converged_maxits"), std::pair(converged_its, 4));
  EXPECT_EQ(ending("-ksp_max_it 20 -ksp_convergence_test skip"), std::pair(converged_its, 20));
  const Reals close(4, 1 - (1.0 / 64));
  EXPECT_EQ(ending("", close), std::pair(converged_rtol, 4));
  EXPECT_EQ(ending("-ksp_converged_use_initial_residual_norm", close),
            std::pair(converged_rtol, 10));
}

TEST_P(Stopping, EveryMethodTakesItsLeastIterationsAndNoLimit) {
  const Triplets a = convection_diffusion(10, 0);
  for (const std::string& method : all_methods()) {
    const Solved solved =
        solve(context(), a, sines(100),
              options_for(method, "sor") + "-ksp_rtol 0.9 -ksp_min_it 5 -ksp_max_it unlimited");
    EXPECT_TRUE(solved.converged()) << method;
    EXPECT_EQ(solved.iterations, 5) << method;
  }
}

TEST_P(Stopping, AFailureCanBeAnError) {
  EXPECT_THAT(error_of([&] { halve(context(), "-ksp_max_it 4 -ksp_error_if_not_converged"); }),
              HasSubstr("DIVERGED_ITS after 4 iterations"));
  EXPECT_TRUE(halve(context(), "-ksp_error_if_not_converged").converged());
}

TEST_P(Stopping, DiagonalScalingSolvesTheGivenSystem) {
  const Triplets p = convection_diffusion(8, 0);
  Triplets a = p;
  Reals b = sines(64);
  const auto unit = [](int i) { return std::ldexp(1, i % 5); };
  for (std::size_t k = 0; k < a.values.size(); ++k)
    a.values[k] *= unit(a.rows[k]) * unit(a.columns[k]);
  for (int i = 0; i < 64; ++i) b[i] *= unit(i);
  for (const std::string& method : adaptive_methods()) {
    const std::string options = options_for(method, "none") + "-ksp_rtol 1e-9";
    const Solved scaled =
        solve(context(), a, b, options + " -ksp_diagonal_scale -ksp_diagonal_scale_fix");
    EXPECT_EQ(scaled.iterations, solve(context(), p, sines(64), options).iterations) << method;
    EXPECT_LT(a.relative_residual(b, scaled.x), 1e-8) << method;
  }
}

TEST_P(Stopping, TheProgramsOwnTestEndsASolve) {
  const Triplets a = convection_diffusion(10, 0);
  const auto matrix = a.assemble(context());
  const Vector b = vector_of(matrix.shape().rows, sines(100));
  Vector x = matrix.make_vector();
  for (const std::string& method : all_methods()) {
    SCOPED_TRACE(method);
    LinearSolver solver(matrix, options_for(method, "sor") + "-ksp_rtol 0.5");
    solver.set_convergence_test([](int /*iteration*/, double norm) {
      return norm < 1e-7 ? std::optional(LinearReason::converged_atol) : std::nullopt;
    });
    EXPECT_TRUE(solver.solve(b, x).converged());
    EXPECT_LT(a.relative_residual(sines(100), entries_of(x)), 1e-6);

    solver.set_convergence_test([](int iteration, double /*norm*/) {
      return iteration == 3 ? std::optional(LinearReason::diverged_dtol) : std::nullopt;
    });
    const SolveResult stopped = solver.solve(b, x);
    EXPECT_EQ(stopped.reason, LinearReason::diverged_dtol);
    EXPECT_EQ(stopped.iterations, 3);

    solver.set_convergence_test({});
    EXPECT_EQ(solver.solve(b, x).reason, LinearReason::converged_rtol);
  }
}

TEST_P(Stopping, AMonitorOfIteratesSeesTheXOfEachNorm) {
  const Triplets a = convection_diffusion(10, 0);
  const auto matrix = a.assemble(context());
  const Vector b = vector_of(matrix.shape().rows, sines(100));
  Vector x = matrix.make_vector();
  LinearSolver solver(matrix, "-pc_type jacobi -ksp_pc_side right -ksp_gmres_restart 7");
  Reals recomputed;
  Reals shown;
  solver.set_iterate_monitor([&](int /*iteration*/, const Vector<double>& iterate) {
    recomputed.push_back(a.relative_residual(sines(100), entries_of(iterate)));
  });
  const double size = b.norm();
  solver.set_monitor([&](int /*iteration*/, double norm) { shown.push_back(norm / size); });
  EXPECT_GT(solver.solve(b, x).iterations, 7);
  solver.solve_transpose(b, x);  // A is symmetric
  EXPECT_THAT(recomputed, near(shown, 1e-10));

  recomputed.clear();
  solver.set_iterate_monitor({});
  solver.solve(b, x);
  EXPECT_TRUE(recomputed.empty());
}

TEST_P(Stopping, AMonitorMaySetTolerancesButStartNoSolve) {
  const Triplets a = convection_diffusion(10, 0);
  const auto matrix = a.assemble(context());
  const Vector b = vector_of(matrix.shape().rows, sines(100));
  Vector x = matrix.make_vector();
  for (const std::string& method : all_methods()) {
    SCOPED_TRACE(method);
    LinearSolver solver(matrix, options_for(method, "sor") + "-ksp_rtol 1e-2");
    solver.set_monitor([&](int iteration, double /*norm*/) {
      if (iteration == 1) solver.set_tolerances({.relative = 1e-10, .max_iterations = 20'000});
    });
    EXPECT_TRUE(solver.solve(b, x).converged());
    EXPECT_LT(a.relative_residual(sines(100), entries_of(x)), 1e-8);

    Vector y = matrix.make_vector();
    solver.set_monitor([&](int /*iteration*/, double /*norm*/) { solver.solve(b, y); });
    EXPECT_THAT(error_of([&] { solver.solve(b, x); }), HasSubstr("during its own solve"));
    solver.set_monitor({});
    EXPECT_TRUE(solver.solve(b, x).converged());
  }
}

TEST_P(Stopping, ViewersWriteWhereTheyAreTold) {
  const Scratch scratch;
  const std::string log = from_first_rank(context(), scratch.file("log", "an older run\n"));
  const std::string printed = output_of(context(), [&] {
    const std::string options =
        "-ksp_monitor :" + log + " -ksp_converged_reason ::failed -ksp_rtol 0.3 ";
    halve(context(), options + "-ksp_view ascii");
    halve(context(), options + "-ksp_max_it 1");
  });
  EXPECT_THAT(printed, testing::AllOf(HasSubstr("KSP Object"), HasSubstr("DIVERGED_ITS"),
                                      testing::Not(HasSubstr("CONVERGED")),
                                      testing::Not(HasSubstr("Residual norm"))));
  const std::string logged = from_first_rank(context(), contents_of(log));
  EXPECT_EQ(numbers_after(logged, "KSP Residual norm"), Reals({2, 1, 0.5, 2, 1}));
  EXPECT_THAT(logged, testing::Not(HasSubstr("older")));

  EXPECT_THAT(error_of([&] { halve(context(), "-ksp_view draw"); }), HasSubstr("nor a viewer"));
  EXPECT_THAT(error_of([&] { halve(context(), "-ksp_monitor :" + scratch.path("no/such")); }),
              HasSubstr("-ksp_monitor: can't"));
}

}  // namespace
}  // namespace krait::test
