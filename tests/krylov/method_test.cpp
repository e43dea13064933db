// What holds for every Krylov method.

#include <cmath>
#include <limits>
#include <map>
#include <string>

#include "support/program.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Reals = std::vector<double>;
using Words = std::vector<std::string>;

KRAIT_ON_EACH_BACKEND(Methods);

/// Its eigenvalues lie between 0.2 and 1.8, so even Richardson's method needs no preconditioner.
Triplets tame_matrix(double wind) {
  Triplets a = convection_diffusion(6, wind);
  for (int i = 0; i < a.height; ++i) a.add(i, i, 0.8 + (0.1 * (i % 3)));
  for (double& value : a.values) value /= 5 + wind;
  return a;
}

TEST_P(Methods, EachSolvesWithEachPreconditioner) {
  const Reals b = Random(20).reals(36);
  for (const std::string& method : all_methods()) {
    const Triplets a = tame_matrix(needs_symmetry(method) ? 0 : 0.3);
    Words preconditioners{"none",
                          "jacobi",
                          "pbjacobi -mat_block_size 3",
                          "sor",
                          "sor -pc_sor_ordering_type multicolor",
                          "ilu",
                          "ilu -pc_factor_levels 1",
                          "ilu -pc_factor_mat_ordering_type multicolor",
                          "icc",
                          "fsai",
                          "hypre -pc_hypre_boomeramg_max_coarse_size 5",
                          "bjacobi"};
    if (!needs_symmetry(method) && method != "bicg")
      preconditioners.insert(preconditioners.end(), {"asm", "air -pc_air_coarse_eq_limit 5"});
    if (method == "bicg") std::erase(preconditioners, "fsai");  // it has no transpose here
    for (const std::string& preconditioner : preconditioners) {
      const std::string options = options_for(method, preconditioner);
      SCOPED_TRACE(options);
      const Solved solved = solve(context(), a, b, options + "-ksp_rtol 1e-9");
      EXPECT_TRUE(solved.converged());
      EXPECT_LT(a.relative_residual(b, solved.x), 1e-8);
      EXPECT_NEAR(solved.true_residual_norm / norm_of(b), a.relative_residual(b, solved.x), 1e-14);
    }
    EXPECT_LT(a.relative_residual(b, solve<float>(context(), a, b, options_for(method, "icc")).x),
              1e-4)
        << method;
  }
}

// The counts are those of PETSc 3.18, with b = A (1, ..., 1).
TEST_P(Methods, TakePetscsIterations) {
  const auto iterations = [&](double wind, const std::string& options) {
    const Triplets a = convection_diffusion(20, wind);
    return solve(context(), a, a.times(Reals(400, 1)),
                 "-ksp_rtol 1e-8 -pc_type jacobi -ksp_type " + options)
        .iterations;
  };
  EXPECT_NEAR(iterations(0.5, "bicg"), 65, 1);
  EXPECT_NEAR(iterations(0.5, "bcgsl"), 42, 3);
  EXPECT_NEAR(iterations(0.5, "bcgsl -ksp_bcgsl_ell 4"), 44, 4);
  EXPECT_NEAR(iterations(0.5, "gcr -ksp_gcr_restart 10"), 114, 1);
  EXPECT_NEAR(iterations(0.5, "lgmres -ksp_gmres_restart 10"), 107, 21);
  EXPECT_NEAR(iterations(0.5, "lsqr -pc_type none"), 212, 4);
  for (const char* method : {"fcg", "fcg -ksp_fcg_mmax 3",
                             "fcg -ksp_fcg_mmax 3 -ksp_fcg_truncation_type standard", "pipecg"}) {
    EXPECT_NEAR(iterations(0, method), 38, 1) << method;
  }
}

TEST_P(Methods, BicgSaysIfItFailedForLackOfATransposedPreconditioner) {
  const auto warning = [&](const std::string& type) {
    return solve(context(), convection_diffusion(10, 1), sines(100),
                 "-ksp_max_it 2 -ksp_type bicg -pc_type " + type)
        .warning;
  };
  EXPECT_THAT(warning("sor -pc_sor_forward"), HasSubstr("bicg needs the transpose"));
  EXPECT_THAT(warning("sor"), testing::Not(HasSubstr("transpose")));
}

