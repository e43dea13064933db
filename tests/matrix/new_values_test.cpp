// The steps of a simulation: new values and a solve, in the program's own arrays.

#include <numeric>
#include <span>
#include <vector>

#include "backend/buffer.hpp"
#include "support/backend.hpp"
#include "support/program.hpp"
#include "support/reference.hpp"
#include "vector/layout.hpp"

namespace krait::test {
namespace {

KRAIT_ON_EACH_BACKEND(NewValues);

/// This rank's rows of a matrix with the blocks [2 1; 0 2] on its diagonal, times a factor. It
/// takes a vector of ones to (3, 2, 3, 2, ...), times that factor.
struct Pairs {
  Pairs(const Context& context, int pairs, bool is_sorted)
      : layout(RowLayout::from_local_size(context, GlobalIndex{2} * pairs)),
        x(layout.local_size()) {
    for (int k = 0; k < pairs; ++k) {
      const auto row = static_cast<int>(layout.first_row()) + (2 * k);
      offsets.insert(offsets.end(), {(3 * k) + 2, (3 * k) + 3});
      columns.insert(columns.end(),
                     {is_sorted ? row : row + 1, is_sorted ? row + 1 : row, row + 1});
      values.insert(values.end(), {is_sorted ? 2.0 : 1.0, is_sorted ? 1.0 : 2.0, 2.0});
      b.insert(b.end(), {3, 2});
    }
  }

  void scale(double factor) {
    for (double& value : values) value *= factor;
  }

  RowLayout layout;
  std::vector<int> offsets{0};
  std::vector<int> columns;
  std::vector<double> values;
  std::vector<double> b;
  std::vector<double> x;
};

auto all_near(double value) { return testing::Each(testing::DoubleNear(value, 1e-9)); }

TEST_P(NewValues, ArraysOfAnySizeTravelBothWays) {
  const RowLayout layout(context(), 0);
  for (const int count : {1, 8192, 8193, 131'072, 1'500'001}) {
    std::vector<double> numbers(count);
    std::iota(numbers.begin(), numbers.end(), count);
    EXPECT_TRUE(detail::Buffer<double>(detail::device_of(layout), numbers).to_host() == numbers);
  }
}

TEST_P(NewValues, AnArrayOnTheHostIsFreeOnReturn) {
  for (const bool is_sorted : {true, false}) {
    Pairs system(context(), 30'000, is_sorted);
    auto a =
        CsrMatrix<double>::from_csr(system.layout, system.offsets, system.columns, system.values);
    LinearSolver solver(a, "-pc_type jacobi -ksp_rtol 1e-12");
    for (const double factor : {2, 4, 8}) {
      a.set_values(system.values);  // which the next call overtakes
      system.scale(factor);
      a.set_values(system.values);
      system.scale(1 / factor);
      solver.solve(system.b, system.x);
      EXPECT_THAT(system.x, all_near(1 / factor));
    }
  }
}

TEST_P(NewValues, ASolveSeesAChangeOfAWrappedArrayAfterSetValues) {
  for (const bool is_sorted : {true, false}) {
    Pairs system(context(), 10, is_sorted);
    auto a = CsrMatrix<double>::wrap(system.layout, system.offsets, system.columns, system.values);
    LinearSolver solver(a, "-ksp_type preonly -pc_type bjacobi");
    solver.solve(system.b, system.x);
    a.set_values(system.values);
    Vector y = a.make_vector();
    solver.apply(a.make_vector(1), y);  // sets up for values that are about to change
    system.scale(2);
    solver.solve(system.b, system.x);
    EXPECT_THAT(system.x, all_near(0.5));
    system.scale(0.5);  // back to what set_values() was given
    solver.solve(system.b, system.x);
    EXPECT_THAT(system.x, all_near(1));
  }
}

TEST_P(NewValues, AStepSetsUpOnceAndMovesEachArrayOnce) {
  const Context logged(with_device("-log_collect"));
  Pairs system(logged, 100, true);
  auto a = CsrMatrix<double>::wrap(system.layout, system.offsets, system.columns, system.values);
  LinearSolver solver(a, "-pc_type jacobi");
  solver.solve(system.b, system.x);
  {
    const ScopedStage stage(logged, "Step");
    system.scale(2);
    a.set_values(system.values);
    solver.solve(system.b, system.x);
  }
  {
    const ScopedStage stage(logged, "Same");
    solver.solve(system.b, system.x);
  }
  const std::string report = from_first_rank(logged, profile_report(logged));
  auto step = events_in(report, "Step");
  const int sides = on_cuda() ? logged.ranks() : 0;
  EXPECT_EQ(step["VecChecksum"].count, 1);
  EXPECT_EQ(step["MatSetValuesCOO"].count, 1);
  EXPECT_EQ(step["MatConvert"].count, 1);
  EXPECT_EQ(step["MatCUSPARSCopyTo"].uploads, sides);
  EXPECT_EQ(step["VecCUDACopyTo"].uploads, sides);  // of b, and not of x
  EXPECT_EQ(step["VecCUDACopyFrom"].downloads, sides);
  EXPECT_EQ(events_in(report, "Same")["MatConvert"].count, 0);
}

TEST_P(NewValues, SetValuesNeitherWaitsNorAllocatesInASteadyStep) {
  for (const bool is_sorted : {true, false}) {
    Pairs system(context(), 10'000, is_sorted);
    detail::Device& device = detail::device_of(system.layout);
    const detail::Buffer<int> offsets(device, system.offsets);
    const detail::Buffer<int> columns(device, system.columns);
    const detail::Buffer<double> values(device, system.values);
    const std::span own(values.data(), values.size());
    const std::span starts(offsets.data(), offsets.size());
    const std::span places(columns.data(), columns.size());
    auto a = CsrMatrix<double>::wrap(system.layout, starts, places, own, Memory::device);
    a.set_values(system.values);
    const std::uint64_t waits = device.waits();
    device.most_bytes = 0;
    a.set_values(system.values);
    a.set_values(own, Memory::device);
    device.most_bytes.reset();
    if (context().ranks() == 1) {  // NCCL's watch over the ranks waits before a copy
      EXPECT_EQ(device.waits(), waits);
    }
    LinearSolver(a, "-pc_type jacobi -ksp_rtol 1e-12").solve(system.b, system.x);
    EXPECT_THAT(system.x, all_near(1));
  }
}

}  // namespace
}  // namespace krait::test
