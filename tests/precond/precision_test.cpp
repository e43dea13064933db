// -pc_precision single, and iterative refinement.

#include <string>

#include "support/full.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;
using Reals = std::vector<double>;

KRAIT_ON_EACH_BACKEND(SinglePrecision);
KRAIT_ON_EACH_BACKEND(Refinement);

const char* const single = " -pc_precision single";
const char* const refinement = "-ksp_type richardson -pc_precision single -pc_type ";

TEST_P(SinglePrecision, EachPreconditionerReachesDoubleAccuracyInAboutAsManySteps) {
  const Triplets a = convection_diffusion(24, 0);
  const Reals b = Random(70).reals(a.height);
  for (const std::string type :
       {"none", "jacobi", "pbjacobi -mat_block_size 3", "sor", "ilu", "icc -pc_factor_levels 1",
        "ilu -pc_factor_mat_ordering_type multicolor", "bjacobi", "gamg", "lu", "cholesky", "qr"}) {
    SCOPED_TRACE(type);
    const std::string options = "-ksp_type cg -ksp_rtol 1e-13 -pc_type " + type;
    const Solved solved = solve(context(), a, b, options + single);
    EXPECT_LT(a.relative_residual(b, solved.x), 1e-12);
    EXPECT_LE(solved.iterations, (1.15 * solve(context(), a, b, options).iterations) + 2);
  }
}

TEST_P(SinglePrecision, NoMethodEndsOnAResidualThatHasDrifted) {
  const Triplets a = convection_diffusion(20, 0);
  const Reals b = Random(71).reals(a.height);
  for (const std::string method :
       {"gmres", "gmres -ksp_pc_side right", "fgmres", "pgmres", "bcgs", "bcgs -ksp_pc_side right",
        "tfqmr", "minres", "richardson", "chebyshev"}) {
    for (const char* type : {"gamg -pc_precision single", "asm -sub_pc_precision single"}) {
      if (method == "minres" && type[0] == 'a') continue;
      const std::string options = "-ksp_rtol 1e-12 -ksp_type " + method + " -pc_type " + type;
      SCOPED_TRACE(options);
      const Solved solved = solve(context(), a, b, options);
      EXPECT_EQ(solved.reason, LinearReason::converged_rtol);
      EXPECT_LT(a.relative_residual(b, solved.x), 1e-10);
    }
  }
}

TEST_P(SinglePrecision, RoundsToSingleWhateverTheScale) {
  const auto apply = [&](double of_a, double of_b) {
    const Triplets a = tridiagonal(5, 0, 3 * of_a, 0);
    const std::string options = "-ksp_type preonly -pc_type jacobi";
    return solve(context(), a, Reals(5, of_b), options + single).x[2] * of_a / of_b;
  };
  EXPECT_EQ(apply(1, 1), 1.0F / 3);
  for (const double scale : {0x1p-300, 0x1p300}) {
    EXPECT_EQ(apply(scale, 1), 1.0F / 3);
    EXPECT_EQ(apply(1, scale), 1.0F / 3);
  }
}

TEST_P(SinglePrecision, FollowsNewValuesAndShowsInTheView) {
  auto matrix = tridiagonal(6, 0, 2, 0).assemble(context());
  LinearSolver solver(matrix, std::string("-ksp_type preonly -pc_type ilu") + single);
  const Full b = Full::of(dense({{8, 8, 8, 8, 8, 8}})).transposed();
  EXPECT_EQ(solve_with(solver, b).x(5, 0), 4.0);
  for (double& value : matrix.update_values()) value *= 2;
  EXPECT_EQ(solve_with(solver, b).x(5, 0), 2.0);
  EXPECT_EQ(solver.describe().at("pc/precision"), "single");
}

TEST_P(SinglePrecision, IsRefusedForTheProgramsOwnPreconditioner) {
  LinearSolver solver(tridiagonal(4).assemble(context()), single);
  const auto own = make_operator(solver.shape(), [](const auto& x, auto& y) { y = x; });
  EXPECT_THAT(error_of([&] { solver.set_preconditioner(own); }), HasSubstr("-pc_precision single"));
}

template <class T>
void expect_double_accuracy(const Context& context) {
  Random random(72);
  const Full half = Full::random(random, 280, 280, is_complex<T>);
  const Full x = (1.0 / 3) * Full::random(random, 280, 1, is_complex<T>);
  const Full definite = half + half.adjoint() + (60.0 * Full::identity(280));
  for (const std::string type : {"lu", "qr", "cholesky"}) {
    SCOPED_TRACE(type);
    const Full& a = type == "cholesky" ? definite : half;
    const FullySolved solved = solve_as<T>(context, a, a * x, refinement + type);
    EXPECT_TRUE(solved.converged());
    EXPECT_THAT(solved.iterations, testing::AllOf(testing::Gt(1), testing::Lt(10)));
    EXPECT_EQ(solved.warning, "");
    EXPECT_LT(distance(a * solved.x, a * x), 20 * epsilon<T>);
  }
}

TEST_P(Refinement, ReachesDoubleAccuracy) {
  expect_double_accuracy<double>(context());
#if KRAIT_WITH_COMPLEX
  expect_double_accuracy<Complex<double>>(context());
#endif
}

Full hilbert(int order) {
  Full a(order, order);
  for (int j = 0; j < order; ++j) {
    for (int i = 0; i < order; ++i) a(i, j) = 1.0 / (i + j + 1);
  }
  return a;
}

TEST_P(Refinement, FactorsInDoubleWhereSingleWillNotDo) {
  Random random(73);
  for (int order = 2; order <= 10; ++order) {  // the condition grows from 19 to 1.6e13
    SCOPED_TRACE(order);
    const Full a = hilbert(order);
    const Full b = Full::random(random, order, 1, false);
    const FullySolved solved = solve_as<double>(context(), a, b, std::string(refinement) + "lu");
    EXPECT_TRUE(solved.converged());
    EXPECT_LT(((a * solved.x) - b).norm(), 4 * epsilon<double> * a.norm() * solved.x.norm());
    if (order > 4 && order < 8) continue;  // near the border
    EXPECT_EQ(
        solved.warning.find("single precision, so it was factored in double") != std::string::npos,
        order >= 8);
  }
}

TEST_P(Refinement, KeepsToAToleranceThatIsGiven) {
  const Triplets a = convection_diffusion(8, 0.4);
  const Solved solved =
      solve(context(), a, Random(74).reals(64), std::string(refinement) + "lu -ksp_rtol 1e-4");
  EXPECT_EQ(solved.reason, LinearReason::converged_rtol);
  EXPECT_EQ(solved.iterations, 1);
}

TEST_P(Refinement, EndsWhereRoundingStopsIt) {
  Random random(75);
  const Full b = Full::random(random, 5, 1, false);
  const FullySolved refined =
      solve_as<double>(context(), hilbert(5), b, std::string(refinement) + "lu -ksp_rtol 1e-15");
  EXPECT_LT(refined.iterations, 30);
  EXPECT_THAT(refined.warning, HasSubstr("as small as rounding allows"));
  const FullySolved restarted = solve_as<double>(
      context(), hilbert(5), b, std::string("-pc_type lu -ksp_rtol 1e-14") + single);
  EXPECT_TRUE(restarted.converged());
  EXPECT_LT(restarted.iterations, 30);
}

TEST_P(Refinement, StillNamesThePivotOfASingularMatrix) {
  EXPECT_THAT(
      error_of([&] { solve(context(), free_chain(6), Reals(6), std::string(refinement) + "lu"); }),
      HasSubstr("zero pivot in column 5"));
}

}  // namespace
}  // namespace krait::test
