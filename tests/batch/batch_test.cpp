#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <string>
#include <vector>

#include "support/backend.hpp"
#include "support/reference.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;

KRAIT_ON_EACH_BACKEND(Batches);

/// Systems with the pattern of one, whose entries may repeat and are in no order within a row.
struct Systems {
  explicit Systems(const Triplets& model)
      : pattern(model), order(model.values.size()), offsets(model.height + 1) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int p) { return model.rows[p]; });
    for (const int p : order) {
      ++offsets[model.rows[p] + 1];
      columns.push_back(model.columns[p]);
    }
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  }

  void add(const Triplets& a, const std::vector<double>& right_side) {
    for (const int p : order) values.push_back(a.values[p]);
    b.insert(b.end(), right_side.begin(), right_side.end());
    matrices.push_back(a);
  }

  template <class T = double>
  std::vector<BatchResult> solve(const Context& context, const std::string& options) {
    x.resize(b.size(), 99);
    std::vector<T> solutions(x.begin(), x.end());
    std::vector results = BatchSolver<T>(context, offsets, columns, options)
                              .solve(std::vector<T>(values.begin(), values.end()),
                                     std::vector<T>(b.begin(), b.end()), solutions);
    x.assign(solutions.begin(), solutions.end());
    return results;
  }

  /// Relative, with b and x divided by `unit` first.
  double residual(std::size_t k, double unit = 1) const {
    const auto part = [&](const std::vector<double>& all) {
      const auto first = all.begin() + static_cast<std::ptrdiff_t>(k * pattern.height);
      std::vector own(first, first + pattern.height);
      for (double& entry : own) entry /= unit;
      return own;
    };
    return matrices[k].relative_residual(part(b), part(x));
  }

  Triplets pattern;
  std::vector<int> order;
  std::vector<int> offsets;
  std::vector<int> columns;
  std::vector<Triplets> matrices;
  std::vector<double> values;
  std::vector<double> b;
  std::vector<double> x;
};

Systems shifted_copies(const Triplets& model, int count) {
  Random random(count);
  Systems systems(model);
  for (int k = 0; k < count; ++k) {
    Triplets a = model;
    for (std::size_t p = 0; p < a.values.size(); ++p) {
      if (a.rows[p] == a.columns[p]) a.values[p] *= 1.5 + (random.real() / 2);
    }
    systems.add(a, random.reals(a.height));
  }
  return systems;
}

TEST_P(Batches, EachMethodSolvesEachSystem) {
  for (const int side : {1, 2, 3, 7, 12}) {
    for (const std::string options :
         {"-ksp_type cg", "-ksp_type cg -pc_type none", "-ksp_type bcgs", "-ksp_type gmres",
          "-ksp_type gmres -pc_type none -ksp_gmres_restart 4"}) {
      SCOPED_TRACE(options + " on " + std::to_string(side));
      Systems systems = shifted_copies(
          convection_diffusion(side, options.starts_with("-ksp_type cg") ? 0 : 1), 37);
      for (std::size_t k = 0;
           const BatchResult& result : systems.solve(context(), options + " -ksp_rtol 1e-10")) {
        EXPECT_TRUE(result.converged()) << to_string(result.reason);
        EXPECT_LT(systems.residual(k++), 1.001e-10);
      }
      for (std::size_t k = 0;
           const BatchResult& result : systems.solve<float>(context(), options)) {
        EXPECT_TRUE(result.converged()) << to_string(result.reason);
        EXPECT_LT(systems.residual(k++), 2e-5);
      }
    }
  }
}

TEST_P(Batches, TakeTheIterationsOfALinearSolver) {
  if (context().ranks() > 1) GTEST_SKIP() << "a batch is on one rank";
  Systems systems = shifted_copies(convection_diffusion(10, 0), 1);
  for (const std::string method : {"cg", "bcgs", "gmres"}) {
    const std::string options = "-pc_type jacobi -ksp_rtol 1e-9 -ksp_type " + method;
    LinearSolver solver(systems.matrices[0].assemble(context()),
                        options + " -ksp_norm_type unpreconditioned");
    Vector x = solver.make_vector();
    EXPECT_NEAR(systems.solve(context(), options)[0].iterations,
                solver.solve(vector_of(x.layout(), systems.b), x).iterations, 1);
  }
}

