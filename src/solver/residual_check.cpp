#include "solver/residual_check.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace krait::detail {

template <class T>
void check_true_residual(const System<T>& system, const MethodChoice<T>& choice,
                         const StoppingCriteria& tolerances, Vector<T>& residual,
                         SolveResult& result) {
  system.true_residual(system.x, residual);
  result.true_residual_norm = residual.norm();
  // A preconditioner can hide an infinite entry from the method, by dividing by it.
  if (!std::isfinite(result.true_residual_norm)) result.reason = LinearReason::diverged_nanorinf;
  const bool is_direct = choice.method->only_preconditions() && system.traits.is_direct;
  if (!result.converged() || !(tolerances.tests_norm || is_direct)) return;

  // A left preconditioner changes the norm, so some distance from the tolerance is normal.
  // Refinement with no tolerance goes as far as it can, and with one it should have met it.
  const bool refines = choice.method->can_refine() && suits_refinement(system.traits, system.norm);
  const double b_norm = system.b.norm();
  const bool has_tolerance = tolerances.relative > epsilon<T>;
  const double least = refines ? epsilon<float> : epsilon<T>;
  const double wanted =
      std::max((has_tolerance ? tolerances.relative : least) * b_norm, tolerances.absolute);
  const double far = refines && has_tolerance ? 1.01 * wanted
                                              : std::clamp(b_norm / 10, 10 * wanted, 1000 * wanted);
  if (b_norm == 0 || result.true_residual_norm <= far) return;
  result.warning = fmt::format(
      "the linear solve passed its own test, but |b - A x| is {:.2g} times |b|. {}",
      result.true_residual_norm / b_norm,
      system.has(Side::left) && system.norm != Norm::unpreconditioned && !is_direct
          ? fmt::format("To test that norm, use {}", choice.to_test_true_residual)
          : "The matrix may be singular, or too ill-conditioned for this method and tolerance");
}

#define KRAIT_INSTANTIATE(T)                                                  \
  template void check_true_residual(const System<T>&, const MethodChoice<T>&, \
                                    const StoppingCriteria&, Vector<T>&, SolveResult&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
