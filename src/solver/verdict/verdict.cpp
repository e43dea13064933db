#include "solver/verdict/verdict.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/text.hpp"
#include "solver/verdict/diagnosis.hpp"

namespace krait::detail {
namespace {

/// Iterative refinement by default, and a program's own test, go as far as they can, and ask for no
/// tolerance that could be missed.
template <class T>
bool asks_for_tolerance(const Trial<T>& trial) {
  const Iteration<T>& iteration = trial.iteration;
  const bool is_refinement = iteration.method().can_refine() &&
                             suits_refinement(iteration.problem().traits, iteration.choice().norm);
  return trial.tolerances.relative > epsilon<T> ||
         !(is_refinement || trial.outcome.was_ended_by_program);
}

/// Names a tolerance that rounding forbids. The computed b - A x can also be small by luck:
/// rounding errors above the tolerance give a warning, and a sizeable part of b a failure.
template <class T>
void check_rounding_floor(Trial<T>& trial) {
  ResidualCheck<T>& check = trial.space.check;
  Outcome& outcome = trial.outcome;
  const double b_norm = trial.posed.b_norm;
  if (b_norm == 0) return;
  const double wanted = trial.goal.tolerance() / b_norm;
  const double reached = trial.norms.plain / b_norm;
  const bool is_above = reached > 2 * wanted && asks_for_tolerance(trial);
  const double lost = most_rounding(wanted);
  const double doubtful = wanted > epsilon<T> ? std::min(4 * wanted, lost) : lost;
  const double of_sums = check.epsilon_of_sums(trial.matrix);
  if (check.has_rows()) {
    const double most_terms = (trial.bound_on_terms / b_norm) + 1;
    if (of_sums * most_terms <= doubtful && (!is_above || 5 * epsilon<T> * most_terms < wanted))
      return;
  }

  const double terms = check.terms_of(trial.matrix, trial.posed.b, trial.request.x).plain / b_norm;
  if (of_sums * terms > lost && trial.request.accuracy == Accuracy::checked) {
    outcome.reason = LinearReason::diverged_true_residual;
    outcome.warning =
        "x is so large that rounding errors hide its residual. " + remedy(trial, false);
  } else if (is_above && reached <= 10 * epsilon<T> * terms) {
    outcome.warning = fmt::format(
        "|b - A x| is {:.2g} times |b|, which is above the tolerance, but as small as rounding "
        "allows",
        reached);
  } else if (is_above && wanted < epsilon<T> * terms / 4) {
    outcome.warning = fmt::format(
        "|b - A x| is {:.2g} times |b|, and rounding errors alone leave more than the tolerance",
        reached);
  } else if (of_sums * terms > doubtful) {
    outcome.warning =
        fmt::format("x is so large that rounding errors could hide a residual of {:.2g} times |b|",
                    of_sums * terms);
  }
}

template <class T>
void judge_residual(Trial<T>& trial) {
  const ResidualGoal& goal = trial.goal;
  Outcome& outcome = trial.outcome;
  if (!goal.is_met_by(trial.norms)) {
    const bool fails = trial.request.accuracy == Accuracy::checked;
    const bool has_hidden_rows = !goal.misses_plain(trial.norms);
    if (fails) outcome.reason = LinearReason::diverged_true_residual;
    outcome.warning =
        joined_warnings(fails && !has_hidden_rows ? bad_conditioning(trial) : "",
                        fmt::format("{}, but {}. {}",
                                    trial.iteration.method().only_preconditions()
                                        ? "preonly applied the preconditioner"
                                        : "the linear solve passed its own test",
                                    miss_of(goal, trial.norms), remedy(trial, has_hidden_rows)));
    return;
  }
  const Tolerances& met = trial.tolerances;
  if (!trial.was_met_at_once && outcome.reason == LinearReason::converged_atol &&
      trial.norms.plain >= met.absolute && trial.norms.plain <= met.relative * goal.size().plain)
    outcome.reason = LinearReason::converged_rtol;
  if (goes_on(trial.request.accuracy) || !trial.was_met_at_once) check_rounding_floor(trial);
}

template <class T>
std::string part_left_out(const Trial<T>& trial) {
  if (trial.posed.left_null_space == nullptr) return {};
  const double part =
      trial.posed.left_null_space->size_of_part(trial.request.b) / trial.request.b.norm();
  if (!(part > std::max<double>(trial.iteration.criteria().relative, 100 * epsilon<T>))) return {};
  return fmt::format(
      "b has a part of {:.2g} times |b| in the null space, which no x can match. The "
      "residual leaves it out, so x is a least-squares solution",
      part);
}

}  // namespace

template <class T>
Outcome verdict_on(Trial<T>& trial) {
  Outcome& outcome = trial.outcome;
  if (!outcome.converged()) {
    if (outcome.warning.empty()) outcome.warning = missing_transpose(trial.iteration);
    if (outcome.warning.empty() && trial.request.accuracy == Accuracy::checked)
      outcome.warning = bad_conditioning(trial);
  } else if (trial.claims_accuracy && !trial.is_fitted()) {
    trial.goal.settle();
    judge_residual(trial);
  }
  outcome.warning = joined_warnings(outcome.warning, part_left_out(trial));
  return outcome;
}

KRAIT_INSTANTIATE_FUNCTION(verdict_on)

}  // namespace krait::detail
