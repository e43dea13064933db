#pragma once

#include <memory>
#include <string>

#include "krylov/method_choice.hpp"
#include "krylov/monitor.hpp"

namespace krait::detail {

/// What an Iteration solves with, from one set-up to the next.
template <class T>
struct LinearProblem {
  const MatrixBase<T>* matrix = nullptr;
  const Preconditioner<T>* preconditioner = nullptr;
  PreconditionerTraits traits = {};
  const NullSpace<T>* null_space = nullptr;
  const NullSpace<T>* transpose_null_space = nullptr;
};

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

  /// These two take effect at the next set_up().
  void set_tolerances(const Tolerances& tolerances);
  void set_listener(const ConvergenceControl::Observer& listener) { monitor_.listener = listener; }

  /// `is_new` if the matrix or the preconditioner has changed.
  void set_up(LinearProblem<T> problem, bool is_new);

  bool is_set_up() const { return space_ != nullptr; }

  /// Does the rest of what a solve would have to wait for the device for, as apply() needs.
  void adapt();

  /// Solves, and checks the true residual.
  SolveResult solve(const Vector<T>& b, Vector<T>& x, bool from_zero);

  /// Solves for a preconditioner around it, with no more tests than it has to.
  SolveResult apply(const Vector<T>& b, Vector<T>& x, bool from_zero);

  /// Whether apply() waits for the device only if the operators do.
  bool is_asynchronous() const { return method().only_preconditions() || needs_no_test(); }

  /// b - A x, after solve().
  const Vector<T>& residual() const { return space_->residual; }

  void report(const SolveResult& result) const { monitor_.report(runtime_of(layout_), result); }

  /// Lines for -ksp_view.
  std::string view(bool uses_guess) const;

 private:
  struct Workspace {
    ConvergenceControl stop;
    Vector<T> residual;
    Vector<T> consistent_b;
    Vector<T> correction;
  };

  void read_method();
  bool needs_no_test() const;
  System<T> system_for(const Vector<T>& b, Vector<T>& x, bool from_zero);
  SolveResult iterate(const System<T>& system, bool shows_progress);

  RowLayout layout_;  // first, since it keeps the device alive
  Options options_;
  Tolerances default_tolerances_;
  StoppingCriteria tolerances_;
  MethodChoice<T> choice_;
  Monitor monitor_;
  LinearProblem<T> problem_;
  bool must_adapt_ = true;
  std::unique_ptr<Workspace> space_;
};

}  // namespace krait::detail
