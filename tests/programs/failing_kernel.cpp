// A user's mistake: a point function that reads through a null pointer.

#include <array>

#include <krait/grid.hpp>
#include <krait/krait.hpp>

namespace {

struct ReadsNowhere {
  static constexpr int fields = 1;
  const double* source;

  template <class Scalar>
  KRAIT_HOST_DEVICE std::array<Scalar, 1> operator()(const krait::GridPoint& point,
                                                     const krait::Stencil<Scalar, 1>& x) const {
    return {x(0)[0] - source[point.i]};
  }
};

}  // namespace

int main(int argc, char** argv) {
  return krait::run_program(argc, argv, [](krait::Context& context) {
    const krait::Grid grid(context, {8}, 1);
    krait::Vector<double> x(grid.layout());
    const auto result =
        krait::NonlinearSolver(krait::discretize(grid, ReadsNowhere{nullptr})).solve(x);
    context.print_line(to_string(result.reason));
    return 0;
  });
}
