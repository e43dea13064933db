#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include <krait/linear_solver.hpp>

#include "krylov/method.hpp"
#include "krylov/monitor.hpp"
#include "solver/operators.hpp"

namespace krait::detail {

/// Puts together the method, preconditioner, convergence test and monitors that some options name.
template <class T>
class KrylovSolver {
 public:
  /// Reads all its options. Its matrix will be on `ranks` ranks; `depth` solvers are around it.
  KrylovSolver(const Options& options, int ranks, int depth, Storage storage = Storage::sparse);

  const Operators<T>& operators() const { return operators_; }

  /// They must be square, and have the layout of any before them.
  void set_operators(Operators<T> operators);

  /// The program's own operators have no version, so it has to say when they may have changed.
  void note_changed_functions();

  const Tolerances& tolerances() const { return tolerances_; }
  void set_tolerances(const Tolerances& tolerances);
  void set_relative_tolerance(double tolerance) { tolerances_.relative = tolerance; }
  void set_uses_guess(bool uses_guess);
  void set_reuses_preconditioner(bool reuses) { reuses_preconditioner_ = reuses; }
  void set_listener(ConvergenceControl::Observer listener) {
    monitor_.listener = std::move(listener);
  }

  /// While this holds, new values of the matrix leave the preconditioner as it is.
  void hold_preconditioner(bool holds) { holds_preconditioner_ = holds; }

  void set_up();
  SolveResult solve(const Vector<T>& b, Vector<T>& x);
  SolveResult solve_transpose(const Vector<T>& b, Vector<T>& x);

  /// Does all that a solve would have to wait for the device for. Call it before apply().
  void set_up_to_apply();

  /// Solves for a preconditioner around it, which has no use for the result.
  void apply(const Vector<T>& b, Vector<T>& x, bool from_zero);

  /// Whether apply() never waits for the device.
  bool only_queues() const {
    return (choice_.method->only_preconditions() || needs_no_test()) &&
           preconditioner_->only_queues() && !multiplies_densely_;
  }

  /// b - A x, after solve().
  const Vector<T>& residual() const { return space_->residual; }

  /// How many vectors it will hold, and how many copies of its matrix.
  int vectors() const { return choice_.method->vectors() + 1; }
  int matrix_copies() const { return preconditioner_->matrix_copies(); }

  bool factors_densely() const { return preconditioner_->factors_densely(); }
  bool rounds() const { return preconditioner_->rounds(); }

  /// The text of -ksp_view.
  std::string view() const;

 private:
  struct Workspace {
    ConvergenceControl stop;
    Vector<T> residual;
    Vector<T> reachable_b;
    Vector<T> correction;
  };

  const RowLayout& layout() const { return operators_.system->shape().rows; }
  void renew_preconditioner(Storage storage);
  void follow_matrix();
  void set_up_preconditioner();
  bool needs_no_test() const;
  System<T> system_for(const Vector<T>& b, Vector<T>& x, bool from_zero);
  SolveResult iterate(const System<T>& system, bool shows_progress);
  void check_true_residual(const System<T>& system, SolveResult& result);
  void report(const SolveResult& result) const;

  Operators<T> operators_;  // first, since they keep the device alive
  Options options_;
  int ranks_;
  int depth_;
  StoppingCriteria tolerances_;
  MethodChoice<T> choice_;
  bool uses_guess_ = false;
  bool reuses_preconditioner_;
  bool holds_preconditioner_ = false;
  bool has_constant_null_space_;
  bool multiplies_densely_;  // by a copy of a sparse matrix
  bool refines_ = false;
  Monitor monitor_;
  bool shows_view_;
  std::unique_ptr<Preconditioner<T>> preconditioner_;

  // Of the values that each was last set up for; 0 for none.
  std::uint64_t preconditioner_version_ = 0;
  std::uint64_t method_version_ = 0;
  bool method_must_adapt_ = true;

  std::unique_ptr<DenseStore<T>> dense_copy_;
  std::unique_ptr<Workspace> space_;
  std::unique_ptr<KrylovSolver> transposed_;
};

}  // namespace krait::detail
