#include "solver/verdict/trial.hpp"

#include <algorithm>
#include <cmath>

namespace krait::detail {
namespace {

/// Whether the true residual must come within twice the tolerance: after a method that tested that
/// norm, and after preonly with less than A's own factors, where nothing else vouches for x.
template <class T>
bool has_strict_limit(const Iteration<T>& iteration) {
  const LinearProblem<T>& problem = iteration.problem();
  if (iteration.method().only_preconditions()) return !problem.has_own_factors;
  const Norm norm = iteration.choice().norm;
  if (norm == Norm::none || (problem.scaling != nullptr && problem.scaling->changes_norms()))
    return false;
  return norm == Norm::unpreconditioned ||
         (problem.traits.is_identity && problem.null_space == nullptr);
}

/// CONVERGED_ITS promises a small residual only after preonly.
template <class T>
bool promises_accuracy(const Iteration<T>& iteration, Accuracy accuracy,
                       const SolveResult& result) {
  if (!result.converged() || accuracy == Accuracy::inexact) return false;
  if (iteration.method().only_preconditions())
    return accuracy == Accuracy::checked || iteration.problem().traits.is_direct;
  return iteration.criteria().tests_norm && result.reason != LinearReason::converged_its;
}

}  // namespace

template <class T>
TrialSpace<T>::TrialSpace(const Shape& shape)
    : check(shape.rows),
      residual(work_vector<T>(shape.rows)),
      correction(work_vector<T>(shape.columns)),
      best_x(work_vector<T>(shape.columns)),
      consistent_b_(work_vector<T>(shape.rows)) {}

template <class T>
void TrialSpace<T>::forget_matrix() {
  check.forget_rows();
  null_space_is_outside_range_.reset();
}

/// The null space of A's adjoint, if it is known. For a Hermitian matrix and some others, that is
/// A's own null space. Either way, A times noise must have no part in the space.
template <class T>
const NullSpace<T>* TrialSpace<T>::space_outside_range(const LinearProblem<T>& problem) {
  const bool is_given = problem.transpose_null_space != nullptr;
  const NullSpace<T>* space = is_given ? problem.transpose_null_space : problem.null_space;
  if (space == nullptr || space->layout() != residual.layout()) return nullptr;
  if (!null_space_is_outside_range_) {
    fill_with_noise(correction);
    problem.matrix->apply(correction, consistent_b_);
    const double typical_entry = consistent_b_.norm() / std::sqrt(consistent_b_.layout().size());
    const double allowed =
        is_given ? 1e-3 : std::pow(epsilon<T>, 0.6);  // the program's may be rough
    null_space_is_outside_range_ = space->size_of_part(consistent_b_) <= allowed * typical_entry;
  }
  return *null_space_is_outside_range_ ? space : nullptr;
}

/// The residual of a guess. If the residual is little but rounding, no x could make it much
/// smaller, so the size is raised until ResidualGoal allows for rounding.
template <class T>
ResidualNorms TrialSpace<T>::size_of_start(const MatrixBase<T>& matrix, const Vector<T>& b,
                                           const Vector<T>& x, ResidualNorms of_b) {
  const ResidualNorms norms = check.measure(matrix, b, x, residual);
  const ResidualNorms terms = check.terms_of(matrix, b, x);
  constexpr double margin = 1000 * epsilon<T>;
  return {.plain = std::max(norms.plain, std::min(margin * terms.plain, of_b.plain)),
          .scaled = std::max(norms.scaled, std::min(margin * terms.scaled, of_b.scaled))};
}

template <class T>
Posed<T> TrialSpace<T>::pose(const Iteration<T>& iteration, const Request<T>& request) {
  const MatrixBase<T>& matrix = *iteration.problem().matrix;
  if (goes_on(request.accuracy) && !check.has_rows()) check.weigh_rows(matrix);
  const NullSpace<T>* left_null_space = space_outside_range(iteration.problem());
  if (left_null_space != nullptr) left_null_space->copy_the_rest(request.b, consistent_b_);
  const Vector<T>& b = left_null_space != nullptr ? consistent_b_ : request.b;

  ResidualNorms size = check.norms_of(b);
  const double b_norm = size.plain;
  if (!request.from_zero && (b_norm == 0 || iteration.criteria().is_relative_to_first))
    size = size_of_start(matrix, b, request.x, size);
  return {.b = b,
          .left_null_space = left_null_space,
          .size = size,
          .b_norm = std::max(b_norm, size.plain)};
}

template <class T>
Trial<T>::Trial(TrialSpace<T>& shared, const Iteration<T>& of, const Request<T>& asked,
                const Posed<T>& system, const RunResult& first_run)
    : space(shared),
      iteration(of),
      request(asked),
      posed(system),
      matrix(*of.problem().matrix),
      tolerances(first_run.tolerances_met),
      goal(posed.size, tolerances, goes_on(request.accuracy) && has_strict_limit(of), epsilon<T>),
      norms(space.check.measure(matrix, posed.b, request.x, space.residual)),
      outcome(static_cast<const Outcome&>(first_run)),
      was_met_at_once(goal.is_met_by(norms)) {
  outcome.true_residual_norm = norms.plain;
  // A preconditioner can hide an infinite entry from the method, by dividing by the entry.
  if (!std::isfinite(norms.plain)) outcome.reason = LinearReason::diverged_nanorinf;
  claims_accuracy = promises_accuracy(iteration, request.accuracy, outcome);
  if (claims_accuracy && !was_met_at_once)
    goal.allow_for(terms = space.check.terms_of(matrix, posed.b, request.x));
}

template <class T>
void Trial<T>::measure_again() {
  norms = space.check.measure(matrix, posed.b, request.x, space.residual);
  outcome.true_residual_norm = norms.plain;
  if (std::isfinite(norms.plain))
    goal.allow_for(terms = space.check.terms_of(matrix, posed.b, request.x));
}

KRAIT_INSTANTIATE_CLASS(TrialSpace)
#define KRAIT_INSTANTIATE(T) template struct Trial<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
