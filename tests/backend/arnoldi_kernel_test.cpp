// In one-pass GMRES, a GPU thread whose wait for an entry of the new column runs out computes that
// entry itself. Only a crowded GPU gets there in a solve, so this test withholds the entries.

#include <array>
#include <cmath>
#include <vector>

#include "backend/arnoldi_step.hpp"
#include "matrix/sparse_matrix.hpp"
#include "support/backend.hpp"
#include "support/reference.hpp"
#include "vector/basis.hpp"
#include "vector/vector.hpp"

namespace krait::test {
namespace {

#ifdef __CUDACC__

struct NothingAfter {
  KRAIT_HOST_DEVICE void operator()(detail::IndexRange /*columns*/) const {}
};

template <class Stored>
struct WaitInVain {
  detail::ArnoldiStep<double, Stored> step;
  Stored* settled;

  __device__ void operator()(detail::IndexRange rows) const {
    const detail::gpu::PublishedColumn<Stored> published{step.u};
    const detail::gpu::RecomputedColumn<double, Stored> recomputed{step};
    for (const Index row : rows) {
      detail::gpu::mark(step.u + row);
      std::array loaded{published.load(row)};
      published.settle(loaded, row, std::array<Index, 1>{});
      settled[row] = isnan(loaded[0]) ? recomputed.load(row) : Stored{};
    }
  }
};

template <class Stored>
void expect_recomputed_bits(const Context& context, double tolerance) {
  using namespace detail;
  constexpr int rows = 3000;
  constexpr int columns = 3;
  Random random(111);
  const RowLayout layout(context, rows);
  Device& device = device_of(layout);
  const auto matrix = tridiagonal(rows).assemble(context);
  const std::vector<double> weights = random.reals(columns);
  std::vector<double> expected = random.reals(rows);
  const Vector w = vector_of(layout, expected);
  Basis<double, Stored> basis(layout, columns + 2);
  for (int j = 0; j < columns; ++j) {
    const Vector column = vector_of<Stored>(layout, random.reals(rows));
    basis[j] = column;
    for (int i = 0; const double entry : entries_of(column)) expected[i++] -= weights[j] * entry;
  }
  for (double& entry : expected) entry *= 0.3;

  const Buffer<double> on_device(device, weights);
  const Buffer<double> scale(device, std::vector{0.3});
  const Buffer<double> sums(device, ArnoldiStep<double, Stored>::dots + columns + 1);
  Vector<double> next_w(layout);
  basis[columns].fill(0);
  const ArnoldiStep<double, Stored> step{
      .matrix = state_of(matrix).product_form().narrow_slices().value(),
      .diagonal = nullptr,
      .basis = basis.columns({0, columns}),
      .u = updating(basis[columns]),
      .w = reading(w),
      .weights = on_device.data(),
      .scale = scale.data(),
      .next_w = writing(next_w),
      .sums = sums.data()};
  run_then(device, step, NothingAfter{});
  const std::vector<double> published = entries_of(basis[columns]);
  EXPECT_THAT(published, near(expected, tolerance));

  Vector<Stored> settled(layout);
  const WaitInVain<Stored> body{step, writing(settled)};
  as_cuda(device).launch([&](const Launch& launch) { launch_over(launch, rows, body); });
  EXPECT_EQ(entries_of(settled), published);
}

#endif

class ArnoldiKernel : public BackendTest {};
INSTANTIATE_TEST_SUITE_P(On, ArnoldiKernel, testing::Values("cuda"),
                         [](const auto& test) { return test.param; });

TEST_P(ArnoldiKernel, RecomputesTheBitsOfAnEntryThatNeverComes) {
  if (context().ranks() > 1) GTEST_SKIP() << "the kernel serves one rank";
#ifdef __CUDACC__
  expect_recomputed_bits<double>(context(), 1e-15);
  expect_recomputed_bits<float>(context(), 1e-7);
#else
  FAIL() << "nvcc must compile this file";
#endif
}

}  // namespace
}  // namespace krait::test
