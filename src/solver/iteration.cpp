#include "solver/iteration.hpp"

#include <cctype>
#include <utility>

#include "core/text.hpp"
#include "solver/refinement.hpp"
#include "solver/residual_check.hpp"
#include "solver/settings.hpp"

namespace krait::detail {

template <class T>
Iteration<T>::Iteration(const RowLayout& layout, Options options, int depth)
    : layout_(layout),
      options_(std::move(options)),
      default_tolerances_(read_tolerances(options_)),
      tolerances_{default_tolerances_},
      monitor_(options_, depth) {
  read_method();
}

template <class T>
void Iteration<T>::read_method() {
  space_.reset();
  choice_ = choose_method<T>(layout_, options_, tolerances_);
  tolerances_.tests_norm = choice_.norm != Norm::none;
  must_adapt_ = true;
}

template <class T>
void Iteration<T>::refine_with(const PreconditionerTraits& traits) {
  auto refining = refinement_options(layout_, options_, method(), traits);
  if (!refining) return;
  options_ = std::move(*refining);
  default_tolerances_ = read_tolerances(options_);
  read_method();
}

template <class T>
void Iteration<T>::set_tolerances(const Tolerances& tolerances) {
  const bool sizes_workspace = tolerances.max_iterations != tolerances_.max_iterations;
  tolerances_ = StoppingCriteria{tolerances, tolerances_.tests_norm};
  if (sizes_workspace) read_method();
}

template <class T>
void Iteration<T>::set_up(LinearProblem<T> problem, bool is_new) {
  problem_ = std::move(problem);
  must_adapt_ = must_adapt_ || is_new;
  if (space_) return;
  const Runtime& runtime = runtime_of(layout_);
  const Event event(*runtime.device, "KSPSetUp", Event::whole_scope);
  runtime.communicator->share_errors([&] { choice_.method->set_up(layout_); });
  space_ = std::make_unique<Workspace>(Workspace{.stop = ConvergenceControl(*runtime.device),
                                                 .residual = work_vector<T>(layout_),
                                                 .consistent_b = work_vector<T>(layout_),
                                                 .correction = work_vector<T>(layout_)});
}

template <class T>
void Iteration<T>::adapt() {
  if (must_adapt_) choice_.method->adapt_to(system_for(space_->residual, space_->correction, true));
  must_adapt_ = false;
}

template <class T>
SolveResult Iteration<T>::solve(const Vector<T>& b, Vector<T>& x, bool from_zero) {
  const System<T> system = system_for(b, x, from_zero);
  SolveResult result = iterate(system, true);
  check_true_residual(system, choice_, tolerances_, space_->residual, result);
  return result;
}

template <class T>
bool Iteration<T>::needs_no_test() const {
  return method().has_fixed_steps() && !tolerances_.tests_norm && tolerances_.max_iterations > 0 &&
         !monitor_.shows_iterations();
}

template <class T>
SolveResult Iteration<T>::apply(const Vector<T>& b, Vector<T>& x, bool from_zero) {
  const System<T> system = system_for(b, x, from_zero);
  if (needs_no_test()) {
    choice_.method->take_steps(system, tolerances_.max_iterations);
    return {.reason = LinearReason::converged_its, .iterations = tolerances_.max_iterations};
  }
  if (!method().only_preconditions()) return iterate(system, false);
  if (from_zero) {
    system.precondition(b, x);
  } else {
    system.true_residual(x, space_->residual);
    system.precondition(space_->residual, space_->correction);
    x.axpy(T{1}, space_->correction);
  }
  return {.reason = LinearReason::converged_its, .iterations = 1};
}

template <class T>
System<T> Iteration<T>::system_for(const Vector<T>& b, Vector<T>& x, bool from_zero) {
  const NullSpace<T>* unreachable = problem_.transpose_null_space;
  if (unreachable != nullptr) {
    space_->consistent_b = b;
    unreachable->remove_from(space_->consistent_b);
    // What is left of a b that lies in that space is rounding, which no x can match either.
    unreachable->remove_from(space_->consistent_b);
    if (space_->consistent_b.norm() < 10 * epsilon<T> * b.norm()) space_->consistent_b.fill(T{});
  }
  return {.matrix = *problem_.matrix,
          .preconditioner = *problem_.preconditioner,
          .traits = problem_.traits,
          .null_space = problem_.null_space,
          .side = choice_.side,
          .norm = choice_.norm,
          .b = unreachable != nullptr ? space_->consistent_b : b,
          .x = x,
          .starts_at_zero = from_zero};
}

template <class T>
SolveResult Iteration<T>::iterate(const System<T>& system, bool shows_progress) {
  if (must_adapt_) choice_.method->adapt_to(system);
  must_adapt_ = false;
  if (system.starts_at_zero) system.x.fill(T{});

  const bool runs_ahead = can_run_ahead(layout_) && system.matrix.fusable() != nullptr &&
                          system.traits.is_asynchronous && method().is_asynchronous() &&
                          !monitor_.needs_iterates();
  const Progress progress(shows_progress ? runtime_of(layout_).progress.get() : nullptr);
  space_->stop.start(tolerances_, runs_ahead, monitor_.observer(*choice_.method, system, progress));
  return iterate_in_rounds(*choice_.method, system, space_->stop, space_->residual);
}

template <class T>
std::string Iteration<T>::view(bool uses_guess) const {
  std::string norm(name_of(choice_.norm));
  for (char& letter : norm) letter = static_cast<char>(std::toupper(letter));
  return fmt::format(
      "{}maximum iterations={}, {}\n"
      "tolerances: relative={}, absolute={}, divergence={}\n"
      "{} preconditioning\n"
      "using {} norm type for convergence test\n{}",
      method().view(), tolerances_.max_iterations,
      uses_guess ? "nonzero initial guess" : "initial guess is zero",
      petsc_number(tolerances_.relative), petsc_number(tolerances_.absolute),
      petsc_number(tolerances_.divergence), choice_.side == Side::left ? "left" : "right", norm,
      problem_.null_space != nullptr ? "has attached null space\n" : "");
}

#define KRAIT_INSTANTIATE(T) template class Iteration<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
