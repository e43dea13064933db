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
  const ResidualNorms norms = check.measure(matrix, b, x, residual).norms;
  const ResidualNorms terms = check.terms_of(matrix, b, x);
  constexpr double margin = margin_of_guess<T>;
  return {.plain = std::max(norms.plain, std::min(margin * terms.plain, of_b.plain)),
          .scaled = std::max(norms.scaled, std::min(margin * terms.scaled, of_b.scaled))};
}

template <class T>
Posed<T> TrialSpace<T>::pose_without_norms(const Iteration<T>& iteration,
                                           const Request<T>& request) {
  const MatrixBase<T>& matrix = *iteration.problem().matrix;
  check.kind = iteration.criteria().norm_kind;
  if (goes_on(request.accuracy) && !check.has_rows()) check.weigh_rows(matrix);
  const NullSpace<T>* left_null_space = space_outside_range(iteration.problem());
  if (left_null_space != nullptr) left_null_space->copy_the_rest(request.b, consistent_b_);
  return {.b = left_null_space != nullptr ? consistent_b_ : request.b,
          .left_null_space = left_null_space};
}

template <class T>
void TrialSpace<T>::find_size(Posed<T>& posed, const Iteration<T>& iteration,
                              const Request<T>& request) {
  posed.size = check.norms_of(posed.b);
  const double b_norm = posed.size.plain;
  if (!request.from_zero && (b_norm == 0 || iteration.criteria().is_relative_to_first))
    posed.size = size_of_start(*iteration.problem().matrix, posed.b, request.x, posed.size);
  posed.b_norm = std::max(b_norm, posed.size.plain);
}

template <class T>
Posed<T> TrialSpace<T>::pose(const Iteration<T>& iteration, const Request<T>& request) {
  Posed<T> posed = pose_without_norms(iteration, request);
  find_size(posed, iteration, request);
  return posed;
}

/// Runs on the system as it is, with the size that find_size() gives in the usual case. Nothing if
/// the case is another, and a guess is then as it was.
template <class T>
std::optional<RunResult> TrialSpace<T>::run_at_once(Posed<T>& posed, Iteration<T>& iteration,
                                                    const Request<T>& request, Run<T> run) {
  const bool measures_guess = !request.from_zero && iteration.criteria().is_relative_to_first;
  if (measures_guess && !check.has_rows()) return std::nullopt;
  run.opening = [&](Gate gate) {
    if (measures_guess) {
      check.queue_guess(*iteration.problem().matrix, posed.b, request.x, residual,
                        gate.split_off_first());
    }
    check.queue_b(posed.b, !request.from_zero, gate);
  };
  // In single precision the check sums its residual in another way than a method does.
  if (measures_guess && !is_single<T>) run.residual_of_guess = &residual;
  RunResult result = iteration.run(posed.b, request.x, request.from_zero, std::move(run));

  posed.size = check.take(Subject::b).norms;
  posed.b_norm = posed.size.plain;
  const Measured guess = measures_guess ? check.take(Subject::guess) : Measured();
  if (result.is_refused) return std::nullopt;
  if (!measures_guess) return result;
  posed.size = guess.norms;
  posed.b_norm = std::max(posed.b_norm, posed.size.plain);
  if (result.iterations == request.iterations_before && iteration.method().sets_x_itself())
    posed.after_run = guess;
  return result;
}

template <class T>
std::pair<Posed<T>, RunResult> TrialSpace<T>::pose_and_run(Iteration<T>& iteration,
                                                           const Request<T>& request) {
  Posed<T> posed = pose_without_norms(iteration, request);
  Run<T> run{.patience = request.patience, .listener = request.listener};
  if (request.iterations_before > 0) run.iterations_before = request.iterations_before;
  if (auto result = run_at_once(posed, iteration, request, run)) return {posed, std::move(*result)};
  find_size(posed, iteration, request);
  run.size = posed.b_norm;
  return {posed, iteration.run(posed.b, request.x, request.from_zero, std::move(run))};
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
      outcome(static_cast<const Outcome&>(first_run)) {
  take(posed.after_run ? *posed.after_run
                       : space.check.measure(matrix, posed.b, request.x, space.residual));
  was_met_at_once = goal.is_met_by(norms);
  // A preconditioner can hide an infinite entry from the method, by dividing by the entry.
  if (!std::isfinite(norms.plain)) outcome.reason = LinearReason::diverged_nanorinf;
  claims_accuracy = promises_accuracy(iteration, request.accuracy, outcome);
  if (claims_accuracy && !was_met_at_once)
    goal.allow_for(terms = space.check.terms_of(matrix, posed.b, request.x));
}

template <class T>
void Trial<T>::take(const Measured& measured) {
  norms = measured.norms;
  bound_on_terms = measured.bound_on_terms;
  outcome.true_residual_norm = measured.two_norm;
}

template <class T>
void Trial<T>::measure_again() {
  take(space.check.measure(matrix, posed.b, request.x, space.residual));
  if (std::isfinite(norms.plain))
    goal.allow_for(terms = space.check.terms_of(matrix, posed.b, request.x));
}

KRAIT_INSTANTIATE_CLASS(TrialSpace)
#define KRAIT_INSTANTIATE(T) template struct Trial<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
