// Solves with more, or less, than one stored matrix.

#include <memory>
#include <string>

#include "support/program.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;
using Reals = std::vector<double>;

KRAIT_ON_EACH_BACKEND(Operators);

/// A product on the host, which assigns a new vector to y.
Operator<double>::Function host_product(const Triplets& a) {
  return [a](const Vector<double>& x, Vector<double>& y) {
    y = vector_of(y.layout(), a.times(entries_of(x)));
  };
}

TEST_P(Operators, NeedNotBeStored) {
  const Triplets a = convection_diffusion(6, 0);
  const RowLayout layout(context(), a.height);
  const Reals b = Random(22).reals(a.height);
  for (const std::string method :
       {"gmres", "pgmres", "fgmres", "cg", "bcgs", "tfqmr", "minres", "chebyshev"}) {
    LinearSolver solver(make_operator(layout, host_product(a)), "-ksp_type " + method);
    Vector x = solver.make_vector();
    const SolveResult result = solver.solve(vector_of(layout, b), x);
    EXPECT_EQ(result.iterations,
              solve(context(), a, b, "-pc_type none -ksp_type " + method).iterations)
        << method;
    EXPECT_LT(a.relative_residual(b, entries_of(x)), 1e-5) << method;
  }
}

TEST_P(Operators, ChebyshevEstimatesAgainAfterSetUp) {
  double factor = 1;
  const RowLayout layout(context(), 4);
  const auto scale = [&](const Vector<double>& x, Vector<double>& y) {
    y = x;
    y.scale(factor);
  };
  LinearSolver solver(make_operator(layout, scale), "-ksp_type chebyshev");
  Vector<double> x(layout);
  for (int round = 0; round < 2; ++round, factor *= 3) {
    solver.set_up();
    solver.solve(Vector(layout, factor), x);
    EXPECT_THAT(entries_of(x), near({1, 1, 1, 1}, 1e-5));
  }
}

TEST_P(Operators, MayBePreconditionedFromAnotherMatrix) {
  const Triplets a = tridiagonal(20, -2, 6, -1);
  const RowLayout layout(context(), a.height);
  const Vector b(layout, 1.0);
  Vector<double> x(layout);
  LinearSolver solver(make_operator(layout, host_product(a)), "-pc_type asm -pc_asm_overlap 20");
  EXPECT_THAT(error_of([&] { solver.solve(b, x); }), HasSubstr("set_preconditioner_matrix()"));

  solver.set_preconditioner_matrix(tridiagonal(20, -4, 12, -2).assemble(context()));
  EXPECT_EQ(solver.solve(b, x).iterations, 1);
  EXPECT_LT(a.relative_residual(Reals(20, 1), entries_of(x)), 1e-14);
}

TEST_P(Operators, MayBePreconditionersAndSoMaySolvers) {
  const auto matrix = convection_diffusion(8, 1).assemble(context());
  const Vector b = matrix.make_vector(1);
  Vector x = matrix.make_vector();
  LinearSolver outer(matrix, "-ksp_type fgmres -pc_type jacobi");
  outer.set_preconditioner(
      std::make_shared<LinearSolver<double>>(matrix, "-ksp_rtol 1e-9", "inner_"));
  EXPECT_EQ(outer.solve(b, x).iterations, 1);

  EXPECT_THAT(error_of([&] { LinearSolver(matrix, "-pc_type shell").solve(b, x); }),
              HasSubstr("set_preconditioner()"));
  EXPECT_THAT(error_of([&] {
                outer.set_preconditioner(make_operator(RowLayout(context(), 3), host_product({})));
              }),
              HasSubstr("the preconditioner has 3 rows"));
}

TEST_P(Operators, TransposedProductsFollowNewValues) {
  Random random(23);
  Triplets a = random_matrix(random, 30, 50, 9);
  auto matrix = a.assemble(context());
  const Reals x = random.reals(30);
  Vector<double> y(matrix.shape().columns);
  for (int round = 0; round < 2; ++round) {
    matrix.apply_transpose(vector_of(matrix.shape().rows, x), y);
    EXPECT_THAT(entries_of(y), near(a.transposed().times(x), 1e-14));
    a.values = random.reals(static_cast<int>(a.values.size()));
    matrix.set_values(Triplets::share<double>(context(), a.values));
  }
}

