#include "solver/iteration.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <locale>
#include <optional>
#include <tuple>
#include <utility>

#include "core/text.hpp"
#include "krylov/restarts.hpp"
#include "solver/refinement.hpp"
#include "solver/settings.hpp"

namespace krait::detail {
namespace {

/// The default is there for b = 0, and must not pass x = 0 for a b that is merely small.
template <class T>
double absolute_tolerance(const Tolerances& tolerances, double size) {
  return range_factor<T>(size) > 1 && tolerances.absolute == Tolerances().absolute
             ? 0
             : tolerances.absolute;
}

template <class T>
double true_residual_norm(Method<T>& method, const System<T>& system) {
  Vector<T> iterate = system.x;
  method.add_pending(system, iterate);
  Vector<T> residual = work_vector<T>(system.b.layout());
  system.true_residual(iterate, residual);
  return residual.norm();
}

}  // namespace

template <class T>
Iteration<T>::Iteration(const RowLayout& layout, Options options, int depth)
    : layout_(layout),
      options_(std::move(options)),
      criteria_(read_criteria(options_)),
      default_tolerances_(static_cast<const Tolerances&>(criteria_)),
      skips_test_(!criteria_.tests_norm),
      monitor_(runtime_of(layout), options_, depth) {
  read_method();
}

template <class T>
void Iteration<T>::read_method() {
  space_.reset();
  choice_ = choose_method<T>(layout_, options_, criteria_);
  workspace_iterations_ = criteria_.max_iterations;
  criteria_.tests_norm = choice_.norm != Norm::none && !skips_test_;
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
  const auto each = [](const Tolerances& of) {
    return std::tie(of.relative, of.absolute, of.divergence, of.max_iterations);
  };
  if (each(tolerances) == each(criteria_)) return;
  static_cast<Tolerances&>(criteria_) = tolerances;
  if (space_) space_->stop.change(criteria_of_run());
}

template <class T>
void Iteration<T>::set_callbacks(const ConvergenceControl::Observer& listener,
                                 const ConvergenceFunction& test) {
  monitor_.listener = listener;
  own_test_ = test;
}

template <class T>
Tolerances Iteration<T>::tolerances_met(const SolveResult& result) const {
  Tolerances met = static_cast<const Tolerances&>(criteria_);
  met.absolute = absolute_tolerance<T>(met, run_.size);
  if (!own_test_ || !criteria_.tests_norm) return met;
  met.relative =
      result.residual_norm == 0 ? 0 : result.residual_norm * factor_ / space_->stop.reference();
  met.absolute = 0;
  return met;
}

template <class T>
void Iteration<T>::set_up(LinearProblem<T> problem, bool is_new) {
  if (workspace_iterations_ != criteria_.max_iterations) read_method();
  problem_ = std::move(problem);
  must_adapt_ = must_adapt_ || is_new;
  has_iterated_ = has_iterated_ && space_ && !is_new;
  if (space_) return;
  const Runtime& runtime = runtime_of(layout_);
  const Event event(*runtime.device, "KSPSetUp", Event::whole_scope);
  runtime.communicator->share_errors([&] { choice_.method->set_up(layout_); });
  space_ = std::make_unique<Workspace>(Workspace{.stop = ConvergenceControl(*runtime.device),
                                                 .residual = work_vector<T>(layout_),
                                                 .consistent_b = work_vector<T>(layout_),
                                                 .correction = work_vector<T>(layout_),
                                                 .scaled_b = work_vector<T>(layout_),
                                                 .scaled_x = work_vector<T>(layout_)});
}

template <class T>
void Iteration<T>::adapt() {
  if (must_adapt_) choice_.method->adapt_to(system_for(space_->residual, space_->correction, true));
  must_adapt_ = false;
}

template <class T>
template <class V>
System<T, V> Iteration<T>::system_for(const V& b, V& x, bool from_zero) const {
  const DiagonalScaling<T>* scaling = problem_.scaling;
  return {.matrix = scaling != nullptr ? scaling->system() : *problem_.matrix,
          .preconditioner = *problem_.preconditioner,
          .traits = problem_.traits,
          .null_space = scaling != nullptr ? scaling->null_space().get() : problem_.null_space,
          .side = choice_.side,
          .norm = choice_.norm,
          .b = b,
          .x = x,
          .starts_at_zero = from_zero,
          .transposed = problem_.transposed};
}

template <class T>
const Vector<T>& Iteration<T>::scale(const Vector<T>& b, double factor) {
  Vector<T>& scaled = space_->scaled_b;
  scaled = b;
  scaled.scale(static_cast<Real<T>>(factor));
  if (problem_.scaling != nullptr)
    scaled.pointwise_multiply(scaled, problem_.scaling->row_factors());
  return scaled;
}

/// On the left side a method also works with B b, which is of another size if A is extreme too.
/// Then b moves only as far as both gain by it.
template <class T>
double Iteration<T>::factor_for(const Vector<T>& b) {
  const double factor = range_factor<T>(run_.size);
  if (factor == 1 || choice_.side != Side::left || problem_.traits.is_identity ||
      method().only_preconditions() || method().solves_least_squares()) {
    return factor;
  }
  system_for(b, space_->correction, true).precondition(scale(b, factor), space_->correction);
  const double other = range_factor<T>(space_->correction.norm() / factor);
  return std::clamp(other, std::min(factor, 1.0), std::max(factor, 1.0));
}

/// Has `solve` work on the system as the method is to see it.
template <class T>
template <class Solve>
SolveResult Iteration<T>::in_scaled_form(const Vector<T>& b, Vector<T>& x, bool from_zero,
                                         const Solve& solve) {
  factor_ = factor_for(b);
  const auto factor = static_cast<Real<T>>(factor_);
  const Vector<T>* diagonal = problem_.scaling != nullptr ? &problem_.scaling->factors() : nullptr;
  if (factor == 1 && diagonal == nullptr) return solve(system_for(b, x, from_zero));

  Vector<T>& y = space_->scaled_x;
  if (!from_zero) {
    y = x;
    y.scale(factor);
    if (diagonal != nullptr) y.pointwise_divide(y, *diagonal);
  }
  SolveResult result = solve(system_for(scale(b, factor), y, from_zero));
  if (!from_zero && result.iterations == 0) return result;

  x = y;
  if (diagonal != nullptr) x.pointwise_multiply(x, *diagonal);
  if (diagonal != nullptr && from_zero && problem_.null_space != nullptr)
    problem_.null_space->remove_from(x);
  x.scale(1 / factor);
  return result;
}

template <class T>
SolveResult Iteration<T>::run(const Vector<T>& b, Vector<T>& x, bool from_zero, const Run& how,
                              const Watch<T>& watch) {
  run_ = how;
  was_ended_by_program_ = false;
  return in_scaled_form(b, x, from_zero,
                        [&](const System<T>& system) { return iterate(system, true, watch); });
}

template <class T>
bool Iteration<T>::needs_no_test() const {
  return method().has_fixed_steps() && !criteria_.tests_norm && criteria_.max_iterations > 0 &&
         !shows_iterations() && !own_test_;
}

template <class T>
SolveResult Iteration<T>::apply(const Vector<T>& b, Vector<T>& x, bool from_zero) {
  run_ = Run();
  const NullSpace<T>* unreachable = problem_.transpose_null_space;
  if (unreachable != nullptr) unreachable->copy_the_rest(b, space_->consistent_b);
  return in_scaled_form(unreachable != nullptr ? space_->consistent_b : b, x, from_zero,
                        [&](const System<T>& system) { return apply_to(system); });
}

template <class T>
SolveResult Iteration<T>::apply_to(const System<T>& system) {
  if (needs_no_test()) {
    choice_.method->take_steps(system, criteria_.max_iterations);
    return {.reason = LinearReason::converged_its, .iterations = criteria_.max_iterations};
  }
  if (!method().only_preconditions()) return iterate(system, false);
  if (system.starts_at_zero) {
    system.precondition(system.b, system.x);
  } else {
    system.true_residual(system.x, space_->residual);
    system.precondition(space_->residual, space_->correction);
    system.x.axpy(T{1}, space_->correction);
  }
  return {.reason = LinearReason::converged_its, .iterations = 1};
}

template <class T>
SolveResult Iteration<T>::iterate(System<T> system, bool shows_progress, const Watch<T>& watch) {
  if (must_adapt_) choice_.method->adapt_to(system);
  must_adapt_ = false;
  if (system.starts_at_zero) system.x.fill(T{});

  // One rank's block may have a solver that the host must wait for, and then all hosts must wait.
  Communicator& ranks = *runtime_of(layout_).communicator;
  const bool is_asynchronous = system.matrix.fusable() != nullptr &&
                               system.traits.is_asynchronous && method().is_asynchronous() &&
                               !monitor_.needs_iterates() && !iterate_listener && !own_test_ &&
                               !watch;
  const bool runs_ahead = can_run_ahead(layout_) && !ranks.any(!is_asynchronous);
  const Progress progress(shows_progress ? runtime_of(layout_).progress.get() : nullptr);
  ConvergenceControl& stop = space_->stop;

  // Work vectors get their memory when they are first used. From then on no rank can run out.
  std::optional<Communicator::Unchecked> unchecked;
  if (std::exchange(has_iterated_, true) || !method().is_asynchronous()) unchecked.emplace(ranks);
  stop.after_test = [&] {
    if (!unchecked && stop.iteration() >= 2) unchecked.emplace(ranks);
    ranks.check_others();  // before a monitor of the program's
  };
  for (;; system.starts_at_zero = false) {
    stop.start(criteria_of_run(), runs_ahead, observer(system, progress),
               own_test_of_run(system, watch));
    SolveResult result = iterate_with_restarts(*choice_.method, system, stop, space_->residual);
    result.iterations += run_.iterations_before.value_or(0);
    result.residual_norm /= factor_;
    if (!stop.has_ended_by_old_criteria() || run_.tolerances) return result;
    run_.iterations_before = result.iterations;  // a monitor has just set other tolerances
  }
}

/// As the method sees them: in the units of its system, and counting from its start.
template <class T>
StoppingCriteria Iteration<T>::criteria_of_run() const {
  StoppingCriteria criteria = criteria_;
  if (run_.tolerances) static_cast<Tolerances&>(criteria) = *run_.tolerances;
  criteria.absolute = factor_ * absolute_tolerance<T>(criteria, run_.size);
  if (skips_test_ || (own_test_ && !run_.tolerances)) {
    criteria.relative = criteria.absolute = 0;
    criteria.divergence = std::numeric_limits<double>::infinity();
  }
  const int before = run_.iterations_before.value_or(0);
  criteria.max_iterations = std::max(criteria.max_iterations - before, 0);
  criteria.min_iterations -= before;
  return criteria;
}

/// Empty if no one watches. It refers to its arguments.
template <class T>
ConvergenceControl::Observer Iteration<T>::observer(const System<T>& system,
                                                    const Progress& progress) {
  if (!shows_iterations() && !progress.is_on()) return {};
  const double factor = factor_;
  if (monitor_.needs_iterates() && (!run_.iterations_before || monitored_b_norm_ == 0))
    monitored_b_norm_ = system.b.norm() / factor;
  return [this, &system, &progress, factor](int iteration, double norm) {
    if (iteration == 0 && run_.iterations_before) return;  // the run before has shown that one
    if (iterate_listener)
      iterate_listener(run_.iterations_before.value_or(0) + iteration, iterate_of(system));
    const double true_norm =
        monitor_.needs_iterates() ? true_residual_norm(*choice_.method, system) : 0;
    monitor_.show(runtime_of(layout_), progress,
                  {.iteration = run_.iterations_before.value_or(0) + iteration,
                   .kind = system.norm,
                   .norm = norm / factor,
                   .true_norm = true_norm / factor,
                   .b_norm = monitored_b_norm_});
  };
}

template <class T>
Vector<T> Iteration<T>::iterate_of(const System<T>& system) {
  Vector<T> iterate = system.x;
  choice_.method->add_pending(system, iterate);
  if (problem_.scaling != nullptr) iterate.pointwise_multiply(iterate, problem_.scaling->factors());
  iterate.scale(static_cast<Real<T>>(1 / factor_));
  if (run_.tolerances && corrected != nullptr) iterate.axpy(T{1}, *corrected);
  return iterate;
}

template <class T>
ConvergenceFunction Iteration<T>::own_test_of_run(const System<T>& system, const Watch<T>& watch) {
  if (watch) {
    return [this, &system, &watch](int /*iteration*/, double norm) {
      const bool ends = watch(norm, [&] { return iterate_of(system); });
      return ends ? std::optional(LinearReason::converged_rtol) : std::nullopt;
    };
  }
  if (!own_test_ || run_.tolerances) return {};
  return [this](int iteration, double norm) {
    const auto reason = own_test_(run_.iterations_before.value_or(0) + iteration, norm / factor_);
    was_ended_by_program_ = reason.has_value();
    return reason;
  };
}

template <class T>
std::string Iteration<T>::view(bool uses_guess) const {
  std::string norm(name_of(choice_.norm));
  for (char& letter : norm) letter = std::toupper(letter, std::locale::classic());
  return fmt::format(
      "{}maximum iterations={}, {}\n"
      "tolerances: relative={}, absolute={}, divergence={}\n"
      "{} preconditioning\n"
      "using {} norm type for convergence test\n{}{}",
      method().view(), criteria_.max_iterations,
      uses_guess ? "nonzero initial guess" : "initial guess is zero",
      petsc_number(criteria_.relative), petsc_number(criteria_.absolute),
      petsc_number(criteria_.divergence), choice_.side == Side::left ? "left" : "right", norm,
      problem_.null_space != nullptr ? "has attached null space\n" : "",
      problem_.scaling != nullptr ? problem_.scaling->view() : "");
}

#define KRAIT_INSTANTIATE(T)   \
  template class Iteration<T>; \
  template PanelSystem<T> Iteration<T>::system_for(const Panel<T>&, Panel<T>&, bool) const;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