TEST_P(Batches, EachSystemHasItsOwnReason) {
  const Triplets good = tridiagonal(20);
  Triplets not_a_number = good;
  not_a_number.values[7] = std::numeric_limits<double>::quiet_NaN();
  Triplets zero = good;
  std::ranges::fill(zero.values, 0);
  for (const std::string method : {"-ksp_type cg", "-ksp_type bcgs", "-ksp_type gmres"}) {
    SCOPED_TRACE(method);
    Systems systems(good);
    systems.add(not_a_number, sines(20));
    systems.add(zero, sines(20));
    systems.add(good, std::vector(20, 0.0));
    systems.add(good, sines(20, 1e-200));
    systems.add(good, sines(20, 1e200));
    const std::vector results = systems.solve(context(), method);
    EXPECT_EQ(results[0].reason, LinearReason::diverged_nanorinf);
    EXPECT_FALSE(results[1].converged());
    EXPECT_EQ(results[2].reason, LinearReason::converged_atol);
    EXPECT_LT(systems.residual(3, 1e-200), 1e-5);
    EXPECT_LT(systems.residual(4, 1e200), 1e-5);
    EXPECT_EQ(systems.solve(context(), method + " -ksp_initial_guess_nonzero")[4].iterations, 0);
    EXPECT_EQ(systems.solve(context(), method + " -ksp_max_it 1")[4].reason,
              LinearReason::diverged_its);
  }
}

TEST_P(Batches, CgBreaksDownForTheReasonsOfALinearSolver) {
  // The first has (p, A p) = 0, and the second has (r, B r) = 0.
  Systems systems(dense({{1, 1}, {1, 1}}));
  systems.add(dense({{1, 1}, {1, 1}}), {1, -1});
  systems.add(dense({{1, 2}, {2, -1}}), {1, 1});
  const std::vector results = systems.solve(context(), "-ksp_type cg");
  EXPECT_EQ(results[0].reason, LinearReason::diverged_indefinite_mat);
  EXPECT_EQ(results[1].reason, LinearReason::diverged_breakdown);
}

TEST_P(Batches, NeverCallAWrongAnswerConverged) {
  Random random(61);
  int solved = 0;
  for (int round = 0; round < 30; ++round) {
    const int order = 1 + random.below(12);
    Triplets a = random_dominant_matrix(random, order, 4);
    Systems systems(a);
    for (int k = 0; k < 20; ++k) {
      for (double& value : a.values)
        value = random.below(4) == 0 ? 0 : random.real() * std::pow(10, random.below(k + 1) / 4);
      systems.add(a, random.reals(order));
    }
    for (const std::string method : {"cg", "bcgs", "gmres"}) {
      const std::vector results =
          systems.solve(context(), "-ksp_max_it 200 -ksp_rtol 1e-6 -ksp_type " + method);
      for (std::size_t k = 0; k < results.size(); ++k) {
        if (!results[k].converged()) continue;
        EXPECT_LT(systems.residual(k), 2e-6) << method;
        ++solved;
      }
    }
  }
  EXPECT_GT(solved, 300);
}

TEST_P(Batches, ASystemWithNoSolutionFailsEvenFromItsLastIterate) {
  Random random(7);
  Systems systems(dense({{1, 1}, {1, 1}}));
  for (int k = 0; k < 3000; ++k) {
    const double u = 1 + random.below(4);
    const double v = 1 + random.below(4);
    const double along = random.below(100) / 10.0;
    systems.add(dense({{u * u, u * v}, {u * v, v * v}}),
                {(along * u) + (v / 10), (along * v) - (u / 10)});
  }
  for (const std::string method : {"cg", "bcgs", "gmres"}) {
    for (const std::string guess : {"", " -ksp_initial_guess_nonzero"}) {
      const std::vector results =
          systems.solve(context(), "-ksp_max_it 50 -ksp_type " + method + guess);
      EXPECT_EQ(std::ranges::count_if(results, &BatchResult::converged), 0) << method << guess;
    }
  }
}

/// A batch in float is checked in double, which sees what rounding hides from float.
TEST_P(Batches, RoundingHidesNoResidual) {
  Random random(8);
  Systems systems(dense({{1, 1}, {1, 1}}));
  const auto rounded = [](double number) -> double { return static_cast<float>(number); };
  for (int k = 0; k < 2000; ++k) {
    const double nearly_one = rounded(1 - std::pow(10, -1 - random.below(6)));
    systems.add(dense({{1, nearly_one}, {nearly_one, 1}}),
                {rounded(random.real()), rounded(random.real())});
  }
  for (const std::string method : {"cg", "bcgs", "gmres"}) {
    const std::vector results = systems.solve<float>(context(), "-ksp_type " + method);
    EXPECT_GT(std::ranges::count_if(results, &BatchResult::converged), 600) << method;
    for (std::size_t k = 0; k < results.size(); ++k) {
      if (!results[k].converged()) continue;
      EXPECT_LT(systems.residual(k), 1.001e-5) << method << k;
    }
  }
}

