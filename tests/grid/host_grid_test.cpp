// A point function in a file that nvcc never sees.

#include <array>

#include <krait/grid.hpp>

#include "support/backend.hpp"

namespace krait::test {
namespace {

KRAIT_ON_EACH_BACKEND(HostCompiledGrids);

TEST_P(HostCompiledGrids, RunOnTheCpuAndAreRefusedOnAGpu) {
  const Grid grid(context(), {3}, 1);
  const auto position = [](const GridPoint& p) { return std::array{p.i * p.hx()}; };
  if (on_cuda()) {
    EXPECT_THAT(error_of([&] { sample(grid, position); }), testing::HasSubstr("without nvcc"));
  } else {
    EXPECT_THAT(entries_of(sample(grid, position)), testing::ElementsAre(0, 0.5, 1));
  }
}

}  // namespace
}  // namespace krait::test