TEST_P(Operators, TransposedSolvesAreSolvesWithTheTranspose) {
  const Triplets a = convection_diffusion(7, 2);
  const auto matrix = a.assemble(context());
  const RowLayout& layout = matrix.shape().rows;
  const Reals b = Random(24).reals(a.height);
  Vector x = matrix.make_vector();
  for (const char* options :
       {"", "-pc_type sor -ksp_type bcgs", "-pc_type asm -ksp_pc_side right"}) {
    LinearSolver(matrix, options).solve_transpose(vector_of(layout, b), x);
    EXPECT_EQ(entries_of(x), solve(context(), a.transposed(), b, options).x);
  }
  LinearSolver(make_operator(layout, host_product(a), host_product(a.transposed())))
      .solve_transpose(vector_of(layout, b), x);
  EXPECT_LT(a.transposed().relative_residual(b, entries_of(x)), 1e-5);
  EXPECT_THAT(error_of([&] {
                LinearSolver(make_operator(layout, host_product(a)))
                    .solve_transpose(vector_of(layout, b), x);
              }),
              HasSubstr("no transpose"));
}

TEST_P(Operators, ANullSpaceIsKeptOutOfTheSolution) {
  for (const std::string method : {"gmres", "fgmres", "cg", "bcgs", "minres", "tfqmr"}) {
    EXPECT_THAT(solve(context(), free_chain(3), {1, 0, -1},
                      "-pc_type sor -ksp_constant_null_space -ksp_rtol 1e-10 -ksp_type " + method)
                    .x,
                near({1, 0, -1}, 1e-9))
        << method;
  }
}

TEST_P(Operators, TheTransposesNullSpaceIsTakenOutOfTheRightHandSide) {
  // Two chains of three, and two vectors that span their constants without being orthogonal.
  Triplets a = free_chain(6);
  for (const int i : {2, 3}) a.add(i, i, -1), a.add(i, 5 - i, 1);
  const auto matrix = a.assemble(context());
  const RowLayout& layout = matrix.shape().rows;
  const std::vector space{matrix.make_vector(1), vector_of(layout, {1, 1, 1, 0, 0, 0})};
  LinearSolver solver(matrix, "-ksp_type cg -pc_type jacobi -ksp_rtol 1e-10");
  solver.set_null_space(space);
  solver.set_transpose_null_space(space);
  Vector x = matrix.make_vector();
  EXPECT_LT(solver.solve(vector_of(layout, {6, 5, 4, 2, 0, -2}), x).true_residual_norm, 1e-9);
  EXPECT_THAT(entries_of(x), near({1, 0, -1, 2, 0, -2}, 1e-9));
  EXPECT_EQ(solver.solve(matrix.make_vector(0.1), x).iterations, 0);
  EXPECT_THAT(error_of([&] { solver.set_null_space(std::vector{space[0], space[0]}); }),
              HasSubstr("vector 1 of the null space"));
}

TEST_P(Operators, SetUpIsRedoneOnlyAsFarAsNeeded) {
  for (const std::string reuse : {"false", "true"}) {
    Context profiled(with_device(
        "-log_view -pc_type ilu -pc_factor_levels 1 -ksp_reuse_preconditioner " + reuse));
    auto matrix = convection_diffusion(5, 1).assemble(profiled);
    LinearSolver solver(matrix);
    Vector x = matrix.make_vector();
    for (int round = 0; round < 3; ++round) {
      for (double& value : matrix.update_values()) value *= 2;
      for (const double b : {1, 2})
        EXPECT_LT(solver.solve(matrix.make_vector(b), x).true_residual_norm, 1e-3);
    }
    auto events = events_in(output_of(profiled, [&] { profiled.finish(); }), "Main Stage");
    EXPECT_EQ(events["MatILUFactorSym"].count, 1);
    EXPECT_EQ(events["MatLUFactorNum"].count, reuse == "true" ? 1 : 3);
  }
}

}  // namespace
}  // namespace krait::test
