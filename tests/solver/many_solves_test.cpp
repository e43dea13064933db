// LinearSolver::solve_many() and -ksp_guess_type

#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "support/c_api.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;
using Columns = std::vector<std::vector<double>>;

KRAIT_ON_EACH_BACKEND(ManySolves);

struct ManySolved {
  std::vector<SolveResult> results;
  Columns x = {};
};

template <class T = double>
ManySolved solve_all(const Context& context, const Triplets& a, const Columns& b,
                     const std::string& options, double first_x = 99) {
  LinearSolver solver(a.assemble<T>(context), options);
  std::vector<Vector<T>> right_sides;
  right_sides.reserve(b.size());
  for (const std::vector<double>& column : b)
    right_sides.push_back(vector_of<T>(solver.shape().rows, column));
  std::vector x(b.size(), solver.make_vector(static_cast<T>(first_x)));
  ManySolved solved{solver.solve_many(right_sides, x)};
  for (const Vector<T>& solution : x) solved.x.push_back(entries_of(solution));
  return solved;
}

/// Some are smooth and some are rough, so that they take different numbers of iterations.
Columns right_sides_for(const Triplets& a, int count) {
  Random random(count);
  Columns b;
  for (int k = 0; k < count; ++k)
    b.push_back(k % 3 == 0 ? a.times(sines(a.width, k + 1)) : random.reals(a.height));
  return b;
}

TEST_P(ManySolves, EachTakesTheIterationsThatItWouldAlone) {
  for (const std::string options :
       {"-ksp_type cg -pc_type none", "-ksp_type cg -pc_type jacobi -ksp_norm_type natural",
        "-ksp_type cg -pc_type icc", "-ksp_type cg -pc_type gamg -ksp_norm_type unpreconditioned",
        "-ksp_type cg -pc_type gamg -pc_mg_cycle_type w -mg_levels_ksp_max_it 3", "-pc_type none",
        "-pc_type jacobi -ksp_pc_side right", "-pc_type ilu -ksp_gmres_restart 11",
        "-pc_type ilu -ksp_pc_side right", "-pc_type hypre",
        "-pc_type gamg -mg_levels_ksp_type richardson -mg_levels_ksp_max_it 1",
        "-ksp_type bcgs -pc_type sor", "-pc_type auto"}) {
    SCOPED_TRACE(options);
    const Triplets a = convection_diffusion(27, options.starts_with("-ksp_type cg") ? 0 : 0.5);
    const Columns b = right_sides_for(a, 23);
    const ManySolved all = solve_all(context(), a, b, options + " -ksp_rtol 1e-8");
    for (std::size_t k = 0; k < b.size(); ++k) {
      const double residual = a.relative_residual(b[k], all.x[k]);
      EXPECT_TRUE(all.results[k].converged());
      EXPECT_LT(residual, 1e-6);
      EXPECT_NEAR(all.results[k].true_residual_norm / norm_of(b[k]), residual, 1e-12);
      if (k % 7 != 0) continue;
      const Solved alone = solve(context(), a, b[k], options + " -ksp_rtol 1e-8");
      EXPECT_NEAR(all.results[k].iterations, alone.iterations, 1) << k;
    }
  }
}

TEST_P(ManySolves, ShareTheirProducts) {
  if (context().ranks() > 1) GTEST_SKIP() << "several ranks solve one at a time";
  const Triplets a = convection_diffusion(30, 0);
  for (const std::string options :
       {"-ksp_type cg -pc_type gamg", "-ksp_type gmres -pc_type ilu", "-ksp_type cg -pc_type icc",
        "-pc_type hypre", "-ksp_type fgmres -pc_type lu -pc_factor_mat_solver_type mumps",
        "-ksp_type fgmres -pc_type lu -pc_factor_mat_solver_type klu"}) {
    const Context profiled(with_device("-log_collect"));
    solve_all(profiled, a, right_sides_for(a, 16), options);
    EXPECT_THAT(profile_report(profiled),
                testing::AllOf(HasSubstr("KSPMatSolve"), testing::Not(HasSubstr("KSPSolve "))));
  }
}

TEST_P(ManySolves, AnAwkwardRightHandSideHarmsNoOther) {
  const Triplets a = convection_diffusion(20, 0);
  Columns b = right_sides_for(a, 9);
  b[1].assign(a.height, 0);
  b[2][5] = std::numeric_limits<double>::quiet_NaN();
  b[3] = sines(a.height, 1e-200);
  b[4] = sines(a.height, 1e200);
  for (const std::string options :
       {"-ksp_type cg -pc_type gamg", "-pc_type ilu", "-ksp_type fgmres -pc_type lu"}) {
    const ManySolved all = solve_all(context(), a, b, options + " -ksp_rtol 1e-9");
    EXPECT_EQ(all.x[1], b[1]);
    EXPECT_EQ(all.results[2].reason, LinearReason::diverged_nanorinf);
    for (const int k : {0, 5, 6, 7, 8}) EXPECT_LT(a.relative_residual(b[k], all.x[k]), 1e-7);
    for (const auto& [k, size] : {std::pair(3, 1e-200), {4, 1e200}}) {
      std::vector<double> x = all.x[k];
      for (double& entry : x) entry /= size;
      EXPECT_LT(a.relative_residual(sines(a.height), x), 1e-7);
    }
  }
}

