// Random sequences of time steps, with slow drift and sudden jumps, under the update policy.

#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "support/random_cases.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

KRAIT_ON_EACH_BACKEND(RandomTimeSteps);

struct TimeStep {
  Triplets a;
  std::vector<double> b;
  double tolerance;
};

/// Diffusion and upwind convection on a square grid, with coefficients that change in time.
class Simulation {
 public:
  Simulation(Random& random, bool is_symmetric)
      : random_(&random),
        side_(46 + random.below(8)),  // above the 2,000 rows up to which auto factors a matrix
        is_symmetric_(is_symmetric),
        speed_(one_of<double>(random, {1e-3, 0.03, 0.3})),
        log_conductivity_(random.reals(side_ * side_)),
        trend_(random.reals(side_ * side_)),
        source_(random.reals(side_ * side_)) {
    change_regime();
  }

  TimeStep next() {
    for (int i = 0; i < side_ * side_; ++i) {
      log_conductivity_[i] += speed_ * trend_[i];
      source_[i] *= 1 + (0.1 * speed_ * trend_[i]);
    }
    if (random_->below(3) == 0) jump();
    std::vector b = source_;
    for (double& entry : b) entry *= scale_;
    return {.a = matrix(), .b = b, .tolerance = tolerance_};
  }

 private:
  enum class Jump : std::uint8_t { coefficients, regime, scale, sign, source, tolerance };

  void jump() {
    switch (static_cast<Jump>(random_->below(6))) {
      case Jump::coefficients:
        move_barrier();
        return;
      case Jump::regime:
        change_regime();
        return;
      case Jump::scale:
        scale_ = one_of<double>(*random_, {1e-20, 1e-3, 1, 1e3, 1e20});
        return;
      case Jump::sign:
        sign_ = -sign_;
        return;
      case Jump::source:
        source_ = sines(side_ * side_, one_of<double>(*random_, {1e-2, 1, 1e2}));
        source_[random_->below(side_ * side_)] = 100;
        return;
      case Jump::tolerance:
        tolerance_ = one_of<double>(*random_, {1e-1, 1e-2, 1e-5, 1e-8});
        return;
    }
  }

  /// A fifth of the nodes conduct far less or far more than the others.
  void move_barrier() {
    barrier_start_ = random_->below(side_ * side_);
    barrier_factor_ = one_of<double>(*random_, {1e-4, 1e-2, 1e2});
  }

  /// From a dominant diagonal to a nearly steady state, and from diffusion to convection.
  void change_regime() {
    storage_ = one_of<double>(*random_, {1e-3, 1e-3, 0.1, 100});
    wind_ = is_symmetric_ ? 0 : one_of<double>(*random_, {0.1, 2, 50});
  }

  double conductivity(int node) const {
    const int past_start = node - barrier_start_;
    const bool is_in_barrier = past_start >= 0 && past_start < side_ * side_ / 5;
    return std::exp(log_conductivity_[node]) * (is_in_barrier ? barrier_factor_ : 1);
  }

  Triplets matrix() const {
    const int n = side_ * side_;
    Triplets a{.height = n, .width = n};
    for (int i = 0; i < n; ++i) {
      const bool is_last_in_line = (i + 1) % side_ == 0;
      a.add(i, i, storage_ + (is_last_in_line ? 1 + wind_ : 0));
      for (const int j : {is_last_in_line ? n : i + 1, i + side_}) {
        if (j >= n) continue;
        const double coupling = 2 / ((1 / conductivity(i)) + (1 / conductivity(j)));
        const double downwind = coupling + (j == i + 1 ? wind_ : 0);
        a.add(i, i, downwind);
        a.add(j, i, -downwind);
        a.add(j, j, coupling);
        a.add(i, j, -coupling);
      }
    }
    for (double& value : a.values) value *= sign_ * scale_;
    return a;
  }

  Random* random_;
  int side_;
  bool is_symmetric_;
  double speed_;
  std::vector<double> log_conductivity_;
  std::vector<double> trend_;
  std::vector<double> source_;
  int barrier_start_ = 0;
  double barrier_factor_ = 1;
  double storage_ = 0;
  double wind_ = 0;
  double scale_ = 1;
  double sign_ = 1;
  double tolerance_ = 1e-4;
};

using DepthCounts = std::map<std::string, int>;