TEST_P(Methods, LooseGmresMakesUpForShortCycles) {
  const Triplets a = convection_diffusion(30, 0);
  const auto iterations = [&](const std::string& method) {
    return iterations_to_solve(context(), a,
                               "-pc_type none -ksp_gmres_restart 6 -ksp_type " + method);
  };
  EXPECT_EQ(iterations("lgmres -ksp_lgmres_augment 0"),
            iterations("gmres -ksp_gmres_one_pass off"));
  EXPECT_LT(iterations("lgmres"), 0.6 * iterations("gmres"));
}

TEST_P(Methods, FlexibleOnesTakeAPreconditionerThatVaries) {
  for (const std::string method : {"fgmres", "gcr", "fcg"}) {
    EXPECT_LE(iterations_to_solve(
                  context(), convection_diffusion(20, 0),
                  "-pc_type ksp -ksp_ksp_type cg -ksp_pc_type none -ksp_ksp_rtol 0.1 -ksp_type " +
                      method),
              9);
  }
}

/// The norm that `way` names, of r, where B is Jacobi.
double norm_by(const std::string& way, const Triplets& a, const Reals& r) {
  const std::map<std::string, double> powers{
      {"preconditioned", 1}, {"natural", 0.5}, {"unpreconditioned", 0}};
  Reals diagonal(a.height);
  for (std::size_t p = 0; p < a.rows.size(); ++p) {
    diagonal[a.rows[p]] += a.rows[p] == a.columns[p] ? a.values[p] : 0;
  }
  Reals scaled = r;
  for (int i = 0; i < a.height; ++i) scaled[i] /= std::pow(diagonal[i], powers.at(way));
  return norm_of(scaled);
}

TEST_P(Methods, TestTheNormThatIsAskedForFromAnyGuess) {
  const Triplets a = tame_matrix(0);
  Random random(21);
  const Reals b = random.reals(36);
  const Reals guess = random.reals(36);
  const Words both{"preconditioned", "unpreconditioned"};
  const std::map<std::string, Words> ways{
      {"gmres", both},
      {"fgmres", {"unpreconditioned"}},
      {"pgmres", both},
      {"bcgs", both},
      {"cg", {"preconditioned", "unpreconditioned", "natural"}},
      {"minres", {"natural"}},
      {"lgmres", both},
      {"gcr", {"unpreconditioned"}},
      {"bicg", both},
      {"bcgsl", both},
      {"lsqr", {"unpreconditioned"}},
      {"fcg", {"preconditioned", "unpreconditioned", "natural"}},
      {"pipecg", {"preconditioned", "unpreconditioned", "natural"}},
      {"richardson", both},
      {"chebyshev", both}};
  for (const auto& [method, norms] : ways) {
    for (const std::string& norm : norms) {
      const std::string options = options_for(method, "jacobi") + "-ksp_norm_type " + norm;
      SCOPED_TRACE(options);
      const Solved solved = solve(context(), a, b, options, guess);
      Reals r = a.times(solved.x);
      for (int i = 0; i < a.height; ++i) r[i] -= b[i];
      EXPECT_NEAR(solved.residual_norm / norm_by(norm, a, r), 1, 1e-7);
      EXPECT_LE(solved.residual_norm, 1e-5 * norm_by(norm, a, b));

      const std::string sooner = options + " -ksp_max_it " + std::to_string(solved.iterations - 1);
      EXPECT_GT(solve(context(), a, b, sooner, guess).residual_norm, 1e-5 * norm_by(norm, a, b));
    }
  }
  const Solved bounded =
      solve(context(), a, b, options_for("tfqmr", "jacobi") + "-ksp_pc_side right", guess);
  EXPECT_LE(bounded.true_residual_norm, bounded.residual_norm);
  EXPECT_LE(bounded.residual_norm, 1e-5 * norm_of(b));
}

TEST_P(Methods, RefuseASideOrNormThatTheyLack) {
  for (const char* options :
       {"-ksp_type cg -ksp_pc_side right", "-ksp_type fgmres -ksp_pc_side left",
        "-ksp_norm_type natural", "-ksp_pc_side right -ksp_norm_type preconditioned"}) {
    EXPECT_THAT(error_of([&] { solve(context(), tridiagonal(3), {1, 1, 1}, options); }),
                HasSubstr("It takes: "));
  }
}

