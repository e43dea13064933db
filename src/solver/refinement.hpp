#pragma once

// Full accuracy from a preconditioner or a basis in single precision.

#include <limits>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "krylov/method_choice.hpp"

namespace krait::detail {

/// If a method with this preconditioner is iterative refinement: `options`, with the defaults that
/// take it as far as T's precision allows.
template <class T>
std::optional<Options> refinement_options(const RowLayout& layout, const Options& options,
                                          const Method<T>& method,
                                          const PreconditionerTraits& traits) {
  if (!method.can_refine() || !suits_refinement(traits, Norm::unpreconditioned))
    return std::nullopt;
  const Options refining = options.with_defaults("-ksp_norm_type unpreconditioned");
  if (!suits_refinement(traits, choose_method<T>(layout, refining, {}).norm)) return std::nullopt;
  return refining.with_defaults(fmt::format("-ksp_atol 0 -ksp_rtol {}", epsilon<T>));
}

/// Runs a method. Where single precision may have taken the residual that it tests far from that of
/// x, convergence ends only a round, and the next starts from x, until rounds no longer gain.
template <class T>
SolveResult iterate_in_rounds(Method<T>& method, const System<T>& system, ConvergenceControl& stop,
                              Vector<T>& residual) {
  double reached = std::numeric_limits<double>::infinity();
  for (System<T> round = system;; round.starts_at_zero = false) {
    const int first = stop.iteration();
    {
      const SkipWhen ended(device_of(system.b.layout()), stop.runs_ahead() ? stop.flag() : nullptr);
      method.iterate(round, stop);
    }
    SolveResult result = stop.finish();
    method.add_pending(round, round.x);
    if (!method.may_drift(round) || result.iterations == first || !result.converged())
      return result;

    round.true_residual(round.x, residual);
    const double before = std::exchange(reached, residual.norm());
    const bool has_stalled = 2 * reached > before && stop.has_met_tolerance();
    if (has_stalled || !stop.take_back_convergence()) return result;
  }
}

}  // namespace krait::detail
