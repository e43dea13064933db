#pragma once

// One solve, measured by its true residual. All ranks must call each function together.

#include <optional>
#include <utility>

#include "solver/prepared/iteration.hpp"
#include "solver/verdict/residual_check.hpp"

namespace krait::detail {

constexpr bool goes_on(Accuracy accuracy) {
  return accuracy == Accuracy::checked || accuracy == Accuracy::improved;
}

/// The system that the method is given.
template <class T>
struct Posed {
  const Vector<T>& b;                      // without its part in `left_null_space`
  const NullSpace<T>* left_null_space;     // the complement of A's range, if that is known
  ResidualNorms size = {};                 // which the tolerances are relative to
  double b_norm = 0;                       // the larger of |b| and size.plain
  std::optional<Measured> after_run = {};  // of x, if the first run has left a guess as it was
};

/// What the trials of one solver share.
template <class T>
class TrialSpace {
 public:
  explicit TrialSpace(const Shape& shape);

  /// Call it when the matrix or its null space has changed.
  void forget_matrix();

  /// Waits for the norms.
  Posed<T> pose(const Iteration<T>& iteration, const Request<T>& request);

  /// Poses the system and makes the first run. In the usual case the run is queued behind the
  /// norms, and does not wait for them.
  std::pair<Posed<T>, RunResult> pose_and_run(Iteration<T>& iteration, const Request<T>& request);

  ResidualCheck<T> check;
  Vector<T> residual;
  Vector<T> correction;
  Vector<T> best_x;

 private:
  const NullSpace<T>* space_outside_range(const LinearProblem<T>& problem);
  Posed<T> pose_without_norms(const Iteration<T>& iteration, const Request<T>& request);
  void find_size(Posed<T>& posed, const Iteration<T>& iteration, const Request<T>& request);
  std::optional<RunResult> run_at_once(Posed<T>& posed, Iteration<T>& iteration,
                                       const Request<T>& request, Run<T> run);
  ResidualNorms size_of_start(const MatrixBase<T>& matrix, const Vector<T>& b, const Vector<T>& x,
                              ResidualNorms of_b);

  std::optional<bool> null_space_is_outside_range_;
  Vector<T> consistent_b_;
};

/// A solve from the end of its first run until its verdict.
template <class T>
struct Trial {
  Trial(TrialSpace<T>& shared, const Iteration<T>& of, const Request<T>& asked,
        const Posed<T>& system, const RunResult& first_run);

  /// Finds the residual of the present x, and how much of it rounding excuses.
  void measure_again();

  /// Whether the reason says that x is a least-squares solution, and that r may be large.
  bool is_fitted() const {
    return outcome.reason == LinearReason::converged_rtol_normal &&
           iteration.method().solves_least_squares();
  }

  TrialSpace<T>& space;
  const Iteration<T>& iteration;
  const Request<T>& request;
  const Posed<T>& posed;
  const MatrixBase<T>& matrix;
  Tolerances tolerances;
  ResidualGoal goal;
  ResidualNorms norms = {};   // of space.residual
  double bound_on_terms = 0;  // as in Measured
  ResidualNorms terms = {};   // of |A| |x| + |b|, unless the goal was met at once
  Outcome outcome;
  bool claims_accuracy = false;  // whether the first run's reason promises a small residual
  bool was_met_at_once = false;

 private:
  void take(const Measured& measured);
};

}  // namespace krait::detail