TEST_P(Methods, StopAfterExactlyTheIterationsAllowedAndKeepTheirProgress) {
  const Triplets a = tame_matrix(0);
  const Reals b(36, 1);
  for (const std::string& method : all_methods()) {
    SCOPED_TRACE(method);
    const std::string options = options_for(method, "none") + "-ksp_max_it 3 -ksp_rtol 1e-12";
    const Solved tested = solve(context(), a, b, options);
    EXPECT_EQ(tested.reason, LinearReason::diverged_its);
    EXPECT_EQ(tested.iterations, 3);
    EXPECT_LT(a.relative_residual(b, tested.x), 0.5);

    const Solved counted = solve(context(), a, b, options + " -ksp_norm_type none -ksp_rtol 0.9");
    EXPECT_EQ(counted.reason, LinearReason::converged_its);
    EXPECT_EQ(counted.x, tested.x);
  }
}

TEST_P(Methods, NeedNoIterationForAZeroRightHandSideOrAnExactGuess) {
  for (const std::string& method : all_methods()) {
    SCOPED_TRACE(method);
    const Solved zero = solve(context(), tridiagonal(3), {0, 0, 0}, options_for(method, "jacobi"));
    EXPECT_TRUE(zero.converged());
    EXPECT_EQ(zero.iterations, 0);
    EXPECT_THAT(zero.x, ElementsAre(0, 0, 0));

    const Solved exact =
        solve(context(), tridiagonal(3), {0, 0, 4}, options_for(method, "jacobi"), {1, 2, 3});
    EXPECT_TRUE(exact.converged());
    EXPECT_EQ(exact.iterations, 0);
    EXPECT_THAT(exact.x, ElementsAre(1, 2, 3));

    EXPECT_EQ(solve(context(), tridiagonal(3), {0, 0, 4}, options_for(method, "none"), {1e9, 0, 0})
                  .reason,
              LinearReason::diverged_dtol);
  }
}

TEST_P(Methods, SolveAMultipleOfTheIdentityAtOnce) {
  const Triplets twice = tridiagonal(3, 0, 2, 0);
  for (const Reals& b : {Reals{0, 4, 0}, Reals{1, 2, 3}}) {
    for (const std::string& method : adaptive_methods()) {
      const Solved solved = solve(context(), twice, b, options_for(method, "none"));
      EXPECT_TRUE(solved.converged()) << method;
      EXPECT_EQ(solved.iterations, 1) << method;
      EXPECT_LT(twice.relative_residual(b, solved.x), 1e-15) << method;
    }
    for (const char* method : {"richardson", "chebyshev", "preonly"}) {
      EXPECT_LT(
          twice.relative_residual(b, solve(context(), twice, b, options_for(method, "jacobi")).x),
          1e-5);
    }
  }
}

TEST_P(Methods, WithNoNormDoNotFailForHavingSolvedTheSystem) {
  const Triplets a = tame_matrix(0);
  const Reals b = Random(27).reals(36);
  for (const std::string& method : all_methods()) {
    const Solved solved =
        solve(context(), a, b, options_for(method, "icc") + "-ksp_norm_type none -ksp_max_it 150");
    EXPECT_TRUE(solved.converged()) << method;
    EXPECT_LT(a.relative_residual(b, solved.x), 1e-13) << method;
  }
}

TEST_P(Methods, NeverPassOffASingularSystemAsSolved) {
  for (const std::string& method : all_methods()) {
    const Solved solved = solve(context(), dense({{1, 0}, {0, 0}}), {1, 1},
                                options_for(method, "none") + "-ksp_max_it 50");
    EXPECT_FALSE(solved.converged()) << method;
    EXPECT_THAT(solved.x, all_finite()) << method;
  }
}

