// Chebyshev's iteration, for B A with its eigenvalues in an interval on one side of zero.

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "core/errors.hpp"
#include "core/option_layers.hpp"
#include "krylov/eigenvalues.hpp"
#include "krylov/polynomial.hpp"
#include "krylov/types.hpp"

namespace krait::detail {
namespace {

template <class T>
class Chebyshev final : public Polynomial<T> {
 public:
  Chebyshev(const Options& options, const MethodDefaults& defaults) {
    auto given = read_reals(options, "-ksp_chebyshev_eigenvalues", 2, "estimated",
                            "The least and the greatest eigenvalue of B A: min,max");
    // Known eigenvalues are those of the default preconditioner.
    const auto is_given = [&](const char* name) {
      return OptionLayers::peek(options, name).has_value();
    };
    if (!given && defaults.eigenvalues &&
        std::ranges::none_of(
            std::array{"-ksp_chebyshev_esteig", "-pc_type", "-pc_jacobi_type", "-pc_jacobi_abs"},
            is_given))
      given.emplace(defaults.eigenvalues->begin(), defaults.eigenvalues->end());
    if (given) {
      target_ = Spectrum{.least = given->front(), .greatest = given->back()};
      if (target_.least > target_.greatest || target_.least * target_.greatest < 0 ||
          target_.least + target_.greatest == 0) {
        reject("-{}ksp_chebyshev_eigenvalues: min must not be above max, nor 0 lie between them",
               options.prefix());
      }
      return;
    }
    transform_ = read_reals(options, "-ksp_chebyshev_esteig", 4, "0,0.1,0,1.1",
                            "a,b,c,d: aim at a min + b max to c min + d max of the estimates")
                     .value_or(std::vector{0.0, 0.1, 0.0, 1.1});
    steps_ =
        options.integer("-ksp_chebyshev_esteig_steps", 10,
                        "The most Arnoldi steps for the estimates", {.least = 1, .most = 1000});
  }

  void adapt_to(const System<T>& system) override {
    if (transform_.empty()) return;
    const bool needs_least = transform_[0] != 0 || transform_[2] != 0;
    estimate_ = estimate_eigenvalues(system, steps_, needs_least ? 0 : transform_[3]);
    // For a negative spectrum, "max" is the end that is further from zero.
    const bool negative = estimate_.least + estimate_.greatest < 0;
    const double min = negative ? estimate_.greatest : estimate_.least;
    const double max = negative ? estimate_.least : estimate_.greatest;
    const double one = (transform_[0] * min) + (transform_[1] * max);
    const double other = (transform_[2] * min) + (transform_[3] * max);
    // Convection moves eigenvalues off the real axis, where the polynomial would grow, and makes
    // the estimates fall short. Aiming further out damps the steps enough for both.
    const double further = negative ? -estimate_.imaginary : estimate_.imaginary;
    target_ = Spectrum{.least = std::min(one, other) + further,
                       .greatest = std::max(one, other) + further};
  }

  /// A diagonal B follows the new values, which leaves the ends of the spectrum where they were.
  void follow(const System<T>& system) override {
    if (system.diagonal() == nullptr) adapt_to(system);
  }

  void describe(Section& section) const override {
    section.say("eigenvalue targets used: min {targets/min:g}, max {targets/max:g}\n",
                target_.least, target_.greatest);
    if (transform_.empty()) return;
    section.say(
        "eigenvalues estimated by at most {estimates/steps} Arnoldi steps: "
        "min {estimates/min:g}, max {estimates/max:g}\n",
        steps_, estimate_.least, estimate_.greatest);
  }

 protected:
  StepWeights weights(int k) override {
    const double centre = (target_.greatest + target_.least) / 2;
    const double quarter_width = (target_.greatest - target_.least) / 4;
    if (!std::isnormal(centre))
      return {.keep = 0, .take = 1};  // the convergence test will say what is wrong

    const double part = (k == 1 ? 2 : 1) * quarter_width * quarter_width * (k == 0 ? 0 : take_);
    take_ = 1 / (centre - part);
    return {.keep = part * take_, .take = take_};
  }

 private:
  std::vector<double> transform_;  // empty if the eigenvalues were given
  int steps_ = 0;
  Spectrum estimate_{};
  Spectrum target_{};
  double take_ = 0;
};

}  // namespace

KRAIT_DEFINE_METHOD(chebyshev, std::make_unique<Chebyshev<T>>(options, defaults))

}  // namespace krait::detail
