#include <string>
#include <vector>

#include "support/full.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr const char* direct = "-ksp_type preonly -pc_type lu";

KRAIT_ON_EACH_BACKEND(Direct);
KRAIT_ON_ONE_RANK_OF_EACH_BACKEND(DenseSolver);

TEST_P(Direct, SolvesAtOnce) {
  Random random(41);
  for (const int order : {1, 2, 7, 150}) {
    const Triplets a = random_dominant_matrix(random, order, 6);
    const std::vector<double> x = random.reals(order);
    EXPECT_THAT(solve(context(), a, a.times(x), direct).x, near(x, 1e-13));
    EXPECT_THAT(solve<float>(context(), a, a.times(x), direct).x, near(x, 1e-5));
  }
}

TEST_P(Direct, Pivots) {
  EXPECT_THAT(solve(context(), dense({{0, 1}, {1, 0}}), {1, 2}, direct).x, near({2, 1}, 0));
}

TEST_P(Direct, NamesAZeroPivotOrPinsIt) {
  const Triplets a = free_chain(6);
  const std::vector<double> b = a.times({1, 4, 9, 16, 25, 36});
  EXPECT_THAT(
      error_of([&] { solve(context(), a, b, direct); }),
      AllOf(HasSubstr("zero pivot in column 5"), HasSubstr("-pc_factor_shift_type nonzero")));
  const Solved pinned =
      solve(context(), a, b, std::string(direct) + " -pc_factor_shift_type nonzero");
  EXPECT_LT(a.relative_residual(b, pinned.x), 1e-13);
}

TEST_P(Direct, TakesRoundingForAZeroPivot) {
  const Triplets a = dense({{0.1, 0.2, 0.3}, {0.4, 0.5, 0.6}, {0.7, 0.8, 0.9}});
  EXPECT_THAT(error_of([&] { solve(context(), a, {1, 0, 0}, direct); }), HasSubstr("singular"));
}

TEST_P(Direct, RefusesALargeDenseMatrix) {
  for (const char* type :
       {"qr", "lu -pc_factor_invert", "cholesky -pc_factor_mat_solver_type dense"}) {
    EXPECT_THAT(error_of([&] {
                  solve(context(), tridiagonal(50000), std::vector(50000, 1.0),
                        options_for("preonly", type));
                }),
                HasSubstr("at most 46159 rows"));
  }
}

TEST_P(Direct, CholeskyTakesAnIndefiniteMatrix) {
  for (const Triplets& a : {dense({{1, 2}, {2, 1}}), dense({{0, 1}, {1, 0}})}) {
    EXPECT_THAT(solve(context(), a, a.times({3, 4}), "-ksp_type preonly -pc_type cholesky").x,
                near({3, 4}, 1e-15));
  }
}

TEST_P(Direct, EachTypeSolvesWithEachScalar) {
  for_each_scalar([&]<class T>(T) {
    Random random(42);
    for (const int order : {1, 2, 270}) {
      const Full half = Full::random(random, order, order, is_complex<T>);
      const Full a = half + half.adjoint() + (3.0 * order * Full::identity(order));
      const Full x = Full::random(random, order, 1, is_complex<T>);
      for (const std::string type :
           {"lu", "cholesky", "qr", "lu -pc_factor_invert", "cholesky -pc_factor_invert"}) {
        const FullySolved solved =
            solve_as<T>(context(), a, a * x, "-ksp_type preonly -pc_type " + type);
        EXPECT_LT(distance(solved.x, x), 50 * epsilon<T>) << type << ' ' << order;
      }
    }
  });
}

TEST_P(Direct, CholeskyAndQrNameWhatIsWrong) {
  const auto error_in = [&](const Triplets& a, const std::string& type) {
    return error_of([&] { solve(context(), a, {1, 1}, "-pc_type " + type); });
  };
  EXPECT_THAT(error_in(dense({{1, 2}, {2, 4}}), "cholesky"),
              AllOf(HasSubstr("zero pivot in column 1"), HasSubstr("-pc_type lu")));
  EXPECT_THAT(error_in(dense({{2, 1}, {0, 2}}), "cholesky"),
              HasSubstr("entry (1, 0) is not entry (0, 1)"));
  EXPECT_THAT(error_in(dense({{1, 2}, {2, 4}}), "qr"), HasSubstr("zero pivot in column 1"));
}

TEST_P(DenseSolver, TakesAnyPreconditionerAndFollowsNewValues) {
  Random random(43);
  const Full a = Full::random(random, 40, 40, false) + (9.0 * Full::identity(40));
  const Full x = Full::random(random, 40, 1, false);
  for (const std::string options :
       {"", "-pc_type qr", "-pc_type none -ksp_gmres_restart 5", "-pc_type jacobi -ksp_type bcgs",
        "-pc_type sor -pc_precision single", "-ksp_type richardson -pc_precision single"}) {
    SCOPED_TRACE(options);
    auto matrix = dense_of<double>(context(), a);
    LinearSolver solver(matrix, options + " -ksp_rtol 1e-13");
    EXPECT_LT(distance(solve_with(solver, a * x).x, x), 1e-12);
    for (double& entry : matrix.update()) entry *= 2;
    EXPECT_LT(distance(solve_with(solver, a * x).x, 0.5 * x), 1e-12);
    Vector transposed = matrix.make_vector();
    solver.solve_transpose(column_of<double>(matrix.shape().rows, a.transposed() * x), transposed);
    EXPECT_LT(distance(full_of(transposed), 0.5 * x), 1e-12);
  }
}

TEST_P(DenseSolver, IsWhatMatTypeDenseMakesOfASparseMatrix) {
  const Triplets a = convection_diffusion(5, 0.3);
  Random random(44);
  const Full x = Full::random(random, 25, 1, false);
  auto matrix = a.assemble(context());
  LinearSolver solver(matrix, "-mat_type dense");
  for (const double factor : {1.0, 0.5}) {
    const FullySolved solved = solve_with(solver, Full::of(a) * x);
    EXPECT_EQ(solved.iterations, 1);
    EXPECT_LT(distance(solved.x, factor * x), 1e-14);
    EXPECT_LT(solved.true_residual_norm, 1e-13);
    for (double& value : matrix.update_values()) value *= 2;
  }
  EXPECT_EQ(solver.describe().at("pc/matrix/type"), "dense");
  EXPECT_EQ(solver.describe().at("pc/type"), "lu");
}

}  // namespace
}  // namespace krait::test
