#include "solver/report.hpp"

#include <cmath>

#include "core/errors.hpp"
#include "solver/policy/choice.hpp"
#include "solver/verdict/diagnosis.hpp"

namespace krait::detail {
namespace {

template <class T>
std::string advice_after_failure(const PreparedSolver<T>& solver, Nest<T>& nest, const Vector<T>& b,
                                 const Outcome& outcome, bool is_automatic) {
  if (outcome.reason == LinearReason::diverged_nanorinf && !std::isfinite(b.norm()))
    return "the norm of the right-hand side is NaN or Inf";
  std::string advice = outcome.warning;
  if (std::isfinite(outcome.true_residual_norm)) {
    if (std::string cause = wrong_null_space(solver.iteration().problem()); !cause.empty())
      return cause;
    advice = joined_warnings(nest.diverging_smoother(), advice);
  }
  const bool auto_may_help = !is_automatic && !outcome.was_ended_by_program &&
                             solver.operators().to_precondition()->storage() != Storage::none;
  return auto_may_help
             ? joined_warnings(advice, AutomaticChoice::advice(solver.iteration().prefix()))
             : advice;
}

}  // namespace

template <class T>
std::string warnings_of(const PreparedSolver<T>& solver, Nest<T>& nest, const Vector<T>& b,
                        const Outcome& outcome, bool is_automatic) {
  const std::string of_solve = outcome.converged()
                                   ? joined_warnings(outcome.warning, outcome.note)
                                   : advice_after_failure(solver, nest, b, outcome, is_automatic);
  return joined_warnings(
      warnings_of_all_ranks(*runtime_of(b.layout()).communicator, solver.traits().warning),
      of_solve);
}

void require_convergence(const Outcome& outcome, const std::string& prefix) {
  if (outcome.converged()) return;
  fail(Error::Kind::not_converged,
       "the linear {}{}solve did not converge: {} after {} iterations{}{}", prefix,
       prefix.empty() ? "" : " ", to_string(outcome.reason), outcome.iterations,
       outcome.warning.empty() ? "" : "; ", outcome.warning);
}

KRAIT_INSTANTIATE_FUNCTION(warnings_of)

}  // namespace krait::detail