TEST_P(ManySolves, FailAsTheyWouldAlone) {
  const Triplets singular = free_chain(50);
  for (const SolveResult& result : solve_all(context(), singular, Columns(8, std::vector(50, 1.0)),
                                             "-ksp_type cg -pc_type jacobi")
                                       .results)
    EXPECT_FALSE(result.converged());

  const Triplets a = convection_diffusion(20, 0);
  for (const SolveResult& result :
       solve_all(context(), a, right_sides_for(a, 8), "-pc_type ilu -ksp_max_it 2 -ksp_rtol 1e-10")
           .results) {
    EXPECT_EQ(result.reason, LinearReason::diverged_its);
    EXPECT_EQ(result.iterations, 2);
  }
}

TEST_P(ManySolves, FindAnIndefinitePreconditionerInTheLastAllowedIteration) {
  Triplets a = convection_diffusion(24, 0);
  for (int i = 0; i < a.height; ++i) a.add(i, i, -0.5);
  const Columns b = right_sides_for(a, 8);
  int found = 0;
  for (const std::string norm : {"preconditioned", "unpreconditioned"}) {
    const std::string options =
        "-ksp_type cg -pc_type gamg -ksp_max_it 1 -ksp_converged_maxits -ksp_norm_type " + norm;
    const ManySolved all = solve_all(context(), a, b, options);
    for (std::size_t k = 0; k < b.size(); ++k) {
      EXPECT_EQ(all.results[k].reason, solve(context(), a, b[k], options).reason) << norm << k;
      if (all.results[k].reason == LinearReason::diverged_indefinite_pc) ++found;
    }
  }
  EXPECT_GT(found, 0);
}

TEST_P(ManySolves, StartFromGuessesAndWorkInSinglePrecision) {
  const Triplets a = convection_diffusion(20, 0);
  Columns b = right_sides_for(a, 8);
  b[2] = a.times(std::vector(a.width, 3.0));
  for (const std::string options : {"-ksp_type cg -pc_type gamg", "-pc_type ilu"}) {
    const ManySolved all =
        solve_all<float>(context(), a, b, options + " -ksp_initial_guess_nonzero", 3);
    EXPECT_EQ(all.results[2].iterations, 0);
    for (std::size_t k = 0; k < b.size(); ++k) EXPECT_LT(a.relative_residual(b[k], all.x[k]), 1e-3);
  }
}

TEST_P(ManySolves, RefuseVectorsThatDoNotPair) {
  LinearSolver solver(tridiagonal(10).assemble(context()));
  std::vector vectors(3, solver.make_vector(1));
  const std::span all(vectors);
  EXPECT_THAT(error_of([&] { solver.solve_many(all.first(2), all.last(1)); }),
              HasSubstr("as many solutions"));
  EXPECT_THAT(error_of([&] { solver.solve_many(all.first(2), all.last(2)); }),
              HasSubstr("shares its memory"));
  EXPECT_TRUE(solver.solve_many({}, {}).empty());
}

/// The iterations of each of some steps, in which b moves smoothly and the diagonal grows.
std::vector<int> iterations_of_steps(const Context& context, const std::string& options,
                                     double growth) {
  Triplets a = convection_diffusion(24, 0);
  const std::size_t entries = a.values.size();
  for (int i = 0; i < a.height; ++i) a.add(i, i, 0);
  CsrMatrix matrix = a.assemble(context);
  LinearSolver solver(matrix, "-ksp_type cg -pc_type jacobi -ksp_rtol 1e-7 " + options);
  std::vector<int> iterations;
  for (int step = 0; step < 14; ++step) {
    std::fill(a.values.begin() + static_cast<std::ptrdiff_t>(entries), a.values.end(),
              growth * step);
    if (growth != 0) matrix.set_values(Triplets::share<double>(context, a.values));
    std::vector<double> b(a.height);
    for (int i = 0; i < a.height; ++i) b[i] = std::sin((0.01 * i) + (0.1 * step)) + 1;
    Vector x = solver.make_vector(99);
    const SolveResult result = solver.solve(vector_of(x.layout(), b), x);
    EXPECT_TRUE(result.converged());
    EXPECT_LT(a.relative_residual(b, entries_of(x)), 2e-7);
    iterations.push_back(result.iterations);
  }
  return iterations;
}

