// A LinearSolver as an object: its options, its matrix and its lifetime.

#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "backend/buffer.hpp"
#include "support/solve.hpp"
#include "vector/layout.hpp"

namespace krait::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Reals = std::vector<double>;

KRAIT_ON_EACH_BACKEND(LinearSolvers);

TEST_P(LinearSolvers, NoticeNewValuesFromEitherSide) {
  for (const Memory side : {Memory::host, Memory::device}) {
    auto matrix = tridiagonal(3).assemble(context());
    const Vector b = vector_of(matrix.shape().rows, {0, 0, 4});
    Vector x = matrix.make_vector();
    LinearSolver solver(matrix, "-ksp_rtol 1e-13");
    solver.solve(b, x);
    EXPECT_THAT(entries_of(x), near({1, 2, 3}, 1e-12));

    const Reals values = Triplets::share<double>(context(), tridiagonal(3, -1, 3, -1).values);
    const detail::Buffer<double> on_device(detail::device_of(b.layout()), values);
    matrix.set_values({side == Memory::host ? values.data() : on_device.data(), values.size()},
                      side);
    const SolveResult result = solver.solve(b, x);
    EXPECT_THAT(entries_of(x), near({4.0 / 21, 12.0 / 21, 32.0 / 21}, 1e-12));
    EXPECT_LE(result.iterations, context().ranks() == 1 ? 1 : 3);  // so ILU was made again

    for (double& value : matrix.update_values()) value *= 4;
    solver.solve(b, x);
    EXPECT_THAT(entries_of(x), near({1.0 / 21, 3.0 / 21, 8.0 / 21}, 1e-12));
  }
}

TEST_P(LinearSolvers, NoticeNewValuesOnOneRank) {
  for (const char* options :
       {"-pc_type bjacobi", "-pc_type asm", "-ksp_type chebyshev -pc_type sor"}) {
    auto matrix = tridiagonal(6).assemble(context());
    Vector x = matrix.make_vector();
    LinearSolver solver(matrix, std::string("-ksp_rtol 1e-12 ") + options);
    solver.solve(matrix.make_vector(1), x);
    if (context().rank() == 0) matrix.update_values()[0] += 1;
    solver.solve(matrix.make_vector(1), x);
    Triplets changed = tridiagonal(6);
    changed.add(0, 0, 1);
    EXPECT_LT(changed.relative_residual(Reals(6, 1), entries_of(x)), 1e-10);
  }
}

TEST_P(LinearSolvers, RefuseAMatrixWhoseValuesAreOpen) {
  auto matrix = tridiagonal(3).assemble(context());
  Vector x = matrix.make_vector();
  const auto values = matrix.update_values(Memory::device);
  EXPECT_THAT(error_of([&] { LinearSolver(matrix).solve(matrix.make_vector(1), x); }),
              HasSubstr("end that view first"));
}

TEST_P(LinearSolvers, GiveTheSameBitsEachTime) {
  const Triplets a = convection_diffusion(70, 0.3);
  const Reals b = Random(11).reals(a.height);
  const Reals first = solve(context(), a, b, "-ksp_max_it 35").x;
  for (int round = 1; round < 10; ++round) {
    ASSERT_EQ(solve(context(), a, b, "-ksp_max_it 35").x, first);
  }
}

TEST_P(LinearSolvers, TakeOptionsUnderTheirPrefix) {
  const Context context(
      with_device("-flow_ksp_max_it 2 -flow_ksp_converged_reason -flow_ksp_view"));
  const auto matrix = tridiagonal(9).assemble(context);
  Vector x = matrix.make_vector();
  LinearSolver flow(matrix, "-pc_type none", "flow_");
  EXPECT_THAT(
      output_of(context, [&] { flow.solve(matrix.make_vector(1), x); }),
      AllOf(HasSubstr("Linear flow_ solve did not converge due to DIVERGED_ITS iterations 2"),
            HasSubstr("KSP Object: (flow_)"), HasSubstr("maximum iterations=2"),
            HasSubstr("type: none"), HasSubstr("nonzeros=25")));
  EXPECT_TRUE(LinearSolver(matrix, "-pc_type none").solve(matrix.make_vector(1), x).converged());
}

