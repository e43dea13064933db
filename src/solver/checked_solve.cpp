#include "solver/checked_solve.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

#include <fmt/core.h>

#include "core/text.hpp"
#include "solver/diagnosis.hpp"
#include "solver/least_squares_check.hpp"

namespace krait::detail {
namespace {

constexpr bool goes_on(Accuracy accuracy) {
  return accuracy == Accuracy::checked || accuracy == Accuracy::improved;
}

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
bool claims_accuracy(const Iteration<T>& iteration, Accuracy accuracy, const SolveResult& result) {
  if (!result.converged() || accuracy == Accuracy::inexact) return false;
  if (iteration.method().only_preconditions())
    return accuracy == Accuracy::checked || iteration.problem().traits.is_direct;
  return iteration.criteria().tests_norm && result.reason != LinearReason::converged_its;
}

/// Iterative refinement by default, and a program's own test, go as far as they can and ask for no
/// tolerance that could be missed.
template <class T>
bool asks_for_tolerance(const Iteration<T>& iteration, const Tolerances& tolerances) {
  const bool is_refinement = iteration.method().can_refine() &&
                             suits_refinement(iteration.problem().traits, iteration.choice().norm);
  return tolerances.relative > epsilon<T> || !(is_refinement || iteration.was_ended_by_program());
}

}  // namespace

template <class T>
CheckedSolve<T>::CheckedSolve(const Shape& shape, std::string prefix)
    : prefix_(std::move(prefix)),
      check_(shape.rows),
      residual_(work_vector<T>(shape.rows)),
      consistent_b_(work_vector<T>(shape.rows)),
      correction_(work_vector<T>(shape.columns)),
      best_x_(work_vector<T>(shape.columns)) {}

template <class T>
void CheckedSolve<T>::forget_matrix() {
  check_.forget_rows();
  null_space_is_outside_range_.reset();
}

/// The null space of A's adjoint, if it is known. For a Hermitian matrix and some others it is A's
/// own. Either way, a product with noise must have no part in it.
template <class T>
const NullSpace<T>* CheckedSolve<T>::space_outside_range(const LinearProblem<T>& problem) {
  const bool is_given = problem.transpose_null_space != nullptr;
  const NullSpace<T>* space = is_given ? problem.transpose_null_space : problem.null_space;
  if (space == nullptr || space->layout() != residual_.layout()) return nullptr;
  if (!null_space_is_outside_range_) {
    fill_with_noise(correction_);
    problem.matrix->apply(correction_, consistent_b_);
    const double typical_entry = consistent_b_.norm() / std::sqrt(consistent_b_.layout().size());
    const double allowed =
        is_given ? 1e-3 : std::pow(epsilon<T>, 0.6);  // the program's may be rough
    null_space_is_outside_range_ = space->size_of_part(consistent_b_) <= allowed * typical_entry;
  }
  return *null_space_is_outside_range_ ? space : nullptr;
}

template <class T>
void CheckedSolve<T>::weigh_rows_for(Accuracy accuracy, const MatrixBase<T>& matrix) {
  if (goes_on(accuracy) && !check_.has_rows()) check_.weigh_rows(matrix);
}

/// The residual of a guess. If that is little but rounding, no x could make it much smaller, so
/// the size is raised until ResidualGoal allows for rounding.
template <class T>
ResidualNorms CheckedSolve<T>::size_of_start(const MatrixBase<T>& matrix, const Vector<T>& b,
                                             const Vector<T>& x, ResidualNorms of_b) {
  const ResidualNorms left = check_.measure(matrix, b, x, residual_);
  const ResidualNorms terms = check_.terms_of(matrix, b, x);
  constexpr double margin = 1000 * epsilon<T>;
  return {.plain = std::max(left.plain, std::min(margin * terms.plain, of_b.plain)),
          .scaled = std::max(left.scaled, std::min(margin * terms.scaled, of_b.scaled))};
}

template <class T>
Outcome CheckedSolve<T>::solve(Iteration<T>& iteration, const Vector<T>& b, Vector<T>& x,
                               bool from_zero, Accuracy accuracy, int iterations_before) {
  const LinearProblem<T>& problem = iteration.problem();
  weigh_rows_for(accuracy, *problem.matrix);
  const NullSpace<T>* outside = space_outside_range(problem);
  if (outside == nullptr)
    return solve_consistent(iteration, b, x, from_zero, accuracy, iterations_before);

  outside->copy_the_rest(b, consistent_b_);
  Outcome result =
      solve_consistent(iteration, consistent_b_, x, from_zero, accuracy, iterations_before);

  const double part = outside->size_of_part(b) / b.norm();
  if (part > std::max<double>(iteration.criteria().relative, 100 * epsilon<T>)) {
    result.warning = joined_warnings(
        result.warning,
        fmt::format("b has a part of {:.2g} times |b| in the null space, which no x can match. The "
                    "residual leaves it out, so x is a least-squares solution",
                    part));
  }
  return result;
}

template <class T>
Outcome CheckedSolve<T>::solve_consistent(Iteration<T>& iteration, const Vector<T>& b, Vector<T>& x,
                                          bool from_zero, Accuracy accuracy,
                                          int iterations_before) {
  ResidualNorms size = check_.norms_of(b);
  const double b_norm = size.plain;
  if (!from_zero && (b_norm == 0 || iteration.criteria().is_relative_to_first))
    size = size_of_start(*iteration.problem().matrix, b, x, size);
  const Run first{
      .size = std::max(b_norm, size.plain),
      .iterations_before = iterations_before > 0 ? std::optional(iterations_before) : std::nullopt};

  return judge(iteration, b, x, accuracy, size, first.size,
               {iteration.run(b, x, from_zero, first)});
}

template <class T>
Outcome CheckedSolve<T>::check(Iteration<T>& iteration, const Vector<T>& b, Vector<T>& x,
                               Accuracy accuracy, SolveResult result) {
  weigh_rows_for(accuracy, *iteration.problem().matrix);
  const ResidualNorms size = check_.norms_of(b);
  return judge(iteration, b, x, accuracy, size, size.plain, {std::move(result)});
}

/// The tolerances are relative to `size`. `largest_size` is the larger of that and b's norm.
template <class T>
Outcome CheckedSolve<T>::judge(Iteration<T>& iteration, const Vector<T>& b, Vector<T>& x,
                               Accuracy accuracy, ResidualNorms size, double largest_size,
                               Outcome result) {
  const MatrixBase<T>& matrix = *iteration.problem().matrix;
  const Tolerances tolerances = iteration.tolerances_met(result);
  Trial trial{
      .iteration = iteration,
      .matrix = matrix,
      .b = b,
      .x = x,
      .goal = {size, tolerances, goes_on(accuracy) && has_strict_limit(iteration), epsilon<T>},
      .left = check_.measure(matrix, b, x, residual_),
      .result = result};
  result.true_residual_norm = trial.left.plain;
  // A preconditioner can hide an infinite entry from the method, by dividing by it.
  if (!std::isfinite(trial.left.plain)) result.reason = LinearReason::diverged_nanorinf;
  if (!result.converged()) {
    result.warning = missing_transpose(iteration.problem(), prefix_);
    if (result.warning.empty() && accuracy == Accuracy::checked)
      result.warning = cause_of_failure(trial);
  }
  if (!claims_accuracy(iteration, accuracy, result)) return result;

  const bool is_met = trial.goal.is_met_by(trial.left);
  const bool is_tall = matrix.shape().rows.size() > matrix.shape().columns.size();
  if (iteration.method().solves_least_squares() &&
      (result.reason == LinearReason::converged_rtol_normal ||
       (is_tall && !is_met && goes_on(accuracy)))) {
    fit_least_squares(trial);
    if (result.reason != LinearReason::converged_rtol) return result;
  } else if (!is_met) {
    require_goal(trial, accuracy);
  }
  if (trial.goal.is_met_by(trial.left) && (goes_on(accuracy) || !is_met))
    check_rounding_floor(trial, accuracy, largest_size);
  return result;
}

template <class T>
std::string CheckedSolve<T>::cause_of_failure(const Trial& trial) {
  return bad_conditioning(trial.iteration.problem(), check_, trial.b, trial.x, trial.left.plain,
                          trial.goal.tolerance(), prefix_);
}

/// After a true residual that has missed the goal: allows for rounding, goes on, or gives up.
template <class T>
void CheckedSolve<T>::require_goal(Trial& trial, Accuracy accuracy) {
  auto& [iteration, matrix, b, x, goal, left, result] = trial;
  const bool is_preonly = iteration.method().only_preconditions();
  goal.allow_for(check_.terms_of(matrix, b, x));
  if (!goal.is_met_by(left) && goes_on(accuracy) &&
      (!is_preonly || iteration.problem().traits.is_direct)) {
    go_on(trial);
    goal.settle();
  }
  if (goal.is_met_by(left)) {
    const Tolerances tolerances = iteration.criteria();
    if (result.reason == LinearReason::converged_atol && left.plain >= tolerances.absolute &&
        left.plain <= tolerances.relative * goal.size().plain)
      result.reason = LinearReason::converged_rtol;
    return;
  }
  if (accuracy == Accuracy::checked) result.reason = LinearReason::diverged_true_residual;
  result.warning = joined_warnings(
      goal.misses_plain(left) && accuracy == Accuracy::checked ? cause_of_failure(trial) : "",
      fmt::format("{}, but {}. {}",
                  is_preonly ? "preonly applied the preconditioner"
                             : "the linear solve passed its own test",
                  miss_of(goal, left),
                  remedy(iteration, result.iterations, !goal.misses_plain(left), prefix_)));
}

template <class T>
void CheckedSolve<T>::measure_again(Trial& trial) {
  trial.left = check_.measure(trial.matrix, trial.b, trial.x, residual_);
  trial.result.true_residual_norm = trial.left.plain;
  if (std::isfinite(trial.left.plain))
    trial.goal.allow_for(check_.terms_of(trial.matrix, trial.b, trial.x));
}

/// x += d, where one run of the method solves A d = residual_.
template <class T>
SolveResult CheckedSolve<T>::correct(Trial& trial, const Tolerances& tolerances,
                                     const Watch<T>& watch) {
  SolveResult run = trial.iteration.run(residual_, correction_, true,
                                        {.size = check_.norms_of(residual_).plain,
                                         .iterations_before = trial.result.iterations,
                                         .tolerances = tolerances},
                                        watch);
  trial.result.iterations = run.iterations;
  trial.result.residual_norm = run.residual_norm;
  trial.x.axpy(T{1}, correction_);
  measure_again(trial);
  return run;
}

/// Corrects x until the goal is met, or such runs no longer gain.
template <class T>
void CheckedSolve<T>::go_on(Trial& trial) {
  constexpr int most_runs_without_gain = 3;
  auto& [iteration, matrix, b, x, goal, left, result] = trial;
  const Tolerances limits = iteration.criteria();
  const std::int64_t longest_run =
      std::max<std::int64_t>(1000, std::int64_t{4} * result.iterations);
  const double least_tolerance = std::pow(epsilon<T>, 0.75);  // a method may never see less

  result.note = fmt::format("the solve went on from iteration {}, where {}", result.iterations,
                            miss_of(goal, left));
  goal.tighten(left);
  best_x_ = x;
  double best = goal.badness(left);
  double margin = 2;  // for the difference between the method's norm and these
  for (int idle = 0; idle < most_runs_without_gain && result.iterations < limits.max_iterations;) {
    check_.drop_rounding(residual_);
    if (const NullSpace<T>* outside = space_outside_range(iteration.problem()))
      outside->remove_from(residual_);
    // The method's norm says little of hidden rows, so a watch ends their run, not its tolerance.
    const bool has_hidden_rows = goal.misses_scaled(left);
    const double gain = margin * goal.excess(left) * (has_hidden_rows ? 1000 : 1);
    const SolveResult run = correct(trial,
                                    {.relative = std::max(1 / gain, least_tolerance),
                                     .absolute = 0,
                                     .divergence = limits.divergence,
                                     .max_iterations = static_cast<int>(std::min<std::int64_t>(
                                         result.iterations + longest_run, limits.max_iterations))},
                                    has_hidden_rows ? watch_for_goal(trial) : Watch<T>());
    if (!std::isfinite(left.plain)) break;
    if (goal.is_met_by(left)) return;
    goal.tighten(left);
    const double badness = goal.badness(left);
    idle = badness < best / 2 ? 0 : idle + 1;
    margin *= std::clamp(goal.excess(left), 2.0, 1e4);
    if (badness < best) {
      best = badness;
      best_x_ = x;
    } else if (!run.converged()) {
      break;
    }
  }
  x = best_x_;
  measure_again(trial);
}

/// Ends a correction's run once the goal is met. A look costs a product, so the next one waits
/// until the method's norm has gained half the digits that were missing.
template <class T>
Watch<T> CheckedSolve<T>::watch_for_goal(const Trial& trial) {
  return [this, &trial, next_look = -1.0](double norm,
                                          const std::function<Vector<T>()>& iterate) mutable {
    ResidualNorms left = trial.left;
    if (next_look >= 0) {
      if (norm > next_look) return false;
      Vector<T> residual = work_vector<T>(trial.b.layout());
      left = check_.measure(trial.matrix, trial.b, iterate(), residual);
    }
    next_look = norm / std::min(std::sqrt(trial.goal.excess(left)), 100.0);
    return trial.goal.is_met_by(left);
  };
}

/// lsqr only estimates A' r, in its preconditioner's norm and against the largest rows. So the
/// solve goes on until the true A' r is small, or r itself is. Where rounding hides A' r, one more
/// run must leave x where it is.
template <class T>
void CheckedSolve<T>::fit_least_squares(Trial& trial) {
  constexpr int most_runs = 6;
  constexpr double roughest = 1e-3;  // that rounding may excuse
  auto& [iteration, matrix, b, x, goal, left, result] = trial;
  Tolerances tolerances = iteration.tolerances_met(result);
  const double wanted = least_squares_tolerance<T>(matrix.shape(), tolerances.relative);
  const double spread = check_.has_rows() ? check_.spread_of_rows() : 1;
  const double resolution = epsilon<T> * spread;  // of the smallest row, beside the largest
  tolerances.relative = wanted;
  tolerances.absolute = 0;

  bool has_settled = false;
  for (int run = 0;; ++run) {
    const ResidualNorms terms = check_.terms_of(matrix, b, x);
    goal.allow_for(terms);
    if (goal.is_met_by(left) || !std::isfinite(left.plain)) break;
    const double rounding = std::min({roughest, 10 * epsilon<T> * terms.plain / left.plain,
                                      10 * epsilon<T> * terms.scaled / left.scaled});
    const NormalExcess excess =
        normal_excess(matrix, check_, residual_, std::max(10 * wanted, rounding),
                      std::max<double>(10 * epsilon<T>, std::min(10 * resolution, wanted)));
    const bool is_hidden = excess.beyond_rounding <= 1;
    if (excess.strict <= 1 || (is_hidden && has_settled)) {
      result.reason = LinearReason::converged_rtol_normal;
      if (excess.strict > 1 && resolution > 10 * wanted) {
        result.warning = fmt::format(
            "the sizes of A's rows differ by {:.2g}, so rounding errors forbid the tolerance in "
            "the small ones",
            spread);
      }
      if (matrix.shape().rows.size() > matrix.shape().columns.size()) return;
      result.warning = fmt::format(
          "no x matches b, so x is a least-squares solution, and |b - A x| is {:.2g} times |b|",
          left.plain / b.norm());
      return;
    }
    if (run == most_runs || result.iterations >= tolerances.max_iterations ||
        !std::isfinite(excess.strict)) {
      result.reason = LinearReason::diverged_true_residual;
      result.warning = fmt::format(
          "lsqr passed its own test, but b - A x is not orthogonal to A's columns. {}",
          resolution > roughest
              ? fmt::format("The sizes of A's rows differ by {:.2g}, which is too much for this "
                            "precision",
                            spread)
              : fmt::format("The matrix may be too ill-conditioned: try -{}pc_type jacobi or "
                            "cholesky",
                            prefix_));
      return;
    }
    if (run == 0) {
      result.note = fmt::format(
          "the solve went on from iteration {}, where b - A x was not orthogonal to A's columns",
          result.iterations);
    }
    tolerances.relative =
        std::min(tolerances.relative / (2 * excess.strict), is_hidden ? wanted / spread : 1);
    has_settled = correct(trial, tolerances).converged() && is_hidden && resolution <= roughest;
    result.residual_norm = left.plain;
    if (!has_settled) continue;
    Vector<T> change = work_vector<T>(b.layout());
    matrix.apply(correction_, change);
    const ResidualNorms moved = check_.norms_of(change);
    const double allowed = std::max(10 * wanted, std::min(100 * resolution, roughest));
    has_settled =
        moved.plain <= allowed * goal.size().plain && moved.scaled <= allowed * goal.size().scaled;
  }
  result.reason =
      std::isfinite(left.plain) ? LinearReason::converged_rtol : LinearReason::diverged_nanorinf;
}

/// Names a tolerance that rounding forbids. The computed b - A x can also be small by luck: if its
/// rounding errors are above the tolerance that gives a warning, and if they are a
/// sizeable part of b, the solve fails.
template <class T>
void CheckedSolve<T>::check_rounding_floor(Trial& trial, Accuracy accuracy, double b_norm) {
  auto& [iteration, matrix, b, x, goal, left, result] = trial;
  if (b_norm == 0) return;
  const double wanted = goal.tolerance() / b_norm;
  const bool is_above = left.plain > 2 * goal.tolerance() &&
                        asks_for_tolerance(iteration, iteration.tolerances_met(result));
  // Actual errors are about a quarter of their bound, and ResidualGoal allows rounding 1% of b.
  const double lost = std::clamp(4 * wanted, 0.04, 0.25);
  const double doubtful = wanted > epsilon<T> ? std::min(4 * wanted, lost) : lost;
  const double of_sums = check_.epsilon_of_sums(matrix);
  if (check_.has_rows()) {  // a bound saves a pass over the matrix
    const double most_terms = (check_.norm_of_rows() * x.norm() / b_norm) + 1;
    if (of_sums * most_terms <= doubtful && (!is_above || 5 * epsilon<T> * most_terms < wanted))
      return;
  }

  const double terms = check_.terms_of(matrix, b, x).plain / b_norm;
  const double reached = left.plain / b_norm;
  if (of_sums * terms > lost && accuracy == Accuracy::checked) {
    result.reason = LinearReason::diverged_true_residual;
    result.warning = "x is so large that rounding errors hide its residual. " +
                     remedy(iteration, result.iterations, false, prefix_);
  } else if (is_above && reached <= 10 * epsilon<T> * terms) {
    result.warning = fmt::format(
        "|b - A x| is {:.2g} times |b|, which is above the tolerance, but as small as rounding "
        "allows",
        reached);
  } else if (is_above && wanted < epsilon<T> * terms / 4) {
    result.warning = fmt::format(
        "|b - A x| is {:.2g} times |b|, and rounding errors alone leave more than the tolerance",
        reached);
  } else if (of_sums * terms > doubtful) {
    result.warning =
        fmt::format("x is so large that rounding errors could hide a residual of {:.2g} times |b|",
                    of_sums * terms);
  }
}

#define KRAIT_INSTANTIATE(T) template class CheckedSolve<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
