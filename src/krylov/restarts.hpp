#pragma once

#include <limits>
#include <utility>

#include "krylov/method.hpp"

namespace krait::detail {

/// Runs a method, and restarts it from x for as long as the residual falls: after a breakdown, and
/// after convergence if single precision may have taken the tested residual far from b - A x.
template <class T>
SolveResult iterate_with_restarts(Method<T>& method, const System<T>& system,
                                  ConvergenceControl& stop, Vector<T>& residual) {
  double reached = std::numeric_limits<double>::infinity();
  for (System<T> from_x = system;; from_x.starts_at_zero = false) {
    const int first = stop.iteration();
    {
      const SkipWhen ended(device_of(system.b.layout()), stop.runs_ahead() ? stop.flag() : nullptr);
      method.iterate(from_x, stop);
    }
    SolveResult result = stop.finish();
    method.add_pending(from_x, system.x);
    const bool broke_down =
        result.reason == LinearReason::diverged_breakdown && method.restarts_after_breakdown();
    const bool may_have_drifted = result.converged() && method.may_drift(from_x) &&
                                  result.reason != LinearReason::converged_its;
    if (!(broke_down || may_have_drifted) || result.iterations == first) return result;

    system.true_residual(system.x, residual);
    const double before = std::exchange(reached, residual.norm());
    const bool has_stalled =
        broke_down ? !(reached < 0.99 * before) : 2 * reached > before && stop.has_met_tolerance();
    if (has_stalled || !stop.take_back_end()) return result;
  }
}

}  // namespace krait::detail
