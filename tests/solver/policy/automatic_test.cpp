// -pc_type auto

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "support/applications.hpp"
#include "support/full.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

KRAIT_ON_EACH_BACKEND(Automatic);

struct Chosen : Solved {
  Description description;
};

/// For b = A s, where s has sines.
Chosen choose_and_solve(const Context& context, const Triplets& a,
                        const std::string& options = "-pc_type auto", int block_size = 1) {
  const std::vector<double> b = a.times(sines(a.width));
  LinearSolver solver(a.assemble(context, RowLayout(context, a.height, block_size)),
                      "-ksp_rtol 1e-8 " + options);
  Vector x = solver.make_vector();
  SolveResult result = solver.solve(vector_of(x.layout(), b), x);
  Chosen chosen{{std::move(result), entries_of(x)}, solver.describe()};
  EXPECT_TRUE(chosen.converged()) << options;
  if (options.find("minres") == std::string::npos) {
    EXPECT_LT(a.relative_residual(b, chosen.x), 1.01e-8) << chosen.description.text();
  }
  return chosen;
}

/// It looks definite, and is far from it.
Triplets shifted_membrane(double shift) {
  Triplets a = convection_diffusion(50, 0);
  for (int i = 0; i < a.height; ++i) a.add(i, i, -shift);
  return a;
}

TEST_P(Automatic, ChoosesByTheKindOfMatrixAndPrintsOptionsThatDoTheSame) {
  struct Case {
    Triplets a;
    const char* choice;
    int block_size = 1;
  };
  Random random(180);
  Triplets shuffled = random_dominant_matrix(random, 2500, 3);
  for (int& row : shuffled.rows) row = (row + 1) % 2500;
  for (const auto& [a, choice, block_size] :
       std::vector<Case>{{convection_diffusion(50, 0), "gamg"},
                         {convection_diffusion(50, 0), "gamg", 2},
                         {free_grid(50), "gamg"},
                         {recirculation(50), "air"},
                         {shifted_membrane(-5), "jacobi"},
                         {stokes_in_a_box(30), "fieldsplit"},
                         {pressure_and_saturation(40), "cpr", 2},
                         {shuffled, "lu"},
                         {convection_diffusion(10, 1), "lu"},
                         {constrained_membrane(30, true), "cholesky"}}) {
    const bool is_direct = choice == std::string("lu") || choice == std::string("cholesky");
    const Chosen chosen = choose_and_solve(
        context(), a, is_direct ? "-pc_type auto" : "-pc_type auto -pc_auto_direct off",
        block_size);
    EXPECT_EQ(chosen.description.at("pc/auto/type"), choice);
    EXPECT_EQ(chosen.description.at("pc/type"), choice);
    EXPECT_FALSE(chosen.description.has("pc/auto/given_up")) << choice;
    const Chosen same =
        choose_and_solve(context(), a, chosen.description.at("pc/auto/options"), block_size);
    EXPECT_EQ(same.iterations, chosen.iterations) << choice;
    EXPECT_THAT(same.x, near(chosen.x, 1e-11)) << choice;
  }
}

TEST_P(Automatic, TakesClassicalMultigridForAnisotropyAcrossTheMesh) {
  const Description rotated = choose_and_solve(context(), rotated_anisotropy(50)).description;
  EXPECT_THAT(rotated.at("pc/level/0/origin"), HasSubstr("extended+i"));
  EXPECT_FALSE(rotated.has("pc/auto/given_up"));
  const Description isotropic =
      choose_and_solve(context(), convection_diffusion(50, 0)).description;
  EXPECT_EQ(isotropic.at("pc/level/0/origin"), "smoothed aggregation");
}

TEST_P(Automatic, KeepsAMethodOrASideThatIsNamed) {
  for (const std::string method : {"bcgs", "minres", "bicg", "preonly", "lsqr"}) {
    const Chosen chosen =
        choose_and_solve(context(), shifted_membrane(-0.5), "-pc_type auto -ksp_type " + method);
    EXPECT_EQ(chosen.description.at("ksp/type"), method);
  }
  const auto side_taken = [&](const Triplets& a, const std::string& side) {
    return choose_and_solve(context(), a, "-pc_type auto -ksp_pc_side " + side)
        .description.at("ksp/side");
  };
  EXPECT_EQ(side_taken(convection_diffusion(50, 0), "right"), "right");
  EXPECT_EQ(side_taken(convection_diffusion(5, 1), "left"), "left");
}

