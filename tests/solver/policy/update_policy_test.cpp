// How far -ksp_reuse_preconditioner auto updates, and how -pc_type auto follows a sequence

#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "backend/device.hpp"
#include "support/solve.hpp"
#include "vector/layout.hpp"

namespace krait::test {
namespace {

KRAIT_ON_EACH_BACKEND(UpdatePolicy);

/// The conductivity at a point of the unit square, at a step.
using Medium = double (*)(double x, double y, int step);

double drifting(double x, double y, int step) {
  return std::exp(0.05 * step * std::sin(9 * x) * std::cos(7 * y));
}

double with_front(double x, double y, int step) {
  return std::abs(x + (0.3 * y) - 0.2 - (0.02 * step)) < 0.1 ? 1e-3 : 1;
}

double cracking(double x, double y, int step) {
  const auto is_slit = [](double across, double along) {
    return std::fmod(across, 0.2) < 0.03 && along > 0.05;
  };
  return (step >= 10 && is_slit(x, y)) || (step >= 20 && is_slit(y, x)) ? 1e-4 : 1;
}

/// As where a simulation starts from rest.
double unlike_at_first(double x, double y, int step) {
  return step == 0 ? 1 : std::exp(5 * std::sin(20 * x) * std::sin(17 * y));
}

struct Physics {
  Medium medium;
  double storage = 1e-4;
  double wind = 0;
};

constexpr int side = 48;  // for more rows than auto factors

Triplets matrix_at(const Physics& physics, int step) {
  const auto conductivity = [&](int node) {
    const int line = node / side;
    return physics.medium(1.0 * (node % side) / side, 1.0 * line / side, step);
  };
  const int n = side * side;
  Triplets a{.height = n, .width = n};
  for (int i = 0; i < n; ++i) {
    const bool ends_line = (i + 1) % side == 0;
    a.add(i, i, physics.storage + (ends_line ? conductivity(i) + physics.wind : 0));
    for (const int j : {ends_line ? n : i + 1, i + side}) {
      if (j >= n) continue;
      const double coupling = 2 / ((1 / conductivity(i)) + (1 / conductivity(j)));
      const double downwind = coupling + (j == i + 1 ? physics.wind : 0);
      a.add(i, i, downwind);
      a.add(j, i, -downwind);
      a.add(j, j, coupling);
      a.add(i, j, -coupling);
    }
  }
  return a;
}

/// A solver that is given one step after another, and whose residuals are recomputed.
struct Stepper {
  Stepper(const Context& on, const Triplets& first, const std::string& options)
      : context(on),
        matrix(first.assemble(on)),
        solver(matrix, "-ksp_rtol 1e-4 " + options),
        x(solver.make_vector()) {}

  SolveResult take(const Triplets& a) {
    const std::vector<double> b = sines(a.height, 1 + (0.01 * ++steps));
    const Vector<double> right_side = vector_of(x.layout(), b);
    matrix.set_values(Triplets::share<double>(context, a.values));
    const detail::Device& device = detail::device_of(x.layout());
    const double before = device.work;
    SolveResult result = solver.solve(right_side, x);
    work += detail::runtime_of(x.layout()).communicator->largest(device.work - before);
    if (result.converged()) {
      EXPECT_LT(a.relative_residual(b, entries_of(x)), 2 * solver.tolerances().relative);
    }
    return result;
  }

  std::string fact(const std::string& path) { return solver.describe().at(path); }