/// With `depths`, the solver also has a monitor, and is asked after each solve how it updated.
std::vector<Solved> solve_steps(const Context& context, const std::vector<TimeStep>& steps,
                                const std::string& options, DepthCounts* depths = nullptr) {
  CsrMatrix<double> matrix = steps.front().a.assemble(context);
  LinearSolver solver(matrix, options);
  if (depths != nullptr) solver.set_monitor([](int, double norm) { EXPECT_FALSE(norm < 0); });
  Vector<double> x = matrix.make_vector();
  std::vector<Solved> all;
  for (const TimeStep& step : steps) {
    matrix.set_values(Triplets::share<double>(context, step.a.values));
    // After a jump, the last x may be a guess whose residual is far larger than b.
    solver.set_tolerances({.relative = step.tolerance, .divergence = 1e30, .max_iterations = 2000});
    SolveResult result = solver.solve(vector_of(matrix.shape().rows, step.b), x);
    all.push_back({std::move(result), entries_of(x)});
    if (depths == nullptr) continue;
    const Description facts = solver.describe();
    if (facts.has("ksp/update/last")) ++(*depths)[facts.at("ksp/update/last")];
  }
  return all;
}

/// Solves the steps three times, the last time in `watched`. Returns the reason of the last solve.
std::string check_steps(const Context& plain, const Context& watched,
                        const std::vector<TimeStep>& steps, const std::string& options,
                        DepthCounts& depths) {
  const std::vector first = solve_steps(plain, steps, options);
  const std::array repeats{solve_steps(plain, steps, options),
                           solve_steps(watched, steps, options, &depths)};
  for (std::size_t k = 0; k < steps.size(); ++k) {
    SCOPED_TRACE(fmt::format("step {}", k));
    EXPECT_TRUE(first[k].converged()) << to_string(first[k].reason) << ' ' << first[k].warning;
    EXPECT_LE(steps[k].a.relative_residual(steps[k].b, first[k].x), 2 * steps[k].tolerance);
    for (const std::vector<Solved>& repeat : repeats) {
      EXPECT_EQ(repeat[k].iterations, first[k].iterations);
      EXPECT_TRUE(repeat[k].x == first[k].x) << "the bits of x differ";
    }
  }
  return std::string(to_string(first.back().reason));
}

/// Each case takes one of the solvers that suit its symmetry.
void expect_sequences_solved(const Context& plain, const Context& watched,
                             const std::vector<std::string>& for_symmetric,
                             const std::vector<std::string>& for_others) {
  DepthCounts depths;
  run_cases(plain, 12, [&](auto /*scalar*/, int number) {
    Random random(number);
    const bool is_symmetric = random.below(2) == 0;
    std::string options = one_of(random, is_symmetric ? for_symmetric : for_others);
    if (random.below(2) == 0) options += " -ksp_initial_guess_nonzero";
    if (random.below(3) == 0) options += " -pc_precision single";
    SCOPED_TRACE(fmt::format("KRAIT_RANDOM_SEED={}: {}", number, options));

    Simulation simulation(random, is_symmetric);
    std::vector<TimeStep> steps;
    while (steps.size() < 14) steps.push_back(simulation.next());
    return check_steps(plain, watched, steps, options, depths);
  });
  EXPECT_GE(depths.size(), 2) << "one depth for all steps is no policy";
}

TEST_P(RandomTimeSteps, AutoSolvesEachStepAndRepeatsItsBits) {
  expect_sequences_solved(context(), Context(with_device("-log_collect")), {"-pc_type auto"},
                          {"-pc_type auto"});
}

TEST_P(RandomTimeSteps, NamedPreconditionersDoSoUnderAutomaticReuse) {
  const auto reusing = [](const std::string& method, const std::string& preconditioner) {
    return options_for(method, preconditioner) +
           "-ksp_norm_type unpreconditioned -ksp_reuse_preconditioner auto";
  };
  expect_sequences_solved(context(), Context(with_device("-log_collect")),
                          {reusing("cg", "gamg"), reusing("cg", "gamg -pc_gamg_type classical"),
                           reusing("cg", "jacobi"), reusing("fgmres", "gamg")},
                          {reusing("gmres", "air"), reusing("bcgs", "bjacobi"),
                           reusing("fgmres", "gamg -pc_gamg_type classical")});
}

}  // namespace
}  // namespace krait::test
