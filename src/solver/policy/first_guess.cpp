#include "solver/policy/first_guess.hpp"

#include <algorithm>
#include <cmath>

#include "core/option_layers.hpp"

namespace krait::detail {
namespace {

/// Whether another start can change only the work of a solve, and not what x means: a checked
/// tolerance that is relative to b decides when x is good, and x is unique. The work of a product
/// must be known, too.
template <class T>
bool may_start_anywhere(const Iteration<T>& iteration, Accuracy accuracy, bool has_own_test) {
  const LinearProblem<T>& problem = iteration.problem();
  const StoppingCriteria& criteria = iteration.criteria();
  return accuracy == Accuracy::checked && criteria.tests_norm && !criteria.converges_at_limit &&
         !criteria.is_relative_to_first && !has_own_test && problem.null_space == nullptr &&
         problem.transpose_null_space == nullptr && !iteration.method().solves_least_squares() &&
         !problem.traits.is_direct && problem.matrix->storage() != Storage::none;
}

}  // namespace

template <class T>
std::unique_ptr<FirstGuess<T>> FirstGuess<T>::make(const Shape& shape,
                                                   const PreparedSolver<T>& solver,
                                                   bool may_choose) {
  const Settings& settings = solver.settings();
  const bool chooses = may_choose && !OptionLayers::peek(settings.options, "-ksp_guess_type");
  if (solver.method().only_preconditions() || (settings.recent_solutions == 0 && !chooses))
    return nullptr;
  return std::make_unique<FirstGuess>(shape, settings.recent_solutions);
}

template <class T>
int FirstGuess<T>::size() const {
  if (named_ > 0 || has_given_up_) return named_;
  return static_cast<int>(std::ranges::find_if_not(accounts_, &Account::is_open) -
                          accounts_.begin());
}

template <class T>
void FirstGuess<T>::improve(const PreparedSolver<T>& solver, Request<T>& request,
                            bool has_own_test) {
  const Iteration<T>& iteration = solver.iteration();
  solve_ =
      Solve{.counts = named_ > 0 ? request.accuracy != Accuracy::inexact
                                 : may_start_anywhere(iteration, request.accuracy, has_own_test),
            .from_zero = request.from_zero,
            .tolerances = static_cast<const Tolerances&>(iteration.criteria())};
  if (!solve_.counts || !recent_ || recent_->count() == 0) return;

  const Device& device = device_of(shape_.rows);
  const double work_before = device.work;
  recent_->improve_guess(*solver.operators().system, request.b, request.x, request.from_zero);
  request.from_zero = false;
  solve_.solutions = recent_->count();
  solve_.work_of_guess = device.work - work_before;
  solve_.work_before = device.work;
}

/// A solver that is used once has no sequence, so a guess that is chosen starts a solve later.
template <class T>
void FirstGuess<T>::learn(const Vector<T>& x, const Outcome& outcome) {
  if (!std::exchange(solve_.counts, false)) return;
  if (named_ == 0) {
    if (!std::exchange(has_solved_, true)) return;
    for (Account& account : accounts_) account.rest();
    if (solve_.solutions > 0 && outcome.converged()) judge(outcome);
    // The verdict warns when x is so large that rounding hides its residual. Guesses would pile
    // up such a part of x, which may lie in a null space that was not declared.
    const bool is_sound = outcome.converged() && outcome.warning.empty();
    if (!is_sound || size() == 0) {
      if (recent_) recent_->forget();
      return;
    }
  }
  if (outcome.converged() && size() > 0 && make_room()) {
    recent_->add(x, size());
    device_of(shape_.rows).synchronize();  // x is the program's again when the solve returns
  }
}

/// A guess that nobody asked for must not make a solve fail for want of memory.
template <class T>
bool FirstGuess<T>::make_room() {
  if (recent_) return true;
  try {
    runtime_of(shape_.rows).communicator->share_errors([&] {
      recent_ = std::make_unique<RecentSolutions<T>>(shape_, named_ > 0 ? named_ : most_chosen);
    });
  } catch (const Error& error) {
    recent_.reset();
    if (named_ > 0 || error.kind() != Error::Kind::out_of_memory) throw;
    has_given_up_ = true;
  }
  return !has_given_up_;
}

/// A guess saves the work of the digits that it gains, as far as the solve needed them.
template <class T>
void FirstGuess<T>::judge(const Outcome& outcome) {
  const int count = solve_.solutions;
  std::array work{solve_.work_of_guess, device_of(shape_.rows).work - solve_.work_before};
  runtime_of(shape_.rows).communicator->keep_largest(work);
  const auto [of_guess, of_solve] = work;

  const double digits = std::log10(recent_->residual_with(count) / outcome.true_residual_norm);
  if (outcome.iterations > 0 && digits > 0) {
    // The start and the check of a solve are about one iteration's work, which no guess saves.
    work_of_digit_ = of_solve * outcome.iterations / (outcome.iterations + 1) / digits;
    last_residual_ = outcome.true_residual_norm;
  }
  // The absolute tolerance is for the tested norm, which may be scaled or of another kind.
  const double unit =
      outcome.residual_norm > 0 ? outcome.true_residual_norm / outcome.residual_norm : 1;
  const double enough = solve_.from_zero
                            ? std::max(solve_.tolerances.relative * recent_->residual_with(0),
                                       unit * solve_.tolerances.absolute)
                            : last_residual_;
  const auto left_by = [&](int j) { return std::max(recent_->residual_with(j), enough); };

  // Each solution has a share of the work, and so has the residual. A solve that would have started
  // at zero must find one more residual.
  const double share = of_guess / (count + 1);
  for (int j = 0; j < count; ++j) {
    const double cost = j > 0 ? (count - j) * share : of_guess + (solve_.from_zero ? share : 0);
    const double gained = left_by(j) > left_by(count) ? std::log10(left_by(j) / left_by(count)) : 0;
    // Until a solve has iterated, a guess that gains has saved a whole solve.
    const double saved = work_of_digit_ > 0 ? gained * work_of_digit_ : gained * 2 * cost;
    accounts_[j].book((saved / cost) - 1);
  }
  // The next trial has all solutions, since the latest may gain nothing by itself.
  if (size() == 0) std::fill(accounts_.begin() + 1, accounts_.end(), new_account);
}

template <class T>
void FirstGuess<T>::describe(Section& section) const {
  const int count = recent_ ? recent_->count() : 0;
  if (named_ == 0 && count == 0) return;
  section.say(
      "guess type: {guess/type}, with {guess/solutions} of at most {guess/size} solutions\n",
      named_ > 0 ? "fischer" : "auto", count, size());
}

KRAIT_INSTANTIATE_CLASS(FirstGuess)

}  // namespace krait::detail
