#include "solver/verdict/diagnosis.hpp"

#include <cmath>
#include <vector>

#include <fmt/core.h>

#include "core/text.hpp"

namespace krait::detail {
namespace {

/// |A v| over the norm of |A| |v|: 0 for a null vector, and 1 if no terms cancel.
template <class T>
double uncancelled_part(const MatrixBase<T>& matrix, const Vector<T>& v) {
  Vector<T> image = work_vector<T>(matrix.shape().rows);
  matrix.apply(v, image);
  const double left = image.norm();
  find_terms(matrix, v, image);
  return left / image.norm();
}

}  // namespace

std::string warnings_of_all_ranks(Communicator& ranks, const std::string& own) {
  if (!ranks.any(!own.empty())) return {};
  return ranks.broadcast(ranks.fold(own, joined_warnings), 0);
}

template <class T>
std::string wrong_null_space(const LinearProblem<T>& problem) {
  if (problem.null_space == nullptr) return {};
  const std::vector<Vector<T>> vectors = problem.null_space->vectors();
  for (int number = 0; const Vector<T>& v : vectors) {
    const double part = uncancelled_part(*problem.matrix, v);
    if (part > std::sqrt(epsilon<T>)) {
      return fmt::format(
          "A does not take {} to zero: |A v| is {:.2g} times the size of its terms. Give a null "
          "space only if A has one",
          vectors.size() == 1 ? "the vector v that was given as its null space"
                              : fmt::format("vector {} of the null space that was given", number),
          part);
    }
    ++number;
  }
  return {};
}

template <class T>
std::string bad_conditioning(const Trial<T>& trial) {
  const LinearProblem<T>& problem = trial.iteration.problem();
  const MatrixBase<T>& matrix = trial.matrix;
  const Vector<T>& b = trial.posed.b;
  const Vector<T>& x = trial.request.x;
  const auto is_annulled = [&](const Vector<T>& v) {
    return uncancelled_part(matrix, v) < std::pow(epsilon<T>, 0.75);
  };
  const bool may_lack_null_space = problem.null_space == nullptr &&
                                   problem.transpose_null_space == nullptr &&
                                   x.layout() == b.layout();
  const bool looks_singular =
      may_lack_null_space && (is_annulled(Vector<T>(x.layout(), T{1})) || is_annulled(x));
  const std::string if_singular = fmt::format(
      "b may lie outside its range. Give its null space, as -{}ksp_constant_null_space does",
      trial.iteration.prefix());

  const double terms = trial.space.check.terms_of(matrix, b, x).plain;
  const double floor = epsilon<T> * terms;
  if (!(floor > trial.goal.tolerance() && trial.norms.plain <= 100 * floor))
    return looks_singular ? "the matrix is singular, or nearly so, and " + if_singular : "";

  const double b_norm = trial.space.check.norms_of(b).plain;
  std::string cause = fmt::format(
      "rounding errors alone leave a residual of about {:.2g} times |b|, which is above the "
      "tolerance",
      floor / b_norm);
  const double condition = terms / (b_norm + trial.norms.plain);
  if (condition > 1 / std::sqrt(epsilon<T>)) {
    cause += fmt::format(
        ": the matrix is ill-conditioned, with a condition number of at least {:.2g}", condition);
  }
  if (is_single<T>) cause += ". Use double precision";
  return looks_singular ? cause + ". If the matrix is singular, " + if_singular : cause;
}

template <class T>
std::string missing_transpose(const Iteration<T>& iteration) {
  const LinearProblem<T>& problem = iteration.problem();
  if (problem.transposed.preconditioner == nullptr) return {};
  Vector<T> u = work_vector<T>(problem.matrix->shape().rows);
  Vector<T> image = work_vector<T>(u.layout());
  Vector<T> back = work_vector<T>(u.layout());
  fill_with_noise(u);
  problem.preconditioner->apply(u, image);
  const double length = image.norm();
  take_conjugates(image);
  problem.transposed.preconditioner->apply(image, back);
  const double mismatch = magnitude(back.dot(u) - static_cast<Real<T>>(length * length));
  if (!(mismatch > 1e-4 * length * length)) return {};
  return fmt::format(
      "bicg needs the transpose of the preconditioner, and this kind has none for this matrix. "
      "Use -{0}ksp_type bcgs, or -{0}pc_type ilu",
      iteration.prefix());
}

std::string miss_of(const ResidualGoal& goal, ResidualNorms residual) {
  const double plain = residual.plain / goal.size().plain;
  if (goal.misses_plain(residual)) return fmt::format("|b - A x| is {:.2g} times |b|", plain);
  return fmt::format(
      "|b - A x| is {:.2g} times |b| with each row scaled to size 1, though only {:.2g} times |b| "
      "as it stands",
      residual.scaled / goal.size().scaled, plain);
}

template <class T>
std::string remedy(const Trial<T>& trial, bool has_hidden_rows) {
  const Iteration<T>& iteration = trial.iteration;
  const std::string& prefix = iteration.prefix();
  const MethodChoice<T>& choice = iteration.choice();
  const PreconditionerTraits& traits = iteration.problem().traits;
  if (iteration.method().only_preconditions() && !traits.is_direct) {
    return fmt::format(
        "Use another -{0}ksp_type, or -{0}pc_type lu. If an inexact x is meant, give "
        "-{0}ksp_check_true_residual off",
        prefix);
  }
  std::string text;
  if (trial.outcome.iterations >= iteration.criteria().max_iterations)
    text += fmt::format("It has used all of -{}ksp_max_it. ", prefix);
  if (has_hidden_rows) {
    return text + fmt::format(
                      "A few large rows may hide the others: use -{0}ksp_pc_side left with "
                      "-{0}pc_type jacobi, or scale the rows",
                      prefix);
  }
  text += fmt::format(
      "The matrix may be singular, with b outside its range, or too ill-conditioned for this "
      "method and tolerance. If it is singular, give its null space, as "
      "-{}ksp_constant_null_space does; if not, try another preconditioner{}",
      prefix, is_single<T> || traits.has_lower_precision ? ", or double precision" : "");
  if (choice.side == Side::right || choice.norm == Norm::unpreconditioned ||
      choice.norm == Norm::none || traits.is_identity)
    return text;
  return text + ". A left preconditioner can hide the true residual: to test that norm, use " +
         choice.to_test_true_residual;
}

KRAIT_INSTANTIATE_FUNCTION(wrong_null_space)
KRAIT_INSTANTIATE_FUNCTION(bad_conditioning)
KRAIT_INSTANTIATE_FUNCTION(missing_transpose)
KRAIT_INSTANTIATE_FUNCTION(remedy)

}  // namespace krait::detail
