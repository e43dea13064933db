#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>

#include "krylov/method_choice.hpp"
#include "krylov/monitor.hpp"
#include "solver/diagonal_scaling.hpp"

namespace krait::detail {

/// What an Iteration solves with, from one set-up to the next.
template <class T>
struct LinearProblem {
  const MatrixBase<T>* matrix = nullptr;
  const Preconditioner<T>* preconditioner = nullptr;
  PreconditionerTraits traits = {};
  const NullSpace<T>* null_space = nullptr;
  const NullSpace<T>* transpose_null_space = nullptr;
  const DiagonalScaling<T>* scaling =
      nullptr;  // if there is one, the preconditioner is for its matrix
  Transposes<T> transposed = {};
  bool has_own_factors = false;  // the preconditioner is a direct solve with A's present values
  const WorksOnPanels<T>* panel_preconditioner = nullptr;
};

/// The factor that brings a vector of this norm to where its dot products can't overflow or
/// underflow, in a preconditioner of single precision too. It is a power of 2, and so changes no
/// digit.
template <class T>
double range_factor(double size) {
  constexpr int harmless = is_single<T> ? 16 : 40;
  constexpr int most = std::numeric_limits<Real<T>>::max_exponent - 2;
  if (size == 0 || !std::isfinite(size) || std::abs(std::ilogb(size)) <= harmless) return 1;
  return std::ldexp(1, std::clamp(-std::ilogb(size), -most, most));
}

/// One run of a method. A solve has more than one if the first leaves too large a residual.
struct Run {
  /// The right-hand side's norm. If it is extreme, the method works on a multiple of the system.
  double size = 1;

  /// Of the runs before this one.
  std::optional<int> iterations_before = {};

  /// In place of the solver's own, and of the program's test.
  std::optional<Tolerances> tolerances = {};
};

template <class T>
using IterateListener = std::function<void(int iteration, const Vector<T>& x)>;

/// Sees each norm that a run tests, and may ask for the iterate. Returns whether to end the run.
template <class T>
using Watch = std::function<bool(double norm, const std::function<Vector<T>()>& iterate)>;

/// A Krylov method, with its convergence test, its monitors and its workspace.
/// All ranks must call each function together.
template <class T>
class Iteration {
 public:
  /// Reads its options. `depth` solvers are around it.
  Iteration(const RowLayout& layout, Options options, int depth);

  /// Takes on the defaults of iterative refinement, if that is what it is with such a
  /// preconditioner.
  void refine_with(const PreconditionerTraits& traits);

  /// Those that the options ask for.
  const Tolerances& default_tolerances() const { return default_tolerances_; }

  const Method<T>& method() const { return *choice_.method; }

  const MethodChoice<T>& choice() const { return choice_; }
  const LinearProblem<T>& problem() const { return problem_; }

  /// Those in force, with -ksp_convergence_test skip or -ksp_norm_type none as `tests_norm`.
  const StoppingCriteria& criteria() const { return criteria_; }

  /// Those of the last run. After the program's own test, they
  /// are the gain that it was content with.
  Tolerances tolerances_met(const SolveResult& result) const;

  /// A monitor may call it during a run.
  void set_tolerances(const Tolerances& tolerances);

  void set_callbacks(const ConvergenceControl::Observer& listener, const ConvergenceFunction& test);

  /// It is shown each iterate. A run with tolerances of its own finds a correction to `corrected`.
  IterateListener<T> iterate_listener;
  const Vector<T>* corrected = nullptr;

  /// `is_new` if the matrix or the preconditioner has changed.
  void set_up(LinearProblem<T> problem, bool is_new);

  bool is_set_up() const { return space_ != nullptr; }

  /// Does the rest of what a solve would have to wait for the device for, as apply() needs.
  void adapt();

  /// Iterates until the method's own test, or the watch, ends the run.
  SolveResult run(const Vector<T>& b, Vector<T>& x, bool from_zero, const Run& how,
                  const Watch<T>& watch = {});

  /// Solves for a preconditioner around it, with no more tests than it has to.
  SolveResult apply(const Vector<T>& b, Vector<T>& x, bool from_zero);

  template <class V>
  System<T, V> system_for(const V& b, V& x, bool from_zero) const;

  /// Whether a monitor, a listener or the program's own test sees each iteration.
  bool is_observed() const { return shows_iterations() || own_test_; }

  /// Whether apply() takes a fixed number of steps.
  bool needs_no_test() const;

  /// Whether apply() waits for the device only if the operators do.
  bool is_asynchronous() const { return method().only_preconditions() || needs_no_test(); }

  void report(const SolveResult& result, const std::string& note) const {
    monitor_.report(runtime_of(layout_), result, note);
  }

  /// Whether the program's own test ended the last run.
  bool was_ended_by_program() const { return was_ended_by_program_; }

  /// See StoppingCriteria.
  void set_patience(int iterations) { criteria_.patience = iterations; }

  /// Lines for -ksp_view.
  std::string view(bool uses_guess) const;

 private:
  struct Workspace {
    ConvergenceControl stop;
    Vector<T> residual;
    Vector<T> consistent_b;
    Vector<T> correction;
    Vector<T> scaled_b;
    Vector<T> scaled_x;
  };

  void read_method();
  bool shows_iterations() const { return monitor_.shows_iterations() || iterate_listener; }
  Vector<T> iterate_of(const System<T>& system);

  const Vector<T>& scale(const Vector<T>& b, double factor);
  double factor_for(const Vector<T>& b);

  template <class Solve>
  SolveResult in_scaled_form(const Vector<T>& b, Vector<T>& x, bool from_zero, const Solve& solve);

  SolveResult apply_to(const System<T>& system);
  SolveResult iterate(System<T> system, bool shows_progress, const Watch<T>& watch = {});
  StoppingCriteria criteria_of_run() const;
  ConvergenceControl::Observer observer(const System<T>& system, const Progress& progress);
  ConvergenceFunction own_test_of_run(const System<T>& system, const Watch<T>& watch);

  RowLayout layout_;  // first, since it keeps the device alive
  Options options_;
  StoppingCriteria criteria_;
  Tolerances default_tolerances_;
  bool skips_test_;
  ConvergenceFunction own_test_;
  bool was_ended_by_program_ = false;
  MethodChoice<T> choice_;
  int workspace_iterations_ = 0;  // the limit that the method was made for
  Monitor monitor_;
  Run run_;
  double factor_ = 1;  // of the system in this run
  double monitored_b_norm_ = 0;
  LinearProblem<T> problem_;
  bool must_adapt_ = true;
  bool has_iterated_ = false;  // since the last set-up
  std::unique_ptr<Workspace> space_;
};

}  // namespace krait::detail
