// Recent solutions as a first guess, as -ksp_guess_type or -pc_type auto has it

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <vector>

#include "backend/device.hpp"
#include "support/full.hpp"
#include "support/solve.hpp"
#include "vector/layout.hpp"

namespace krait::test {
namespace {

KRAIT_ON_EACH_BACKEND(FirstGuess);

/// A bump that travels over the rows. Its mean is zero.
std::vector<double> moving_bump(int rows, int step) {
  std::vector<double> b(rows);
  for (int i = 0; i < rows; ++i)
    b[i] = std::exp(-std::pow(((1.0 * i / rows) - 0.3 - (0.002 * step)) / 0.1, 2));
  const double mean = std::accumulate(b.begin(), b.end(), 0.0) / rows;
  for (double& entry : b) entry -= mean;
  return b;
}

/// Time steps with a matrix that is too large for a direct solve, and whose values drift.
struct TimeSteps {
  TimeSteps(const Context& on, const std::string& options,
            Triplets entries = convection_diffusion(48, 0))
      : context(on),
        a(std::move(entries)),
        matrix(a.assemble(on)),
        solver(matrix, "-pc_type auto -ksp_rtol 1e-6 " + options),
        x(solver.make_vector()) {}

  SolveResult take(const std::vector<double>& b) {
    for (double& value : a.values) value *= 1.001;
    matrix.set_values(Triplets::share<double>(context, a.values));
    solver.set_up();
    const detail::Device& device = detail::device_of(x.layout());
    const double before = device.work;
    SolveResult result = solver.solve(vector_of(x.layout(), b), x);
    work += detail::runtime_of(x.layout()).communicator->largest(device.work - before);
    EXPECT_TRUE(result.converged());
    if (norm_of(b) > 0) {
      EXPECT_LT(a.relative_residual(b, entries_of(x)), 2e-6);
    }
    return result;
  }

  TimeSteps& smoothly(int steps) {
    for (int step = 0; step < steps; ++step) take(moving_bump(a.height, step));
    return *this;
  }

  bool guesses() { return solver.describe().has("ksp/guess"); }