TEST_P(Automatic, MovesOnToADirectSolveAndRemembersIt) {
  const Triplets a = shifted_membrane(0.3);
  CsrMatrix matrix = a.assemble(context());
  LinearSolver solver(matrix, "-pc_type auto -ksp_rtol 1e-10");
  std::vector<int> seen;
  solver.set_monitor([&](int iteration, double /*norm*/) { seen.push_back(iteration); });
  const Vector b = vector_of(matrix.shape().rows, a.times(sines(2500)));
  Vector x = matrix.make_vector();
  const SolveResult first = solver.solve(b, x);
  EXPECT_TRUE(first.converged());
  EXPECT_THAT(entries_of(x), near(sines(2500), 1e-8));
  const Description description = solver.describe();
  EXPECT_EQ(description.at("pc/auto/given_up/0/type"), "gamg");
  EXPECT_THAT(description.at("pc/auto/given_up/0/cause"), StartsWith("DIVERGED_"));
  EXPECT_EQ(description.at("pc/auto/type"), "cholesky");
  EXPECT_EQ(description.at("pc/type"), "cholesky");
  EXPECT_TRUE(std::ranges::is_sorted(seen));
  EXPECT_EQ(seen.back(), first.iterations);

  for (double& value : matrix.update_values()) value *= 2;
  EXPECT_EQ(solver.solve(b, x).iterations, 1);
  EXPECT_THAT(entries_of(x), near(sines(2500, 0.5), 1e-8));
}

TEST_P(Automatic, GoesOnFromTheXThatAStalledSolverLeft) {
  // A damping this small leaves Richardson's method too slow with any preconditioner.
  const Triplets a = shifted_membrane(-5);
  LinearSolver solver(a.assemble(context()),
                      "-pc_type auto -ksp_type richardson -ksp_richardson_scale 0.002");
  std::vector<double> norms;
  solver.set_monitor([&](int /*iteration*/, double norm) { norms.push_back(norm); });
  Vector x = solver.make_vector();
  const SolveResult result = solver.solve(solver.make_vector(1), x);
  EXPECT_EQ(solver.describe().at("pc/auto/given_up/0/type"), "jacobi");
  EXPECT_THAT(solver.describe().at("pc/auto/given_up/0/cause"), StartsWith("it stalled"));
  EXPECT_TRUE(std::ranges::is_sorted(norms, std::greater()));
  EXPECT_FALSE(result.converged());
  EXPECT_THAT(result.warning, HasSubstr("has failed too"));
}

// Damping slows Richardson's method to about 80 iterations a digit with any preconditioner, and the
// patience is 60. Jacobi's iterations are then the cheapest, and factors in space cost far more.
TEST_P(Automatic, KeepsAStalledSolverIfAnotherOrTheFactorsWouldCostMore) {
  constexpr int side = 41;
  constexpr int rows = side * side * side;
  Triplets a{.height = rows, .width = rows};
  for (int row = 0; row < rows; ++row) {
    a.add(row, row, 100);
    for (const int step : {1, side, side * side}) {
      if (row >= step) a.add(row, row - step, -2);
      if (row + step < rows) a.add(row, row + step, -1);
    }
  }
  const Chosen chosen = choose_and_solve(
      context(), a, "-pc_type auto -ksp_type richardson -ksp_richardson_scale 0.03");
  EXPECT_GT(chosen.iterations, 8 * 60);
  EXPECT_FALSE(chosen.description.has("pc/auto/given_up"));
  EXPECT_EQ(chosen.description.at("pc/type"), "jacobi");
}

TEST_P(Automatic, ChoosesAgainWhenNewValuesLoseTheirSymmetry) {
  CsrMatrix matrix = convection_diffusion(20, 0).assemble(context());
  LinearSolver solver(matrix, "-pc_type auto");
  Vector x = matrix.make_vector();
  for (const double wind : {0.0, 3.0}) {
    const Triplets a = convection_diffusion(20, wind);
    matrix.set_values(Triplets::share<double>(context(), a.values));
    solver.solve(vector_of(x.layout(), a.times(sines(400))), x);
    EXPECT_THAT(entries_of(x), near(sines(400), 1e-12));
  }
}

TEST_P(Automatic, FactorsAItselfIfTheOtherMatrixIsOfNoUse) {
  const Triplets a = shifted_membrane(1.3);
  LinearSolver solver(a.assemble(context()), "-pc_type auto");
  solver.set_preconditioner_matrix(tridiagonal(2500, 0, 1, 0).assemble(context()));
  Vector x = solver.make_vector();
  EXPECT_TRUE(solver.solve(vector_of(x.layout(), sines(2500)), x).converged());
  EXPECT_THAT(solver.describe().at("pc/auto/options"), HasSubstr("-pc_ignore_pmat"));
}

