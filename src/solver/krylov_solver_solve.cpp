// How a KrylovSolver solves, tries again under -pc_type auto, and reports.

#include <cmath>
#include <utility>

#include "core/errors.hpp"
#include "solver/diagnosis.hpp"
#include "solver/krylov_solver.hpp"

// NOLINTBEGIN(misc-no-recursion): solvers nest, as deeply as their options say

namespace krait::detail {
namespace {

/// Sets a flag for a scope.
class Raised {
 public:
  explicit Raised(bool& flag) : flag_(&flag), before_(std::exchange(flag, true)) {}
  Raised(const Raised&) = delete;
  Raised& operator=(const Raised&) = delete;
  ~Raised() { *flag_ = before_; }

 private:
  bool* flag_;
  bool before_;
};

}  // namespace

template <class T>
SolveResult KrylovSolver<T>::solve(const Vector<T>& b, Vector<T>& x, Accuracy accuracy) {
  require_idle("start another solve");
  require_layout(b.layout(), rows_, "the right-hand side");
  require_layout(x.layout(), layout_, "the solution");
  if (overlap(b, x)) reject("the right-hand side and the solution must be two different vectors");
  reading(b);  // throws if a view is open, while x is still whole
  if (automatic_.has_failed()) automatic_.forget();

  Outcome result;
  together([&] {
    const Event event(device_of(layout_), "KSPSolve", Event::whole_scope);
    set_up();
    const auto recent = [&] {
      return accuracy != Accuracy::inexact ? parts_->recent.get() : nullptr;
    };
    bool from_zero = !uses_guess();
    if (recent() && recent()->improve_guess(*operators_.system, b, x, from_zero)) from_zero = false;
    result = parts_->is_automatic ? solve_automatically(b, x, from_zero, accuracy)
                                  : attempt(b, x, from_zero, accuracy, 0);
    if (recent() && result.converged()) recent()->add(x);
    add_warnings(b, result);
  });
  report(result, false);
  return result;
}

template <class T>
void KrylovSolver<T>::add_warnings(const Vector<T>& b, Outcome& result) {
  result.warning = result.converged() ? joined_warnings(result.warning, result.note)
                                      : advice_after_failure(b, result);
  result.warning = joined_warnings(shared_warning(), result.warning);
}

template <class T>
std::vector<SolveResult> KrylovSolver<T>::solve_many(std::span<const Vector<T>> b,
                                                     std::span<Vector<T>> x) {
  require_idle("start another solve");
  std::vector<SolveResult> results;
  for (std::size_t first = 0; first < b.size(); first += panel_width) {
    const std::size_t count = std::min<std::size_t>(panel_width, b.size() - first);
    const auto solved = solve_panel(b.subspan(first, count), x.subspan(first, count));
    for (std::size_t j = 0; j < count; ++j) {
      const std::optional<Outcome>& result = solved[j];
      if (result) report(*result, false);
      results.push_back(result ? SolveResult(*result) : solve(b[first + j], x[first + j]));
    }
  }
  return results;
}

/// A right-hand side with no result is left to solve().
template <class T>
auto KrylovSolver<T>::solve_panel(std::span<const Vector<T>> b, std::span<Vector<T>> x)
    -> PerColumn<std::optional<Outcome>> {
  set_up();
  Parts& own = *parts_;
  own.iteration.iterate_listener = iterate_listener;
  if (!suits_panel(own.iteration, b.size(), static_cast<bool>(own.recent))) return {};
  const Event event(device_of(layout_), "KSPMatSolve", Event::whole_scope);
  const Raised solving(is_solving_);
  const Accuracy accuracy =
      own.settings.checks_true_residual ? Accuracy::checked : Accuracy::warned;
  own.iteration.set_patience(automatic_.patience());
  const auto runs = run_panel(own.iteration, b, x, !uses_guess());
  PerColumn<std::optional<Outcome>> results;
  for (std::size_t j = 0; const std::optional<SolveResult>& run : runs) {
    if (run) {
      Outcome result = own.checked_solve.check(own.iteration, b[j], x[j], accuracy, *run);
      add_warnings(b[j], result);
      if (!own.is_automatic || result.converged()) results[j] = std::move(result);
    }
    ++j;
  }
  return results;
}

template <class T>
Outcome KrylovSolver<T>::attempt(const Vector<T>& b, Vector<T>& x, bool from_zero,
                                 Accuracy accuracy, int iterations_before) {
  const Raised solving(is_solving_);
  if (accuracy != Accuracy::inexact && !parts_->settings.checks_true_residual)
    accuracy = Accuracy::warned;
  parts_->iteration.set_patience(automatic_.patience());
  parts_->iteration.iterate_listener = iterate_listener;
  parts_->iteration.corrected = &x;
  return parts_->checked_solve.solve(parts_->iteration, b, x, from_zero, accuracy,
                                     iterations_before);
}

/// Each solver starts from the best x so far.
template <class T>
Outcome KrylovSolver<T>::solve_automatically(const Vector<T>& b, Vector<T>& x, bool from_zero,
                                             Accuracy accuracy) {
  std::optional<Vector<T>> best;
  double least = b.norm();
  if (!from_zero) {
    Vector<T> residual = work_vector<T>(rows_);
    operators_.system->apply_residual(b, x, residual);
    constexpr double useless = 1000;  // times the residual of x = 0
    if (const double left = residual.norm(); left <= useless * least) {
      best = x;
      least = left;
    }
  }
  for (int iterations = 0;;) {
    Outcome result = attempt(b, x, !best, accuracy, iterations);
    const bool is_final = result.converged() || !std::isfinite(least) ||
                          parts_->iteration.was_ended_by_program() ||
                          result.iterations >= tolerances().max_iterations;
    if (is_final) return result;
    const bool has_stalled = result.reason == LinearReason::diverged_its;
    const std::string what_happened =
        fmt::format("{} at iteration {}, with |b - A x| at {:.2g} times |b|",
                    has_stalled ? "it stalled" : to_string(result.reason), result.iterations,
                    result.true_residual_norm / b.norm());
    if (result.true_residual_norm < least) {
      best = x;
      least = result.true_residual_norm;
    } else if (best) {
      x = *best;
    }
    if (!automatic_.move_on(has_stalled ? Setback::stall : Setback::breakdown, what_happened)) {
      automatic_.note_failure();
      if (!best) x.fill(T{});
      result.true_residual_norm = least;
      result.warning = joined_warnings(
          fmt::format("the strongest solver of -pc_type auto has failed too{}",
                      reuses_preconditioner() ? ", and may have been set up for other values" : ""),
          result.warning);
      return result;
    }
    iterations = result.iterations;
    set_up();
    if (parts_->iteration.method().only_preconditions()) best.reset();
  }
}

template <class T>
std::string KrylovSolver<T>::advice_after_failure(const Vector<T>& b, const SolveResult& result) {
  if (result.reason == LinearReason::diverged_nanorinf && !std::isfinite(b.norm()))
    return "the norm of the right-hand side is NaN or Inf";
  std::string advice = result.warning;
  if (std::isfinite(result.true_residual_norm)) {
    const Raised solving(is_solving_);
    if (std::string cause = wrong_null_space(parts_->iteration.problem()); !cause.empty())
      return cause;
    advice = joined_warnings(nested_.diverging_smoother() + nested_in_single_.diverging_smoother(),
                             advice);
  }
  if (parts_->is_automatic || parts_->iteration.was_ended_by_program() ||
      operators_.to_precondition()->storage() == Storage::none)
    return advice;
  return joined_warnings(
      advice,
      fmt::format(
          "-{}pc_type auto chooses a solver for the matrix, and a stronger one if that fails",
          options_.prefix()));
}

template <class T>
SolveResult KrylovSolver<T>::solve_transpose(const Vector<T>& b, Vector<T>& x, Accuracy accuracy) {
  require_idle("start another solve");
  if (!operators_.system || (operators_.shell && operators_.shell->traits().needs_matrix)) set_up();
  follow_wrapped_arrays();
  return transposed_solver().solve(b, x, accuracy);
}

template <class T>
void KrylovSolver<T>::apply(const Vector<T>& b, Vector<T>& x, bool from_zero) {
  // A monitor of the outer solver may have changed this one.
  if (!parts().is_ready_to_apply || !parts_->iteration.is_set_up()) set_up_to_apply();
  const Raised solving(is_solving_);
  report({parts_->iteration.apply(b, x, from_zero)}, true);
}

/// What its preconditioner warns of, on any rank. All ranks must call it.
template <class T>
std::string KrylovSolver<T>::shared_warning() {
  Communicator& communicator = *runtime_of(layout_).communicator;
  const std::string own = traits().warning;  // the solver of a block warns on its own rank alone
  if (!communicator.any(!own.empty())) return {};
  const auto join = [](std::string_view first, std::string_view later) {
    return joined_warnings(std::string(first), std::string(later));
  };
  return communicator.broadcast(communicator.fold(own, join), 0);
}

template <class T>
void KrylovSolver<T>::report(const Outcome& result, bool may_stop_at_limit) {
  parts_->iteration.report(result, result.note);
  if (parts_->settings.view) parts_->settings.view.print(runtime_of(layout_), view());
  if (result.converged() || !parts_->settings.throws_unless_converged) return;
  if (may_stop_at_limit && result.reason == LinearReason::diverged_its) return;  // as in PETSc
  fail(Error::Kind::not_converged,
       "the linear {}{}solve did not converge: {} after {} iterations{}{}", options_.prefix(),
       options_.prefix().empty() ? "" : " ", to_string(result.reason), result.iterations,
       result.warning.empty() ? "" : "; ", result.warning);
}

#define KRAIT_INSTANTIATE(T)                                                                     \
  template SolveResult KrylovSolver<T>::solve(const Vector<T>&, Vector<T>&, Accuracy);           \
  template SolveResult KrylovSolver<T>::solve_transpose(const Vector<T>&, Vector<T>&, Accuracy); \
  template std::vector<SolveResult> KrylovSolver<T>::solve_many(std::span<const Vector<T>>,      \
                                                                std::span<Vector<T>>);           \
  template void KrylovSolver<T>::apply(const Vector<T>&, Vector<T>&, bool);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail

// NOLINTEND(misc-no-recursion)
