// examples/poisson

#include <cmath>
#include <numbers>
#include <string>

#include "support/backend.hpp"
#include "support/program.hpp"

namespace krait::test {
namespace {

KRAIT_ON_EACH_BACKEND(Poisson);

/// A sine wave along one axis: its eigenvalue, and the square of the part of (1, ..., 1) along it.
struct Mode {
  double eigenvalue;
  double weight;
};

std::vector<Mode> modes(int points) {
  if (points == 1) return {{.eigenvalue = 0, .weight = 1}};  // an axis that the grid lacks
  std::vector<Mode> all;
  for (int k = 1; k <= points; k += 2) {
    const double half_angle = k * std::numbers::pi / (2 * (points + 1));
    all.push_back({.eigenvalue = std::pow(2 * std::sin(half_angle), 2),
                   .weight = 2 / std::pow(std::tan(half_angle), 2) / (points + 1)});
  }
  return all;
}

TEST_P(Poisson, MatchesTheSumOverItsEigenvectors) {
  for (const int layers : {1, 5}) {
    double squares = 0;
    for (const Mode x : modes(12)) {
      for (const Mode y : modes(7)) {
        for (const Mode z : modes(layers)) {
          squares += x.weight * y.weight * z.weight /
                     std::pow(x.eigenvalue + y.eigenvalue + z.eigenvalue, 2);
        }
      }
    }
    const Outcome run =
        run_command(built("examples/poisson ") +
                    with_device("-ksp_rtol 1e-12 -da_grid_x 12 -da_grid_y 7 -da_grid_z " +
                                std::to_string(layers)));
    EXPECT_EQ(run.status, 0);
    EXPECT_NEAR(numbers_after(run.out, "norm of x =").at(0) / std::sqrt(squares), 1, 1e-10);
  }
}

}  // namespace
}  // namespace krait::test
