// Deflated CG and GCRO-DR, as -ksp_recycle or -pc_type auto has them

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "backend/device.hpp"
#include "support/full.hpp"
#include "support/link.hpp"
#include "support/solve.hpp"
#include "vector/layout.hpp"

namespace krait::test {
namespace {

KRAIT_ON_EACH_BACKEND(Recycling);

/// Diffusion through a square with six islands, each of which gives B A one small eigenvalue. The
/// conductances vary from cell to cell, and move with the `phase`.
Triplets islands(int side, double contrast, double wind = 0, double phase = 0) {
  const auto conductance = [&](int p) {
    const auto is_inside = [&](int i, int count) {
      return (((4 * count * i / side) + 1) & 2) != 0;
    };
    const bool is_island = is_inside(p % side, 3) && is_inside(p / side, 2);
    return (is_island ? contrast : 1) * (1.5 + std::sin(p + phase));
  };
  Triplets a{side * side, side * side};
  const auto join = [&](int p, int q, double flow) {
    const double both = 2 / ((1 / conductance(p)) + (1 / conductance(q)));
    a.add(p, p, both);
    a.add(p, q, -both);
    a.add(q, q, both + flow);
    a.add(q, p, -both - flow);
  };
  for (int p = 0; p < a.height; ++p) {
    if (p % side > 0) join(p - 1, p, wind);
    p < side ? a.add(p, p, 1) : join(p - side, p, 0);
  }
  return a;
}

/// Solves for unrelated right-hand sides, and recomputes each residual.
struct Sequence {
  Sequence(const Context& on, Triplets first, const std::string& options)
      : context(on),
        a(std::move(first)),
        matrix(a.assemble(on)),
        solver(matrix, "-ksp_rtol 1e-7 " + options) {}

  void change_to(const Triplets& next) {
    a = next;
    matrix.set_values(Triplets::share<double>(context, a.values));
  }

  Solved solve(const std::vector<double>& b) {
    Vector x = solver.make_vector(99);
    solver.set_up();
    const detail::Device& device = detail::device_of(x.layout());
    const double before = device.work;
    SolveResult result = solver.solve(vector_of(x.layout(), b), x);
    work += detail::runtime_of(x.layout()).communicator->largest(device.work - before);
    return {std::move(result), entries_of(x)};
  }

  /// The iterations of the last of some solves.
  int iterations_after(int solves) {
    Solved solved;
    for (int k = 0; k < solves; ++k) {
      const std::vector<double> b = random.reals(a.height);
      solved = solve(b);
      EXPECT_TRUE(solved.converged()) << to_string(solved.reason);
      EXPECT_LT(a.relative_residual(b, solved.x), most_residual);
    }
    return solved.iterations;
  }

  double recycled() {
    const Description description = solver.describe();
    return description.has("ksp/recycle") ? description.number("ksp/recycle/vectors") : 0;
  }

