#include "solver/checked_solve.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

#include <fmt/core.h>

#include "core/text.hpp"
#include "solver/least_squares_check.hpp"

namespace krait::detail {
namespace {

template <class T>
bool is_direct_solve(const Iteration<T>& iteration) {
  return iteration.method().only_preconditions() && iteration.problem().traits.is_direct;
}

template <class T>
bool tests_true_residual(const Iteration<T>& iteration) {
  const LinearProblem<T>& problem = iteration.problem();
  const Norm norm = iteration.choice().norm;
  if (norm == Norm::none || problem.scaling != nullptr) return false;
  return norm == Norm::unpreconditioned ||
         (problem.traits.is_identity && problem.null_space == nullptr);
}

template <class T>
bool is_refinement(const Iteration<T>& iteration) {
  return iteration.method().can_refine() &&
         suits_refinement(iteration.problem().traits, iteration.choice().norm);
}

/// CONVERGED_ITS claims nothing, but of a direct solve.
template <class T>
bool claims_accuracy(const Iteration<T>& iteration, const SolveResult& result) {
  if (!result.converged()) return false;
  return is_direct_solve(iteration) ||
         (iteration.criteria().tests_norm && result.reason != LinearReason::converged_its);
}

/// Whether the preconditioner of A's transpose, if there is one, is not the transpose of A's.
template <class T>
bool lacks_transpose(const LinearProblem<T>& problem) {
  if (problem.transposed.preconditioner == nullptr) return false;
  Vector<T> u = work_vector<T>(problem.matrix->shape().rows);
  Vector<T> image = work_vector<T>(u.layout());
  Vector<T> back = work_vector<T>(u.layout());
  fill_with_noise(u);
  problem.preconditioner->apply(u, image);
  const double length = image.norm();
  take_conjugates(image);
  problem.transposed.preconditioner->apply(image, back);
  return magnitude(back.dot(u) - static_cast<Real<T>>(length * length)) > 1e-4 * length * length;
}

std::string shortfall(const ResidualGoal& goal, ResidualNorms left) {
  const std::string plain =
      fmt::format("|b - A x| is {:.2g} times |b|", left.plain / goal.size().plain);
  if (goal.misses_plain(left)) return "the linear solve passed its own test, but " + plain;
  return fmt::format(
      "the linear solve passed its own test, and {}, but it is {:.2g} times |b| with each row "
      "scaled to size 1",
      plain, left.scaled / goal.size().scaled);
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
ResidualNorms CheckedSolve<T>::measure(const MatrixBase<T>& matrix, const Vector<T>& b,
                                       const Vector<T>& x) {
  matrix.apply_residual(b, x, residual_);
  return check_.norms_of(residual_);
}

/// The residual of a guess. If that is little but rounding, no x could make it much smaller, so
/// the size is raised until ResidualGoal allows for rounding.
template <class T>
ResidualNorms CheckedSolve<T>::size_of_start(const MatrixBase<T>& matrix, const Vector<T>& b,
                                             const Vector<T>& x, ResidualNorms of_b) {
  const ResidualNorms left = measure(matrix, b, x);
  const ResidualNorms terms = check_.terms_of(matrix, b, x);
  constexpr double margin = 1000 * epsilon<T>;
  return {.plain = std::max(left.plain, std::min(margin * terms.plain, of_b.plain)),
          .scaled = std::max(left.scaled, std::min(margin * terms.scaled, of_b.scaled))};
}

template <class T>
SolveResult CheckedSolve<T>::solve(Iteration<T>& iteration, const Vector<T>& b, Vector<T>& x,
                                   bool from_zero, Accuracy accuracy, int iterations_before) {
  const LinearProblem<T>& problem = iteration.problem();
  if (accuracy == Accuracy::checked && !check_.has_rows()) check_.weigh_rows(*problem.matrix);
  const NullSpace<T>* outside = space_outside_range(problem);
  if (outside == nullptr)
    return solve_consistent(iteration, b, x, from_zero, accuracy, iterations_before);

  outside->copy_the_rest(b, consistent_b_);
  SolveResult result =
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
SolveResult CheckedSolve<T>::solve_consistent(Iteration<T>& iteration, const Vector<T>& b,
                                              Vector<T>& x, bool from_zero, Accuracy accuracy,
                                              int iterations_before) {
  ResidualNorms size = check_.norms_of(b);
  const double b_norm = size.plain;
  if (!from_zero && (b_norm == 0 || iteration.criteria().is_relative_to_first))
    size = size_of_start(*iteration.problem().matrix, b, x, size);
  const Run first{
      .size = std::max(b_norm, size.plain),
      .iterations_before = iterations_before > 0 ? std::optional(iterations_before) : std::nullopt};

  return judge(iteration, b, x, accuracy, size, first.size, iteration.run(b, x, from_zero, first));
}

template <class T>
SolveResult CheckedSolve<T>::check(Iteration<T>& iteration, const Vector<T>& b, Vector<T>& x,
                                   Accuracy accuracy, SolveResult result) {
  if (accuracy == Accuracy::checked && !check_.has_rows())
    check_.weigh_rows(*iteration.problem().matrix);
  const ResidualNorms size = check_.norms_of(b);
  return judge(iteration, b, x, accuracy, size, size.plain, std::move(result));
}

/// The tolerances are relative to `size`. `largest_size` is the larger of that and b's norm.
template <class T>
SolveResult CheckedSolve<T>::judge(Iteration<T>& iteration, const Vector<T>& b, Vector<T>& x,
                                   Accuracy accuracy, ResidualNorms size, double largest_size,
                                   SolveResult result) {
  const MatrixBase<T>& matrix = *iteration.problem().matrix;
  ResidualNorms left = measure(matrix, b, x);
  result.true_residual_norm = left.plain;
  // A preconditioner can hide an infinite entry from the method, by dividing by it.
  if (!std::isfinite(left.plain)) result.reason = LinearReason::diverged_nanorinf;
  if (accuracy == Accuracy::checked && !result.converged() &&
      looks_singular(iteration.problem(), x)) {
    result.warning = fmt::format(
        "the matrix is singular, or nearly so, and b may lie outside its range. Give its null "
        "space, as -{}ksp_constant_null_space does",
        prefix_);
  }
  if (!result.converged() && lacks_transpose(iteration.problem())) {
    result.warning = fmt::format(
        "bicg needs the transpose of the preconditioner, and this kind has none for this matrix. "
        "Use -{0}ksp_type bcgs, or -{0}pc_type ilu",
        prefix_);
  }
  if (accuracy == Accuracy::inexact || !claims_accuracy(iteration, result)) return result;

  if (result.reason == LinearReason::converged_rtol_normal &&
      iteration.method().solves_least_squares()) {
    check_least_squares(iteration, b, x, result);
    return result;
  }

  const Tolerances tolerances = iteration.tolerances_met(result);
  const bool is_checked = accuracy == Accuracy::checked;
  ResidualGoal goal(size, tolerances, is_checked && tests_true_residual(iteration), epsilon<T>);
  const auto unless_lost = [&] {
    if (is_checked) allow_for_luck(iteration, b, x, {largest_size, size.scaled}, result);
    return result;
  };
  if (goal.is_met_by(left)) return unless_lost();
  goal.allow_for(check_.terms_of(matrix, b, x));
  if (is_checked && !goal.is_met_by(left)) go_on(iteration, b, x, goal, left, result);

  goal.settle();
  if (!goal.is_met_by(left)) {
    if (is_checked) result.reason = LinearReason::diverged_true_residual;
    result.warning = fmt::format("{}. {}", shortfall(goal, left),
                                 advice(iteration, result, !goal.misses_plain(left)));
  } else if (tolerances.relative > epsilon<T> && goal.is_far(left, is_refinement(iteration))) {
    result.warning = fmt::format(
        "|b - A x| is {:.2g} times |b|, which is above the tolerance, but as small as rounding "
        "allows",
        left.plain / largest_size);
  } else if (result.reason == LinearReason::converged_atol && left.plain >= tolerances.absolute &&
             left.plain <= tolerances.relative * size.plain) {
    result.reason = LinearReason::converged_rtol;
  }
  return result.converged() ? unless_lost() : result;
}

/// lsqr only estimates A' r, and in its preconditioner's norm. So it goes on until the true one is
/// small.
template <class T>
void CheckedSolve<T>::check_least_squares(Iteration<T>& iteration, const Vector<T>& b, Vector<T>& x,
                                          SolveResult& result) {
  constexpr int most_runs = 4;
  const MatrixBase<T>& matrix = *iteration.problem().matrix;
  Tolerances tolerances = iteration.tolerances_met(result);
  const double wanted = least_squares_tolerance<T>(matrix.shape(), tolerances.relative);
  const double solved = std::max(tolerances.relative * b.norm(), tolerances.absolute);
  tolerances.relative = wanted;
  tolerances.absolute = 0;
  for (int run = 0; result.true_residual_norm > solved; ++run) {
    const double rounding =
        epsilon<T> * check_.terms_of(matrix, b, x).plain / result.true_residual_norm;
    const double excess = lack_of_orthogonality(matrix, residual_) /
                          std::max(10 * wanted, std::min(10 * rounding, 1e-3));
    if (excess <= 1 || (rounding > 0.1 && result.true_residual_norm < b.norm() / 100)) {
      if (matrix.shape().rows.size() > matrix.shape().columns.size()) return;
      result.warning = fmt::format(
          "no x matches b, so x is a least-squares solution, and |b - A x| is {:.2g} times |b|",
          result.true_residual_norm / b.norm());
      return;
    }
    if (run == most_runs || result.iterations >= tolerances.max_iterations ||
        !std::isfinite(excess)) {
      result.reason = LinearReason::diverged_true_residual;
      result.warning = fmt::format(
          "lsqr passed its own test, but b - A x is not orthogonal to A's columns. The matrix may "
          "be too ill-conditioned: "
          "try -{0}pc_type jacobi or cholesky",
          prefix_);
      return;
    }
    tolerances.relative /= 2 * excess;
    result.iterations = iteration
                            .run(residual_, correction_, true,
                                 {.size = result.true_residual_norm,
                                  .iterations_before = result.iterations,
                                  .tolerances = tolerances})
                            .iterations;
    x.axpy(T{1}, correction_);
    result.true_residual_norm = result.residual_norm = measure(matrix, b, x).plain;
  }
  result.reason = std::isfinite(result.true_residual_norm) ? LinearReason::converged_rtol
                                                           : LinearReason::diverged_nanorinf;
}

/// The computed b - A x can be small by luck. If its rounding errors are far above the tolerance,
/// that gives a warning, and if they are nearly as large as b, the solve fails.
template <class T>
void CheckedSolve<T>::allow_for_luck(const Iteration<T>& iteration, const Vector<T>& b,
                                     const Vector<T>& x, ResidualNorms size, SolveResult& result) {
  if (size.plain == 0 || !check_.has_rows()) return;
  constexpr double lost = 0.25;
  const Tolerances tolerances = iteration.tolerances_met(result);
  const double wanted = std::max(tolerances.relative, tolerances.absolute / size.plain);
  const double far = wanted > epsilon<T> ? std::min(4 * far_from(wanted, 1), lost) : lost;
  if (epsilon<T> * x.norm() <= far * size.scaled / 25) return;  // saves a pass over the matrix

  const double errors =
      epsilon<T> * check_.terms_of(*iteration.problem().matrix, b, x).plain / size.plain;
  if (errors > lost) {
    result.reason = LinearReason::diverged_true_residual;
    result.warning =
        "x is so large that rounding errors hide its residual. " + advice(iteration, result, false);
  } else if (errors > far && result.warning.empty()) {
    result.warning = fmt::format(
        "x is so large that rounding errors could hide a residual of {:.2g} times |b|", errors);
  }
}

/// Whether A takes the constants, or what a failed solve has left in x, to next to nothing.
template <class T>
bool CheckedSolve<T>::looks_singular(const LinearProblem<T>& problem, const Vector<T>& x) {
  if (problem.null_space != nullptr || problem.transpose_null_space != nullptr ||
      x.layout() != residual_.layout()) {
    return false;
  }
  const auto is_annulled = [&](const Vector<T>& v) {
    problem.matrix->apply(v, correction_);
    return correction_.norm() <
           std::pow(epsilon<T>, 0.75) * check_.terms_of(*problem.matrix, correction_, v).plain;
  };
  best_x_.fill(T{1});
  return is_annulled(best_x_) || is_annulled(x);
}

/// Corrects x by solving A d = b - A x, until the goal is met or such runs no longer gain.
template <class T>
void CheckedSolve<T>::go_on(Iteration<T>& iteration, const Vector<T>& b, Vector<T>& x,
                            ResidualGoal& goal, ResidualNorms& left, SolveResult& result) {
  constexpr int most_runs_without_gain = 3;
  const LinearProblem<T>& problem = iteration.problem();
  const std::int64_t longest_run =
      std::max<std::int64_t>(1000, std::int64_t{4} * result.iterations);
  const double least_tolerance = std::pow(epsilon<T>, 0.75);  // a method may never see less

  goal.tighten(left);
  best_x_ = x;
  double best = goal.badness(left);
  double margin = 2;  // for the difference between the method's norm and these
  for (int idle = 0;
       idle < most_runs_without_gain && result.iterations < iteration.criteria().max_iterations;) {
    check_.drop_rounding(residual_);
    if (const NullSpace<T>* outside = space_outside_range(problem)) outside->remove_from(residual_);
    const Tolerances tolerances{
        .relative = std::max(1 / (margin * goal.excess(left)), least_tolerance),
        .absolute = 0,
        .divergence = iteration.criteria().divergence,
        .max_iterations = static_cast<int>(std::min<std::int64_t>(
            result.iterations + longest_run, iteration.criteria().max_iterations))};
    const SolveResult run = iteration.run(residual_, correction_, true,
                                          {.size = check_.norms_of(residual_).plain,
                                           .iterations_before = result.iterations,
                                           .tolerances = tolerances});
    result.iterations = run.iterations;
    result.residual_norm = run.residual_norm;
    x.axpy(T{1}, correction_);

    left = measure(*problem.matrix, b, x);
    result.true_residual_norm = left.plain;
    if (!std::isfinite(left.plain)) break;
    goal.allow_for(check_.terms_of(*problem.matrix, b, x));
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
  left = measure(*problem.matrix, b, x);
  result.true_residual_norm = left.plain;
  goal.allow_for(check_.terms_of(*problem.matrix, b, x));
}

template <class T>
std::string CheckedSolve<T>::advice(const Iteration<T>& iteration, const SolveResult& result,
                                    bool has_uneven_rows) const {
  const MethodChoice<T>& choice = iteration.choice();
  std::string text;
  if (result.iterations >= iteration.criteria().max_iterations) {
    text += fmt::format("It has used all of -{}ksp_max_it. ", prefix_);
  }
  if (has_uneven_rows) {
    return text + fmt::format(
                      "A few large rows may hide the others: use -{0}ksp_pc_side left with "
                      "-{0}pc_type jacobi, or scale the rows",
                      prefix_);
  }
  text += fmt::format(
      "The matrix may be singular, with b outside its range, or too ill-conditioned for this "
      "method and tolerance. "
      "If it is singular, give its null space, as -{}ksp_constant_null_space does; if not, try "
      "another preconditioner{}",
      prefix_,
      is_single<T> || iteration.problem().traits.has_lower_precision ? ", or double precision"
                                                                     : "");
  if (choice.side == Side::right || choice.norm == Norm::unpreconditioned ||
      choice.norm == Norm::none || iteration.problem().traits.is_identity)
    return text;
  return text + ". A left preconditioner can hide the true residual: to test that norm, use " +
         choice.to_test_true_residual;
}

#define KRAIT_INSTANTIATE(T) template class CheckedSolve<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