TEST_P(ManySolves, RecentSolutionsGiveTheFirstGuess) {
  // All those right-hand sides lie in a space of three dimensions.
  const std::vector<int> plain = iterations_of_steps(context(), "", 0);
  const std::vector<int> guessed = iterations_of_steps(context(), "-ksp_guess_type fischer", 0);
  EXPECT_EQ(guessed.front(), plain.front());
  for (std::size_t step = 3; step < plain.size(); ++step)
    EXPECT_LT(3 * guessed[step], plain[step]) << step;

  for (const std::string size : {"1", "6"}) {
    const std::string options = "-ksp_guess_type fischer -ksp_guess_fischer_model 1," + size;
    EXPECT_LT(iterations_of_steps(context(), options, 1e-4).back(), plain.back());
  }
}

TEST_P(ManySolves, ARecentSolutionServesAnySizeOfB) {
  const Triplets a = convection_diffusion(8, 0);
  LinearSolver solver(a.assemble(context()), "-ksp_type cg -ksp_guess_type fischer -ksp_rtol 1e-8");
  Vector x = solver.make_vector();
  EXPECT_TRUE(solver.solve(vector_of(x.layout(), sines(64, 1e-200)), x).converged());
  solver.set_tolerances({.relative = 1e-5});
  const SolveResult result = solver.solve(vector_of(x.layout(), sines(64, 1e200)), x);
  EXPECT_TRUE(result.converged());
  EXPECT_EQ(result.iterations, 0);
  x.scale(1e-200);
  EXPECT_LT(a.relative_residual(sines(64), entries_of(x)), 1e-6);
}

TEST_P(ManySolves, AGuessThatCanNotBeBetteredIsNoFailure) {
  const Triplets a = convection_diffusion(10, 0);
  LinearSolver solver(a.assemble(context()),
                      "-ksp_guess_type fischer -ksp_converged_use_initial_residual_norm");
  Vector x = solver.make_vector();
  for (int step = 0; step < 8; ++step)
    EXPECT_TRUE(solver.solve(vector_of(x.layout(), sines(100)), x).converged()) << step;
  EXPECT_LT(a.relative_residual(sines(100), entries_of(x)), 1e-13);
}

TEST_P(ManySolves, RefuseABadGuessOption) {
  const auto error = [&](const std::string& options) {
    return error_of([&] { description_of(context(), tridiagonal(9), options); });
  };
  EXPECT_THAT(error("-ksp_guess_type fischer -ksp_guess_fischer_model 2,0"),
              HasSubstr("a size from 1"));
  EXPECT_THAT(error("-pc_type ksp -ksp_ksp_guess_type fischer"),
              HasSubstr("inside a preconditioner"));
}

using ManyInC = CApiTest;
KRAIT_RUN_ON_EACH_BACKEND(ManyInC);

TEST_P(ManyInC, RightHandSidesLieOneAfterAnother) {
  make_solver("-ksp_rtol 1e-12");
  const std::vector<double> b{1, 4, 2, 8, 3, -2};
  x.resize(6);
  std::vector<krait_result> results(3);
  ASSERT_EQ(krait_solver_solve_many(solver, 3, b.data(), x.data(), KRAIT_HOST, results.data()),
            KRAIT_OK);
  EXPECT_THAT(x, near({1, 2, 2, 4, 1, 0}, 1e-12));
  EXPECT_EQ(results[2].converged, 1);
  EXPECT_EQ(krait_solver_solve_many(solver, -1, b.data(), x.data(), KRAIT_HOST, results.data()),
            KRAIT_BAD_INPUT);
}

TEST_P(ManyInC, SoDoTheSystemsOfABatch) {
  columns = {0, 1, 0, 1};
  krait_batch* batch = nullptr;
  ASSERT_EQ(krait_batch_create(handle, &csr, "-ksp_rtol 1e-12", nullptr, &batch), KRAIT_OK);
  values = {3, -1, -2, 3, 1, 1, 1, 1};
  const std::vector<double> b{1, 4, 1, 2};
  x.resize(4);
  std::vector<krait_result> results(2);
  EXPECT_EQ(
      krait_batch_solve(batch, 2, values.data(), b.data(), x.data(), KRAIT_HOST, results.data()),
      KRAIT_OK);
  EXPECT_THAT(std::vector({x[0], x[1]}), near({1, 2}, 1e-11));
  EXPECT_STREQ(results[0].reason_name, "CONVERGED_RTOL");
  EXPECT_EQ(results[1].converged, 0);
  krait_batch_destroy(batch);
}

}  // namespace
}  // namespace krait::test
