// A solve does no work that its answer does not need, as the profile counts it.

#include <krait/profile.hpp>

#include <cmath>
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "support/link.hpp"
#include "support/program.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

struct CountedSolve : Solved {
  std::map<std::string, EventRow> events;

  int operator[](const std::string& name) const {
    return events.contains(name) ? static_cast<int>(events.at(name).count) : 0;
  }
};

class NeedlessWork : public BackendTest {
 protected:
  /// The second solve of a solver, so that no set-up is counted. SOR is not fused with any pass.
  CountedSolve count(const std::string& options, const std::vector<double>& guess = {}) {
    Context own(with_device("-log_view"));
    CountedSolve counted;
    {
      const CsrMatrix matrix = a.assemble(own);
      const RowLayout& rows = matrix.shape().rows;
      LinearSolver solver(matrix, "-pc_type sor -ksp_norm_type unpreconditioned " + options);
      solver.set_initial_guess_nonzero(!guess.empty());
      const Vector right_side = vector_of(rows, b);
      for (const char* name : {"First", "Second"}) {
        Vector x = guess.empty() ? matrix.make_vector(std::nan("")) : vector_of(rows, guess);
        const ScopedStage stage(own, name);
        static_cast<SolveResult&>(counted) = solver.solve(right_side, x);
        counted.x = entries_of(x);
      }
    }
    counted.events = events_in(output_of(own, [&] { own.finish(); }), "Second");
    EXPECT_TRUE(counted.converged()) << options;
    EXPECT_NEAR(a.relative_residual(b, counted.x) * norm_of(b), counted.true_residual_norm, 1e-12);
    return counted;
  }

  Triplets a = convection_diffusion(8, 0);
  std::vector<double> exact = sines(64);
  std::vector<double> b = a.times(exact);
};

KRAIT_RUN_ON_EACH_BACKEND(NeedlessWork);

TEST_P(NeedlessWork, OnlyIterationsApplyThePreconditionerAndTheMatrix) {
  // Each method, with its applications in an iteration and those of B after the last.
  for (const auto& [method, each, after] : {std::tuple("cg", 1, 0),
                                            {"fcg", 1, 0},
                                            {"fgmres", 1, 0},
                                            {"gcr", 1, 0},
                                            {"bcgs", 2, 0},
                                            {"gmres", 1, 1}}) {
    for (const int its : {0, 1, 5}) {
      for (const int guesses : {0, 1}) {
        SCOPED_TRACE(testing::Message() << method << ", " << its << ", " << guesses);
        const CountedSolve solved = count(std::string("-ksp_atol 1e3 -ksp_type ") + method +
                                              " -ksp_min_it " + std::to_string(its),
                                          std::vector<double>(guesses * b.size(), 0.5));
        EXPECT_EQ(solved.iterations, its);
        EXPECT_EQ(solved["PCApply"], (each * its) + (its > 0 ? after : 0));
        EXPECT_EQ(solved["MatMult"], guesses + (each * its) + 1);
        // The norms of b, of each residual that is tested, and of the true residual.
        EXPECT_EQ(solved["VecNorm"], 1 + (its + 1) + 1);
        EXPECT_EQ(solved["VecMax"], 0);
      }
    }
  }
}

TEST_P(NeedlessWork, TheFirstStepNeedsNoZerosInXAndNoCopyOfB) {
  for (const std::string method : {"cg", "fgmres", "bcgs"}) {
    const CountedSolve solved = count("-ksp_type " + method);
    EXPECT_EQ(solved["VecSet"], 0) << method;
    EXPECT_EQ(solved["VecCopy"], 0) << method;
  }
}

TEST_P(NeedlessWork, TheResidualOfAGuessIsFormedOnce) {
  for (const std::string method : {"cg", "fgmres"}) {
    for (const int its : {0, 1, 5}) {
      const CountedSolve solved =
          count("-ksp_converged_use_initial_residual_norm -ksp_atol 1e3 -ksp_type " + method +
                    " -ksp_min_it " + std::to_string(its),
                std::vector(b.size(), 0.5));
      EXPECT_EQ(solved["MatMult"], its == 0 ? 1 : its + 2) << method;
      EXPECT_EQ(solved["PCApply"], its) << method;
    }
  }
}

TEST_P(NeedlessWork, OnlyIterationsApplyThePreconditionerToAPanel) {
  if (context().ranks() > 1) GTEST_SKIP() << "a panel lives on one rank";
  for (const int its : {0, 1, 5}) {
    Context own(with_device("-log_view"));
    {
      const CsrMatrix matrix = a.assemble(own);
      LinearSolver solver(matrix,
                          "-ksp_type cg -pc_type icc -ksp_norm_type unpreconditioned -ksp_atol 1e3 "
                          "-ksp_initial_guess_nonzero -ksp_min_it " +
                              std::to_string(its));
      const std::vector right_sides(8, vector_of(matrix.shape().rows, b));
      std::vector x(8, matrix.make_vector(0.5));
      EXPECT_EQ(solver.solve_many(right_sides, x).back().iterations, its);
    }
    auto events = events_in(output_of(own, [&] { own.finish(); }), "Main Stage");
    EXPECT_EQ(events["PCApply"].count, its);
  }
}

TEST_P(NeedlessWork, AnExtremeBAfterUsualOnesFindsTheGuessIntact) {
  detail::Runtime& runtime = detail::state_of(context());
  const auto own = runtime.link;
  if (!own) runtime.link = std::make_shared<LinkOverMpi>(runtime);  // so that the host runs ahead
  const CsrMatrix matrix = a.assemble(context());
  const RowLayout& rows = matrix.shape().rows;
  for (const std::string& method : adaptive_methods()) {
    for (const std::string start : {"", "-ksp_converged_use_initial_residual_norm"}) {
      LinearSolver solver(matrix,
                          options_for(method, "jacobi") + "-ksp_initial_guess_nonzero " + start);
      std::vector<double> usual;
      for (const double unit : {1.0, 0x1p600, 0x1p-600, 1.0, 0x1p-600}) {
        Vector right_side = vector_of(rows, b);
        right_side.scale(unit);
        Vector x = matrix.make_vector(unit / 2);
        EXPECT_TRUE(solver.solve(right_side, x).converged()) << method;
        x.scale(1 / unit);
        if (usual.empty()) usual = entries_of(x);
        EXPECT_THAT(entries_of(x), near(usual, 1e-10)) << method << ' ' << unit;
      }
      EXPECT_THAT(usual, near(exact, 1e-2)) << method;
    }
  }
  runtime.link = own;
}

TEST_P(NeedlessWork, TheHostQueuesNothingPastAnEndThatItExpects) {
  detail::Runtime& runtime = detail::state_of(context());
  const auto own = runtime.link;
  if (!own) runtime.link = std::make_shared<LinkOverMpi>(runtime);
  const CsrMatrix matrix = a.assemble(context());
  const Vector right_side = vector_of(matrix.shape().rows, b);
  Vector x = matrix.make_vector();
  const auto work_of_second_solve = [&](bool waits) {
    LinearSolver solver(matrix, "-ksp_type cg -pc_type jacobi");
    if (waits) runtime.link = nullptr;
    solver.solve(right_side, x);
    const double before = runtime.device->work;
    solver.solve(right_side, x);
    return runtime.device->work - before;
  };
  const double ahead = work_of_second_solve(false);
  EXPECT_EQ(ahead, work_of_second_solve(true));
  runtime.link = own;
}

}  // namespace
}  // namespace krait::test