/// The guess is exact, and its rounding level is 2.83 epsilon / d times |b|.
TEST_P(Batches, AllowAsMuchRoundingAsASingleSolve) {
  const auto expect_verdict = [&](double d, const std::string& options, bool converges) {
    SCOPED_TRACE(testing::Message() << d << ' ' << options);
    const Triplets a = dense({{1, 1}, {1, 1 + d}});
    Systems systems(a);
    systems.add(a, {0, 1});
    systems.x = {-1 / d, 1 / d};
    EXPECT_EQ(solve(context(), a, {0, 1}, "-pc_type none " + options, systems.x).converged(),
              converges);
    EXPECT_EQ(systems.solve(context(), "-ksp_initial_guess_nonzero " + options)[0].converged(),
              converges);
  };
  expect_verdict(0x1p-45, "", true);                // 2%
  expect_verdict(0x1p-47, "", false);               // 9%
  expect_verdict(0x1p-47, "-ksp_rtol 0.1", true);   // 9%
  expect_verdict(0x1p-49, "-ksp_rtol 0.1", false);  // 35%
}

/// (1 + e) (1 - e) = 1 - e^2, which rounds to 1.
TEST_P(Batches, TheResidualIsExactWhereItsTermsAreNot) {
  const double e = 0x1p-40;
  const auto residual = [&]<class T>(T a, T x, T b) {
    const BatchSolver<T> batch(context(), std::vector{0, 1}, std::vector{0},
                               "-ksp_initial_guess_nonzero");
    return batch.solve({&a, 1}, {&b, 1}, {&x, 1})[0].true_residual_norm;
  };
  EXPECT_EQ(residual(1 + e, 1 - e, 1.0), e * e);
#if KRAIT_WITH_COMPLEX
  using C = Complex<double>;
  EXPECT_EQ(residual(C(1 + e, 1 + e), C(1 - e, 1 - e), C(0, 2)), 2 * e * e);
#endif
}

TEST_P(Batches, TheSizeOfAChangesOnlyTheSizeOfX) {
  Systems systems(tridiagonal(9));
  for (const double size : {1e-200, 1.0, 1e200})
    systems.add(tridiagonal(9, -size, 2 * size, -size), sines(9));
  for (const std::string method : {"cg", "bcgs", "gmres"}) {
    for (const std::string pc : {" -pc_type none", " -pc_type jacobi"}) {
      for (std::size_t k = 0;
           const BatchResult& result : systems.solve(context(), "-ksp_type " + method + pc)) {
        EXPECT_TRUE(result.converged()) << method << pc;
        EXPECT_LT(systems.residual(k++), 1.001e-5) << method << pc;
      }
    }
  }
}

TEST_P(Batches, RefuseBadInput) {
  Systems systems = shifted_copies(tridiagonal(5), 2);
  EXPECT_THAT(error_of([&] { systems.solve(context(), "-pc_type ilu"); }), HasSubstr("jacobi"));
  systems.values.pop_back();
  EXPECT_THAT(error_of([&] { systems.solve(context(), ""); }), HasSubstr("has 13 values"));
  systems.columns[3] = 5;
  EXPECT_THAT(error_of([&] { systems.solve(context(), ""); }), HasSubstr("column"));
}

/// A chain under a load, whose ends a penalty holds at 0.7.
Systems chain_with_penalty(int order, double penalty) {
  Triplets a = tridiagonal(order);
  std::vector b(order, 0.25);
  for (std::size_t p = 0; p < a.values.size(); ++p) {
    if (a.rows[p] != a.columns[p] || a.rows[p] % (order - 1) != 0) continue;
    a.values[p] = penalty;
    b[a.rows[p]] = 0.7 * penalty;
  }
  Systems systems(a);
  systems.add(a, b);
  return systems;
}

TEST_P(Batches, PenaltyRowsHideNoOthers) {
  std::vector<double> exact(20);
  for (int i = 0; i < 20; ++i) exact[i] = 0.7 + (i * (19 - i) / 8.0);
  for (const std::string method : {"-ksp_type cg", "-ksp_type bcgs", "-ksp_type gmres"}) {
    for (const double penalty : {1e12, 1e30}) {
      SCOPED_TRACE(testing::Message() << method << ' ' << penalty);
      Systems systems = chain_with_penalty(20, penalty);
      EXPECT_TRUE(systems.solve(context(), method)[0].converged());
      EXPECT_THAT(systems.x, near(exact, 1e-2));
      EXPECT_TRUE(systems.solve<float>(context(), method)[0].converged());
      EXPECT_THAT(systems.x, near(exact, 1e-2));
    }
  }
  // In float, the rounding of x leaves the inner rows a residual of 300 times the tolerance.
  EXPECT_EQ(chain_with_penalty(400, 1e7).solve<float>(context(), "-ksp_type cg")[0].reason,
            LinearReason::diverged_true_residual);
}

TEST_P(Batches, AResidualThatUnderflowsInFloatIsNotZero) {
  const float a = 0.3F;
  const float b = 1e-44F;
  float x = 0;
  const BatchSolver<float> batch(context(), std::vector{0, 1}, std::vector{0});
  const BatchResult result = batch.solve({&a, 1}, {&b, 1}, {&x, 1})[0];
  EXPECT_FALSE(result.converged());
  EXPECT_DOUBLE_EQ(result.true_residual_norm, std::abs(b - (double{a} * x)));
}

}  // namespace
}  // namespace krait::test