TEST_P(Methods, NameTheirBreakdowns) {
  const auto reason = [&](const Triplets& a, const Reals& b, const std::string& options) {
    const Solved solved = solve(context(), a, b, options);
    EXPECT_THAT(solved.x, all_finite()) << options;
    return solved.reason;
  };
  const Triplets rotation = dense({{0, 1}, {-1, 0}});
  const Triplets indefinite = dense({{2, 1}, {1, -1}});
  using enum LinearReason;
  EXPECT_EQ(reason(rotation, {1, 0}, options_for("bcgs", "none")), diverged_breakdown);
  EXPECT_EQ(reason(rotation, {1, 0}, options_for("tfqmr", "none")), diverged_breakdown);
  EXPECT_EQ(reason(indefinite, {1, 0}, options_for("cg", "none")), diverged_indefinite_mat);
  EXPECT_EQ(reason(indefinite, {1, 0}, options_for("cg", "jacobi")), diverged_indefinite_pc);
  EXPECT_EQ(reason(indefinite, {1, 0}, options_for("minres", "jacobi")), diverged_indefinite_pc);
  EXPECT_THAT(solve(context(), indefinite, {3, 0}, options_for("minres", "none")).x,
              near({1, 1}, 1e-14));
}

TEST_P(Methods, EndAtOnceOnNanOrInf) {
  for (const std::string& method : all_methods()) {
    for (const double bad : {std::nan(""), std::numeric_limits<double>::infinity()}) {
      for (const char* preconditioner : {"none", "jacobi", "ilu"}) {
        const std::string options = options_for(method, preconditioner);
        for (const Solved& solved :
             {solve(context(), tridiagonal(3), {0, bad, 4}, options),
              solve(context(), tridiagonal(3, bad), {1, 1, 1}, options),
              solve(context(), tridiagonal(3, -1, bad), {1, 1, 1}, options)}) {
          EXPECT_EQ(solved.reason, LinearReason::diverged_nanorinf) << options << bad;
          EXPECT_LE(solved.iterations, 1) << options;
          EXPECT_THAT(solved.x, all_finite()) << options;
        }
      }
    }
  }
}

TEST_P(Methods, GiveTheSameBitsUnderMonitorsAndOnASecondSolve) {
  const auto matrix = tame_matrix(0).assemble(context());
  for (const std::string& method : all_methods()) {
    SCOPED_TRACE(method);
    Vector x = matrix.make_vector();
    LinearSolver solver(matrix, options_for(method, "sor"));
    solver.solve(vector_of(x.layout(), Reals(36, std::nan(""))), x);  // which spoils the workspace
    const int iterations = solver.solve(matrix.make_vector(1), x).iterations;

    Solved watched;
    const std::string output = output_of(context(), [&] {
      watched = solve(context(), tame_matrix(0), Reals(36, 1),
                      options_for(method, "sor") + "-ksp_monitor_true_residual");
    });
    EXPECT_EQ(watched.x, entries_of(x));
    const Reals norms = numbers_after(output, "true resid norm");
    ASSERT_EQ(norms.size(), iterations + 1);
    EXPECT_NEAR(norms.back() / watched.true_residual_norm, 1, 1e-6);
  }
}

TEST_P(Methods, ChebyshevFollowsItsPolynomialAndEstimatesTheSpectrum) {
  // On [1, 3], T_k(2) is 1, 2, 7, 26, and the residual at either end is 1 over that.
  const Triplets ends = dense({{1, 0}, {0, 3}});
  const std::string options = options_for("chebyshev", "none") + "-ksp_max_it 3 ";
  EXPECT_NEAR(
      ends.relative_residual(
          {1, 1}, solve(context(), ends, {1, 1}, options + "-ksp_chebyshev_eigenvalues 1,3").x),
      1.0 / 26, 1e-15);
  EXPECT_NEAR(
      ends.relative_residual(
          {1, 1}, solve(context(), ends, {1, 1}, options + "-ksp_chebyshev_esteig 1,0,0,1").x),
      1.0 / 26, 1e-12);
  EXPECT_THAT(error_of([&] {
                solve(context(), ends, {1, 1}, "-ksp_type chebyshev -ksp_chebyshev_eigenvalues 1");
              }),
              HasSubstr("needs 2 numbers"));
}

TEST_P(Methods, FlexibleGmresTakesAPreconditionerThatVaries) {
  const Triplets a = convection_diffusion(10, 0.5);
  const Reals b(a.height, 1);
  const std::string options =
      options_for("fgmres", "bjacobi") + "-ksp_rtol 1e-10 -sub_ksp_type bcgs -sub_ksp_max_it 2";
  EXPECT_LT(a.relative_residual(b, solve(context(), a, b, options).x), 1.1e-10);
}

}  // namespace
}  // namespace krait::test