  const Context& context;
  CsrMatrix<double> matrix;
  LinearSolver<double> solver;
  Vector<double> x;
  int steps = 0;
  double work = 0;
};

/// The counted work of the steps after the first. Infinite if a solve fails, or beyond `most`.
double work_of(const Context& context, const std::vector<Triplets>& steps,
               const std::string& options, double most) {
  Stepper stepper(context, steps.front(), "-ksp_guess_type none -ksp_recycle 0 " + options);
  stepper.take(steps.front());
  stepper.work = 0;
  for (std::size_t k = 1; k < steps.size(); ++k) {
    if (!stepper.take(steps[k]).converged() || stepper.work > most)
      return std::numeric_limits<double>::infinity();
  }
  return stepper.work;
}

/// `depths` are those that the fixed rules take between whole set-ups.
void expect_near_best_fixed_rule(const Context& context, const Physics& physics,
                                 const std::string& solver,
                                 const std::vector<std::string>& depths) {
  SCOPED_TRACE(solver);
  std::vector<Triplets> steps;
  for (int step = 0; step <= 30; ++step) steps.push_back(matrix_at(physics, step));
  const double automatic = work_of(context, steps, solver + " -ksp_reuse_preconditioner auto",
                                   std::numeric_limits<double>::infinity());
  ASSERT_TRUE(std::isfinite(automatic));
  const double least = automatic / 1.15;
  for (const std::string& depth : depths) {
    for (const int interval : {1, 7, 0}) {
      if (interval == 1 && depth != depths.front()) continue;
      const std::string rule =
          fmt::format(" -ksp_update_depth {} -ksp_update_interval {}", depth, interval);
      EXPECT_GT(work_of(context, steps, solver + rule, least), least) << rule;
    }
  }
}

TEST_P(UpdatePolicy, CostsLittleMoreThanTheBestFixedRuleWithMultigrid) {
  const std::vector<std::string> depths{"smoothers", "coarse_values"};
  for (const Medium medium : {drifting, with_front, cracking, unlike_at_first})
    expect_near_best_fixed_rule(context(), {medium}, "-pc_type auto", depths);
  expect_near_best_fixed_rule(context(), {.medium = drifting, .wind = 1},
                              "-pc_type auto -pc_auto_direct off", depths);
}

TEST_P(UpdatePolicy, CostsLittleMoreThanTheBestFixedRuleWithIncompleteFactors) {
  for (const Medium medium : {drifting, with_front}) {
    expect_near_best_fixed_rule(context(), {.medium = medium, .storage = 0.1, .wind = 1},
                                "-ksp_type bcgs -pc_type bjacobi -ksp_pc_side right", {"keep"});
  }
}

TEST_P(UpdatePolicy, UpdatesWithinASolveAndSaysSo) {
  const Physics physics{drifting};
  Stepper stepper(context(), matrix_at(physics, 0), "-pc_type auto");
  const int usual = stepper.take(matrix_at(physics, 0)).iterations;
  Triplets negated = matrix_at(physics, 1);
  for (double& value : negated.values) value = -value;
  const SolveResult result = stepper.take(negated);
  EXPECT_TRUE(result.converged());
  EXPECT_LT(result.iterations, 4 * usual);
  EXPECT_EQ(stepper.fact("ksp/update/last"), "coarse_values");
  EXPECT_EQ(stepper.fact("ksp/update/deepened"), "1");
  EXPECT_FALSE(stepper.solver.describe().has("pc/auto/given_up"));
}

TEST_P(UpdatePolicy, UpdatesBeforeTheSolveWhenTheDiagonalHasJumped) {
  const Physics physics{with_front};
  Stepper stepper(context(), matrix_at(physics, 0), "-pc_type auto");
  stepper.take(matrix_at(physics, 0));
  for (int step = 1; step < 5; ++step) {
    EXPECT_TRUE(stepper.take(matrix_at(physics, 2 * step)).converged());
    EXPECT_NE(stepper.fact("ksp/update/last"), "smoothers");
  }
  EXPECT_EQ(stepper.fact("ksp/update/deepened"), "0");
}

double checkered(double x, double y, int step) {
  const bool is_dark = static_cast<int>((7 * x) + std::floor(9 * y)) % 2 == 1;
  return drifting(x, y, step / 4) * (step >= 12 && is_dark ? 1e5 : 1);
}

TEST_P(UpdatePolicy, GivesUpEarlyAtAJumpThoughGuessesHaveMadeTheSolvesShort) {
  const Physics physics{checkered};
  Stepper stepper(context(), matrix_at(physics, 0), "-pc_type auto");
  for (int step = 0; step < 12; ++step) stepper.take(matrix_at(physics, step));
  ASSERT_TRUE(stepper.solver.describe().has("ksp/guess"));
  EXPECT_TRUE(stepper.take(matrix_at(physics, 12)).converged());
  // On a GPU, so small a set-up costs as much as many more iterations.
  EXPECT_EQ(stepper.fact("ksp/update/last"), on_cuda() ? "coarse_values" : "afresh");
}

TEST_P(UpdatePolicy, LeavesANamedPreconditionerAsInPetsc) {
  const Physics physics{with_front};
  const std::string options = "-ksp_type cg -pc_type gamg -pc_gamg_type classical";
  Stepper stepper(context(), matrix_at(physics, 0), options);
  for (int step = 0; step < 3; ++step) {
    const Triplets a = matrix_at(physics, 5 * step);
    Stepper fresh(context(), a, options);
    fresh.steps = stepper.steps;
    EXPECT_EQ(stepper.take(a).iterations, fresh.take(a).iterations);
  }
  EXPECT_FALSE(stepper.solver.describe().has("ksp/update"));
}

TEST_P(UpdatePolicy, NeverSpendsTheLimitOfIterationsOnAStalePreconditioner) {
  const Physics physics{with_front};
  const std::string options = "-pc_type auto -ksp_max_it 30";
  Stepper stepper(context(), matrix_at(physics, 0), options);
  for (int step = 0; step < 10; ++step)
    EXPECT_TRUE(stepper.take(matrix_at(physics, 3 * step)).converged()) << "step " << step;
}

TEST_P(UpdatePolicy, KeepsAToleranceThatIsRelativeToTheFirstResidual) {
  const Triplets first = matrix_at({drifting}, 0);
  Stepper stepper(context(), first,
                  "-pc_type auto -ksp_initial_guess_nonzero "
                  "-ksp_converged_use_initial_residual_norm");
  stepper.take(first);
  Triplets a = first;
  for (double& value : a.values) value = -value;
  std::vector<double> b = sines(a.height, 1.01);
  for (double& entry : b) entry = -entry;
  const double at_start = a.relative_residual(b, entries_of(stepper.x));
  stepper.matrix.set_values(Triplets::share<double>(context(), a.values));
  EXPECT_TRUE(stepper.solver.solve(vector_of(stepper.x.layout(), b), stepper.x).converged());
  EXPECT_EQ(stepper.fact("ksp/update/deepened"), "1");
  EXPECT_LT(a.relative_residual(b, entries_of(stepper.x)), 2e-4 * at_start);
}

TEST_P(UpdatePolicy, AutoTakesAnotherSolverWhenTheMatrixChangesItsKind) {
  const Triplets diffusion = matrix_at({drifting}, 0);
  Stepper stepper(context(), diffusion, "-pc_type auto -pc_auto_direct off");
  stepper.take(diffusion);
  EXPECT_EQ(stepper.fact("ksp/type"), "cg");
  EXPECT_TRUE(stepper.take(matrix_at({.medium = drifting, .wind = 50}, 0)).converged());
  EXPECT_EQ(stepper.fact("pc/auto/type"), "air");
}

TEST_P(UpdatePolicy, AutoComesToTheCheapSolverOnceTheDiagonalDominates) {
  Stepper stepper(context(), matrix_at({drifting}, 0), "-pc_type auto");
  stepper.take(matrix_at({drifting}, 0));
  EXPECT_EQ(stepper.fact("pc/auto/type"), "gamg");
  const Triplets dominant = matrix_at({.medium = drifting, .storage = 1}, 0);
  while (stepper.steps < 500 && stepper.fact("pc/auto/type") == "gamg")
    ASSERT_TRUE(stepper.take(dominant).converged());
  EXPECT_EQ(stepper.fact("pc/auto/type"), "jacobi");
}

TEST_P(UpdatePolicy, AutoLooksAtTheMatrixAgainOnceASolveMeetsTheLimit) {
  const Triplets dominant = matrix_at({.medium = drifting, .storage = 10}, 0);
  Stepper stepper(context(), dominant, "-pc_type auto -ksp_max_it 20");
  ASSERT_TRUE(stepper.take(dominant).converged());
  ASSERT_EQ(stepper.fact("pc/auto/type"), "jacobi");
  const Triplets steady = matrix_at({drifting}, 0);
  EXPECT_EQ(stepper.take(steady).reason, LinearReason::diverged_its);
  EXPECT_TRUE(stepper.take(steady).converged());
  EXPECT_EQ(stepper.fact("pc/auto/type"), "gamg");
}

// bicg updates the preconditioner of the transpose, unknown to the policy of solve_transpose().
TEST_P(UpdatePolicy, EndsAFailingSolveWhosePreconditionerBicgHasUpdated) {
  const Physics physics{.medium = drifting, .storage = 1, .wind = 1};
  const Triplets a = matrix_at(physics, 0);
  Stepper stepper(context(), a,
                  "-ksp_type bicg -pc_type bjacobi -ksp_pc_side left "
                  "-ksp_norm_type unpreconditioned -ksp_reuse_preconditioner auto -ksp_max_it 40");
  const Vector<double> b = vector_of(stepper.x.layout(), sines(a.height));
  ASSERT_TRUE(stepper.solver.solve_transpose(b, stepper.x).converged());
  ASSERT_TRUE(stepper.take(a).converged());

  EXPECT_FALSE(stepper.take(matrix_at({.medium = unlike_at_first}, 1)).converged());
  const SolveResult result = stepper.solver.solve_transpose(b, stepper.x);
  EXPECT_EQ(result.reason, LinearReason::diverged_its);
  EXPECT_EQ(result.iterations, 40);
}

// The dense factors of a coarsest level are made anew each time, so Jacobi takes their place here.
TEST_P(UpdatePolicy, ASteadyStepAllocatesNothing) {
  if (context().ranks() > 1) GTEST_SKIP() << "a sum over ranks takes a few bytes from the pool";
  for (const double wind : {0, 5}) {
    for (const std::string depth :
         {"smoothers", "coarse_values -mg_coarse_ksp_type preonly -mg_coarse_pc_type jacobi"}) {
      if (on_cuda() && depth != "smoothers") continue;  // its products take a list from the pool
      SCOPED_TRACE(fmt::format("wind {}, {}", wind, depth));
      const Physics physics{.medium = drifting, .wind = wind};
      Stepper stepper(context(), matrix_at(physics, 0),
                      "-pc_type auto -pc_auto_direct off -ksp_update_depth " + depth);
      for (int step = 0; step < 3; ++step) stepper.take(matrix_at(physics, step));
      const Vector<double> b = vector_of(stepper.x.layout(), sines(side * side));

      detail::Device& device = detail::device_of(b.layout());
      device.most_bytes = 0;
      EXPECT_NO_THROW({
        stepper.matrix.set_values(Triplets::share<double>(context(), matrix_at(physics, 3).values));
        EXPECT_TRUE(stepper.solver.solve(b, stepper.x).converged());
      });
      device.most_bytes.reset();
      EXPECT_EQ(stepper.fact("pc/auto/type"), wind > 0 ? "air" : "gamg");
    }
  }
}

TEST_P(UpdatePolicy, RefusesAnUnknownRule) {
  const CsrMatrix<double> matrix = matrix_at({drifting}, 0).assemble(context());
  EXPECT_THROW(LinearSolver(matrix, "-ksp_reuse_preconditioner often"), Error);
  EXPECT_THROW(LinearSolver(matrix, "-ksp_update_depth deep"), Error);
  EXPECT_THROW(LinearSolver(matrix, "-ksp_update_interval -1"), Error);
}

}  // namespace
}  // namespace krait::test