TEST_P(LinearSolvers, RefuseMisuseAndLeaveTheSolutionAlone) {
  const auto matrix = tridiagonal(3).assemble(context());
  LinearSolver solver(matrix);
  Vector x = matrix.make_vector(5);
  EXPECT_THAT(error_of([&] { solver.solve(x, x); }), HasSubstr("two different vectors"));
  EXPECT_THAT(error_of([&] { solver.solve(Vector(RowLayout(context(), 2), 1.0), x); }),
              HasSubstr("the right-hand side has 2 rows"));
  EXPECT_THAT(entries_of(x), near({5, 5, 5}, 0));
  EXPECT_THAT(error_of([&] { LinearSolver(dense({{1, 2}}).assemble(context())); }),
              HasSubstr("1 x 2"));
}

TEST_P(LinearSolvers, OutliveTheirContextMatrixAndEachOther) {
  auto context = std::make_unique<Context>(with_device(""));
  auto first = std::make_unique<LinearSolver<double>>(tridiagonal(3).assemble(*context));
  const LinearSolver second(tridiagonal(3).assemble(*context), "-ksp_rtol 1e-13");
  const Vector b = vector_of(second.shape().rows, {0, 0, 4});
  Vector x = second.make_vector();
  first->solve(b, x);
  first.reset();
  context.reset();
  second.apply(b, x);
  EXPECT_THAT(entries_of(x), near({1, 2, 3}, 1e-12));
}

TEST_P(LinearSolvers, WorkInAContextForEachThread) {
  if (context().ranks() > 1) GTEST_SKIP() << "each thread would need a communicator of its own";
  const Triplets a = convection_diffusion(20, 0.3);
  const Reals b(a.height, 1);
  std::vector<Reals> solutions(3);
  {
    std::vector<std::jthread> threads;
    threads.reserve(solutions.size());
    for (Reals& x : solutions) {
      threads.emplace_back([&] { x = solve(Context(with_device("")), a, b, "").x; });
    }
  }
  EXPECT_THAT(solutions, testing::Each(solve(context(), a, b, "").x));
  EXPECT_LT(a.relative_residual(b, solutions.front()), 1e-4);
}

TEST_P(LinearSolvers, TakeDeviceArraysInANewThread) {
  Vector x = tridiagonal(6).assemble(context()).make_vector(1);
  const auto entries = x.update(Memory::device);
  std::thread([&] {
    const std::span array(entries.data(), entries.size());
    EXPECT_THAT(entries_of(krait::Vector<double>::wrap(x.layout(), array, Memory::device)),
                testing::Each(1));
  }).join();
}

TEST_P(LinearSolvers, KeepMemoryFlatOverManyRounds) {
  auto matrix = tridiagonal(6).assemble(context());
  const detail::Device& device = detail::device_of(matrix.shape().rows);
  const Vector b = matrix.make_vector(1);
  Vector x = matrix.make_vector();
  LinearSolver solver(matrix);
  const auto peak_after = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      for (double& value : matrix.update_values()) value *= 1.001;
      solver.set_up();
      EXPECT_TRUE(solver.solve(b, x).converged());
    }
    return std::pair(device.peak_bytes(Memory::host), device.peak_bytes(Memory::device));
  };
  const auto early = peak_after(2);
  EXPECT_EQ(peak_after(context().ranks() == 1 ? 1000 : 20), early);
}

TEST_P(LinearSolvers, WorkAgainAfterRunningOutOfMemory) {
  const Triplets a = tridiagonal(200'000, -1, 4, -1);
  const Reals b(a.height, 1);
  EXPECT_THAT(
      error_of([&] { solve(context(), a, b, "-ksp_gmres_restart 999999 -ksp_max_it 999999"); }),
      AllOf(HasSubstr("out of"), HasSubstr("bytes wanted"), HasSubstr("free")));
  EXPECT_LT(a.relative_residual(b, solve(context(), a, b, "-pc_type jacobi").x), 1e-4);
}

}  // namespace
}  // namespace krait::test