  const Context& context;
  Triplets a;
  CsrMatrix<double> matrix;
  LinearSolver<double> solver;
  Vector<double> x;
  double work = 0;  // of the solves
};

TEST_P(FirstGuess, AutoSavesWorkOnASmoothSequence) {
  for (const std::string start : {"", " -ksp_initial_guess_nonzero"}) {
    const double plain = TimeSteps(context(), "-ksp_guess_type none" + start).smoothly(20).work;
    EXPECT_LT(TimeSteps(context(), start).smoothly(20).work, 0.85 * plain) << start;
  }
}

TEST_P(FirstGuess, AutoWeighsTheAbsoluteToleranceInTheScaleOfTheTestedNorm) {
  const auto work_with = [&](double scale) {
    TimeSteps steps(context(), "-ksp_residual_norm 1");
    steps.solver.set_residual_scale(scale);
    steps.solver.set_tolerances({.relative = 1e-7, .absolute = 1e-9 / scale});
    return steps.smoothly(20).work;
  };
  EXPECT_EQ(work_with(0x1p-40), work_with(1));
}

TEST_P(FirstGuess, AutoBacksOffFromUnrelatedRightHandSidesAndComesBack) {
  TimeSteps plain(context(), "-ksp_guess_type none");
  TimeSteps chosen(context(), "");
  Random random(1);
  for (int step = 0; step < 30; ++step) {
    const std::vector<double> b = random.reals(plain.a.height);
    plain.take(b);
    chosen.take(b);
    if (step == 0) {
      EXPECT_EQ(chosen.work, plain.work);
    }
  }
  EXPECT_FALSE(chosen.guesses());
  EXPECT_LT(chosen.work, 1.03 * plain.work);
  EXPECT_TRUE(chosen.smoothly(20).guesses());
}

TEST_P(FirstGuess, AutoServesARightHandSideThatVanishes) {
  TimeSteps steps(context(), "");
  ASSERT_TRUE(steps.smoothly(6).guesses());
  steps.take(sines(steps.a.height, 1e-30));
  const std::vector<double> zero(steps.a.height, 0);
  steps.take(zero);
  EXPECT_EQ(entries_of(steps.x), zero);
  steps.smoothly(2);
}

// Such an x may have a huge part in a null space that was not declared, which guesses would pile
// up.
TEST_P(FirstGuess, AutoForgetsItsSolutionsWhenRoundingHidesAResidual) {
  TimeSteps steps(context(), "");
  ASSERT_TRUE(steps.smoothly(6).guesses());
  steps.solver.set_tolerances({.relative = 1e-15});
  ASSERT_NE(steps.take(moving_bump(steps.a.height, 6)).warning, "");
  EXPECT_FALSE(steps.guesses());
}

TEST_P(FirstGuess, AutoLeavesTheStartAloneWhereItMatters) {
  EXPECT_FALSE(
      TimeSteps(context(), "-ksp_converged_use_initial_residual_norm").smoothly(3).guesses());
  EXPECT_FALSE(
      TimeSteps(context(), "-ksp_constant_null_space", free_grid(48)).smoothly(3).guesses());
  EXPECT_FALSE(TimeSteps(context(), "", convection_diffusion(10, 0)).smoothly(3).guesses());

  TimeSteps steps(context(), "");
  const Vector b = vector_of(steps.x.layout(), sines(steps.a.height));
  const int first = steps.solver.solve_transpose(b, steps.x).iterations;
  for (int again = 0; again < 3; ++again)
    EXPECT_EQ(steps.solver.solve_transpose(b, steps.x).iterations, first);
}

TEST_P(FirstGuess, AutoPilesUpNothingInAnUndeclaredNullSpace) {
  for (const std::string start : {"", " -ksp_initial_guess_nonzero"}) {
    TimeSteps steps(context(), start, free_grid(48));
    std::vector<double> x = entries_of(steps.smoothly(100).x);
    const double mean = std::accumulate(x.begin(), x.end(), 0.0) / steps.a.height;
    const auto [least, most] = std::ranges::minmax(x);
    EXPECT_LT(std::abs(mean), 10 * (most - least)) << start;
  }
}

TEST_P(FirstGuess, SpansTheLatestSolutionsAndIsNeverWorse) {
  for_each_scalar([&]<class T>(T) {
    Random random(2);
    const int n = 40;
    const Full a = Full::random(random, n, n, is_complex<T>) + (12 * Full::identity(n));
    const double tolerance = 1000 * epsilon<T>;
    LinearSolver solver(sparse_of<T>(RowLayout(context(), n), a),
                        "-pc_type none -ksp_guess_type fischer -ksp_guess_fischer_model 2,6");
    solver.set_tolerances({.relative = tolerance});
    double first = 0;
    solver.set_monitor([&](int iteration, double norm) { first = iteration == 0 ? norm : first; });
    const auto left_by_guess = [&](const Full& b) {
      EXPECT_LE(distance(a * solve_with(solver, b).x, b), 2 * tolerance);
      return first / b.norm();
    };

    std::vector<Full> b;
    for (int step = 0; step < 9; ++step)
      EXPECT_LE(left_by_guess(b.emplace_back(Full::random(random, n, 1, is_complex<T>))), 1.00001);
    EXPECT_LT(left_by_guess(b[3] + (2 * b[8])), 10 * tolerance);
    EXPECT_LT(left_by_guess(b[8]), 10 * tolerance);  // which adds nothing new
    solve_with(solver, Full(n, 1));
    EXPECT_LT(left_by_guess(b[7] - b[8]), 10 * tolerance);
    EXPECT_GT(left_by_guess(b[0]), 0.5);
  });
}

}  // namespace
}  // namespace krait::test