  const Context& context;
  Triplets a;
  CsrMatrix<double> matrix;
  LinearSolver<double> solver;
  Random random{3};
  double most_residual = 2e-7;
  double work = 0;  // of the solves
};

constexpr const char* left_gmres = "-ksp_type gmres -pc_type bjacobi";
constexpr const char* true_cg = "-ksp_type cg -ksp_norm_type unpreconditioned ";

std::vector<std::string> recycling_solvers() {
  return {std::string(true_cg) + "-pc_type jacobi",
          std::string(true_cg) + "-pc_type bjacobi -sub_pc_type icc",
          "-ksp_type cg -pc_type jacobi",
          left_gmres,
          "-ksp_type gmres -ksp_pc_side right -pc_type bjacobi",
          "-ksp_type fgmres -pc_type jacobi -ksp_gmres_restart 50"};
}

TEST_P(Recycling, LaterSolvesTakeFarFewerIterationsThroughDriftAndJumps) {
  for (const std::string& options : recycling_solvers()) {
    SCOPED_TRACE(options);
    const double wind = options.starts_with("-ksp_type cg") ? 0 : 0.05;
    Sequence steps(context(), islands(24, 1e4, wind), options + " -ksp_recycle 8");
    if (!options.starts_with(true_cg)) steps.most_residual = 1e-4;  // another norm is tested
    const int first = steps.iterations_after(1);
    EXPECT_LT(2 * steps.iterations_after(3), first);
    EXPECT_EQ(steps.recycled(), 8);
    // On the left side, the least drift turns the image of a nearly null vector far away.
    const double gain = options == left_gmres ? 1 : 2;
    for (int step = 1; step < 6; ++step) {
      steps.change_to(islands(24, 1e4 * (1 + (0.1 * step)), wind, 0.02 * step));
      EXPECT_LT(gain * steps.iterations_after(1), first);
    }
    steps.change_to(islands(24, 1e-2, wind, 2));
    steps.iterations_after(2);
    Triplets scaled = islands(24, 1e4, wind, 1);
    for (double& value : scaled.values) value *= -1e5;
    steps.change_to(scaled);
    EXPECT_LT(2 * steps.iterations_after(4), first);
  }
}

TEST_P(Recycling, ServesEachScalar) {
  for_each_scalar([&]<class T>(T) {
    // Three small eigenvalues, which phases on the rows and columns leave as they are.
    const int n = 150;
    Full a = Full::of(tridiagonal(n, -1, 2.2, -1));
    for (const int i : {20, 70, 120}) a(i, i) -= 0.9 - (1e-4 * i);
    for (int i = 1; i < n && is_complex<T>; ++i)
      a(i - 1, i) = std::conj(a(i, i - 1) *= std::polar(1.0, 1.0 * i));
    for (const std::string method : {"cg", "gmres -ksp_gmres_restart 15", "fgmres"}) {
      LinearSolver solver(sparse_of<T>(RowLayout(context(), n), a),
                          "-pc_type none -ksp_rtol 1e-4 -ksp_recycle 4 -ksp_type " + method);
      Random random(4);
      std::vector<int> iterations;
      for (int step = 0; step < 4; ++step) {
        const Full b = Full::random(random, n, 1, is_complex<T>);
        const FullySolved solved = solve_with(solver, b);
        EXPECT_LT(distance(a * solved.x, b), 2e-4) << method;
        iterations.push_back(solved.iterations);
      }
      EXPECT_LT(1.5 * iterations.back(), iterations.front()) << method;
    }
  });
}

TEST_P(Recycling, WithstandsASpaceThatCanNotBeFilled) {
  for (const std::string method : {"cg", "gmres", "fgmres -ksp_gmres_restart 2"}) {
    for (const Triplets& a : {tridiagonal(1), tridiagonal(7), tridiagonal(30, 0, 2, 0)}) {
      SCOPED_TRACE(method + " with " + std::to_string(a.height) + " rows");
      Sequence steps(context(), a, "-pc_type none -ksp_recycle 50 -ksp_type " + method);
      steps.iterations_after(5);
      for (int again = 0; again < 3; ++again)
        EXPECT_LT(a.relative_residual(sines(a.height), steps.solve(sines(a.height)).x), 2e-7);
      EXPECT_LE(steps.recycled(), a.height);
    }
  }
}

TEST_P(Recycling, OutlastsAwkwardSolves) {
  for (const std::string method : {true_cg, "-ksp_type fgmres "}) {
    SCOPED_TRACE(method);
    const Triplets a = islands(12, 1e3);
    Sequence steps(context(), a, method + "-pc_type jacobi -ksp_recycle 8");
    const int settled = steps.iterations_after(4);

    std::vector<double> b(a.height, 0);
    EXPECT_EQ(steps.solve(b).x, b);
    b[3] = std::numeric_limits<double>::quiet_NaN();
    EXPECT_EQ(steps.solve(b).reason, LinearReason::diverged_nanorinf);
    for (const double size : {1e-200, 1e200}) {
      std::vector<double> x = steps.solve(sines(a.height, size)).x;
      for (double& entry : x) entry /= size;
      EXPECT_LT(a.relative_residual(sines(a.height), x), 2e-7);
    }
    EXPECT_LT(steps.iterations_after(1), 1.3 * settled);

    Triplets broken = a;
    broken.values[2] = b[3];  // off the diagonal
    steps.change_to(broken);
    EXPECT_FALSE(steps.solve(sines(a.height)).converged());
    steps.change_to(a);
    EXPECT_LT(steps.iterations_after(4), 1.3 * settled);
  }
}

TEST_P(Recycling, KeepsXOutOfTheNullSpace) {
  const Triplets a = free_grid(16);
  for (const std::string method : {"cg", "gmres", "fgmres"}) {
    for (const std::string declared : {" -ksp_constant_null_space", ""}) {
      Sequence steps(context(), a, "-pc_type jacobi -ksp_recycle 6 -ksp_type " + method + declared);
      for (int step = 0; step < 30; ++step) {
        const std::vector<double> b = a.times(steps.random.reals(a.height));
        const Solved solved = steps.solve(b);
        ASSERT_LT(a.relative_residual(b, solved.x), 1e-5) << method << declared << step;
        double sum = 0;
        for (const double entry : solved.x) sum += entry;
        ASSERT_LT(std::abs(sum / a.height), declared.empty() ? 1 : 1e-9) << method << step;
      }
    }
  }
}

TEST_P(Recycling, GivesTheSameBitsWhetherOrNotTheHostRunsAhead) {
  detail::Runtime& runtime = detail::state_of(context());
  const std::shared_ptr<detail::Link> own = runtime.link;
  if (!own && context().ranks() > 1) runtime.link = std::make_shared<LinkOverMpi>(runtime);
  for (const std::string method : {"cg", "gmres -ksp_gmres_restart 9", "fgmres"}) {
    const std::string options = "-pc_type jacobi -ksp_recycle 7 -ksp_type " + method;
    Sequence ahead(context(), islands(12, 100), options);
    Sequence waiting(context(), ahead.a, options);
    waiting.solver.set_iterate_monitor([](int /*iteration*/, const Vector<double>& /*x*/) {});
    for (int step = 0; step < 8; ++step) {
      const std::vector<double> b = ahead.random.reals(ahead.a.height);
      EXPECT_EQ(ahead.solve(b).x, waiting.solve(b).x) << method << step;
    }
  }
  runtime.link = own;
}

TEST_P(Recycling, RefusesWhatItCanNotDo) {
  EXPECT_THAT(error_of([&] { description_of(context(), tridiagonal(9), "-ksp_recycle -1"); }),
              testing::HasSubstr("-ksp_recycle"));
#if KRAIT_WITH_COMPLEX
  EXPECT_THAT(error_of([&] {
                LinearSolver(tridiagonal(9).assemble<Complex<double>>(context()),
                             "-ksp_type cg -ksp_cg_type symmetric -ksp_recycle 2");
              }),
              testing::HasSubstr("can't serve -ksp_cg_type symmetric"));
#endif
}

/// The signs of some unknowns are turned, so multigrid's constants miss the islands' modes.
Triplets with_mixed_signs(Triplets a) {
  const auto sign = [](int row) { return row % 7 < 3 ? -1 : 1; };
  for (std::size_t p = 0; p < a.values.size(); ++p)
    a.values[p] *= sign(a.rows[p]) * sign(a.columns[p]);
  return a;
}

/// The work of a sequence under auto, over its work with no recycling.
double relative_work(const Context& context, const Triplets& a, const std::string& options,
                     int solves, bool ends_recycling) {
  Sequence plain(context, a, "-pc_type auto -pc_auto_direct off -ksp_recycle 0 " + options);
  Sequence chosen(context, a, "-pc_type auto -pc_auto_direct off " + options);
  plain.most_residual = chosen.most_residual = 2 * plain.solver.tolerances().relative;
  plain.iterations_after(solves);
  chosen.iterations_after(solves);
  EXPECT_EQ(chosen.recycled() > 0, ends_recycling);
  return chosen.work / plain.work;
}

TEST_P(Recycling, AutoKeepsItWhereItPays) {
  EXPECT_LT(relative_work(context(), with_mixed_signs(islands(48, 1e4)), "", 14, true), 0.7);
}

TEST_P(Recycling, AutoDropsItAfterABoundedLoss) {
  EXPECT_LT(
      relative_work(context(), with_mixed_signs(tridiagonal(3000, -1, 2.002, -1)), "", 14, false),
      16.0 / 14);  // the credit of one solve, and the solve that overdraws it
}

TEST_P(Recycling, AutoGivesItUpWhenASolveFails) {
  Triplets a = with_mixed_signs(islands(48, 1e4));
  Sequence steps(context(), a, "-pc_type auto -pc_auto_direct off");
  steps.iterations_after(5);
  ASSERT_GT(steps.recycled(), 0);
  for (std::size_t p = 0; p < a.values.size(); ++p)
    a.values[p] -= a.rows[p] == a.columns[p] ? 0.1 : 0;
  steps.change_to(a);          // which is indefinite
  steps.most_residual = 1e-5;  // for minres, which tests a preconditioned norm
  steps.iterations_after(2);
  EXPECT_EQ(steps.recycled(), 0);
}

TEST_P(Recycling, AutoGivesItUpWhenASolveMeetsTheLimit) {
  Sequence steps(context(), with_mixed_signs(islands(48, 1e4)),
                 "-pc_type auto -pc_auto_direct off");
  steps.iterations_after(5);
  ASSERT_GT(steps.recycled(), 0);
  steps.solver.set_tolerances({.relative = 1e-7, .max_iterations = 2});
  for (int k = 0; k < 2; ++k) EXPECT_FALSE(steps.solve(sines(steps.a.height)).converged());
  EXPECT_FALSE(steps.solver.describe().has("ksp/recycle"));
}

TEST_P(Recycling, AutoSpendsNothingOnItInShortSolves) {
  EXPECT_EQ(relative_work(context(), convection_diffusion(48, 0), "-ksp_rtol 1e-2", 8, false), 1);
}

}  // namespace
}  // namespace krait::test