TEST_P(Automatic, SolvesASingularSystemOnlyIfItIsConsistent) {
  const Triplets a = free_grid(20);
  EXPECT_THAT(choose_and_solve(context(), a).description.at("pc/auto/reason"),
              StartsWith("the matrix is singular"));
  const Solved solved = solve(context(), a, std::vector<double>(400, 1), "-pc_type auto");
  EXPECT_FALSE(solved.converged());
  EXPECT_LT(solved.iterations, 200);
}

TEST_P(Automatic, AFailureLeavesTheBestXAndSpoilsNoLaterSolve) {
  Triplets a = convection_diffusion(50, 0);
  CsrMatrix matrix = a.assemble(context());
  LinearSolver solver(matrix, "-pc_type auto -ksp_rtol 1e-8 -ksp_initial_guess_nonzero");
  Vector x = matrix.make_vector();
  const std::vector<double> b = sines(2500);
  for (const double first : {std::numeric_limits<double>::quiet_NaN(), a.values[0]}) {
    a.values[0] = first;
    matrix.set_values(Triplets::share<double>(context(), a.values));
    x.fill(1e9);
    EXPECT_EQ(solver.solve(vector_of(x.layout(), b), x).converged(), std::isfinite(first));
  }
  EXPECT_LT(a.relative_residual(b, entries_of(x)), 1.01e-8);
  EXPECT_EQ(solver.describe().at("pc/auto/type"), "gamg");

  const std::vector<double> outside_range(100, 1);
  EXPECT_LE(free_grid(10).relative_residual(
                outside_range, solve(context(), free_grid(10), outside_range, "-pc_type auto").x),
            1);
}

TEST_P(Automatic, SolvesAnIllConditionedWideSystem) {
  Triplets a = tridiagonal(300);
  a.width = 301;
  for (std::size_t p = 0; p < a.values.size(); ++p) a.values[p] *= std::pow(10, -a.rows[p] / 100.0);
  const CsrMatrix matrix = a.assemble(context());
  const std::vector<double> b = sines(300);
  Vector<double> x(matrix.shape().columns);
  EXPECT_TRUE(LinearSolver(matrix, "-pc_type auto")
                  .solve(vector_of(matrix.shape().rows, b), x)
                  .converged());
  EXPECT_LT(a.relative_residual(b, entries_of(x)), 1e-4);
}

TEST_P(Automatic, StopsAtTheLimitsThatItIsGiven) {
  const Triplets a = convection_diffusion(50, 0);
  LinearSolver solver(a.assemble(context()), "-pc_type auto -ksp_max_it 2");
  Vector x = solver.make_vector();
  EXPECT_EQ(solver.solve(solver.make_vector(1), x).reason, LinearReason::diverged_its);
  solver.configure("-ksp_max_it 100");
  EXPECT_EQ(solver.solve(solver.make_vector(std::numeric_limits<double>::quiet_NaN()), x).reason,
            LinearReason::diverged_nanorinf);
  solver.set_convergence_test(
      [](int /*iteration*/, double /*norm*/) { return LinearReason::diverged_dtol; });
  EXPECT_EQ(solver.solve(solver.make_vector(1), x).reason, LinearReason::diverged_dtol);
  EXPECT_FALSE(solver.describe().has("pc/auto/given_up"));
}

TEST_P(Automatic, ServesInsideAnotherPreconditionerAndWithEachScalar) {
  EXPECT_LE(iterations_to_solve(context(), convection_diffusion(50, 0),
                                "-pc_type redundant -redundant_pc_type auto"),
            15);
  for_each_scalar([&]<class T>(T) {
    Random random(181);
    const Full a = Full::random(random, 30, 30, is_complex<T>);
    const Full x = Full::random(random, 30, 1, is_complex<T>);
    EXPECT_LT(distance(solve_as<T>(context(), a, a * x, "-pc_type auto").x, x), 1e4 * epsilon<T>);
  });
}

TEST_P(Automatic, IsWhatAFailureSuggests) {
  EXPECT_THAT(solve(context(), convection_diffusion(20, 0), sines(400), "-ksp_max_it 2").warning,
              HasSubstr("-pc_type auto"));

  // No solver can mend this.
  for (const char* options : {"", "-pc_type auto"}) {
    EXPECT_EQ(solve(context(), tridiagonal(3), {0, std::nan(""), 4}, options).warning,
              "the norm of the right-hand side is NaN or Inf");
  }

  // Each remedy that the message gives must work.
  const Triplets a = constrained_membrane(30, true);
  for (const char* options : {"", "-pc_type gamg"}) {
    const std::string message = error_of([&] { solve(context(), a, sines(a.height), options); });
    EXPECT_THAT(message, AllOf(HasSubstr("use -pc_type auto"), Not(HasSubstr("shift_type")),
                               Not(HasSubstr("jacobi"))));
  }
}

}  // namespace
}  // namespace krait::test
