#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "solver/iteration.hpp"
#include "solver/residual_check.hpp"

namespace krait::detail {

/// What follows when a method's test has passed while the true residual is far above the tolerance.
enum class Accuracy : std::uint8_t {
  checked,   // the solve goes on, or fails
  improved,  // the solve goes on, or warns
  warned,
  inexact,  // nothing: it was meant to be loose
};

struct Outcome : SolveResult {
  std::string note = {};  // why the solve went on after the method's own test had passed
};

/// A linear solve whose reason can be trusted: see docs/convergence.md. All ranks must call
/// solve().
template <class T>
class CheckedSolve {
 public:
  CheckedSolve(const Shape& shape, std::string prefix);

  /// Call it when the matrix or its null space has changed.
  void forget_matrix();

  /// It counts on from `iterations_before`, which another method has taken.
  Outcome solve(Iteration<T>& iteration, const Vector<T>& b, Vector<T>& x, bool from_zero,
                Accuracy accuracy, int iterations_before = 0);

  /// The rest of solve(), after a run that has left x and this result. There must be no null space.
  Outcome check(Iteration<T>& iteration, const Vector<T>& b, Vector<T>& x, Accuracy accuracy,
                SolveResult result);

  /// b - A x, after a solve that was not `checked`.
  const Vector<T>& residual() const { return residual_; }

 private:
  /// One solve, while it is judged.
  struct Trial {
    Iteration<T>& iteration;
    const MatrixBase<T>& matrix;
    const Vector<T>& b;
    Vector<T>& x;
    ResidualGoal goal;
    ResidualNorms left;  // of residual_
    Outcome& result;
  };

  void weigh_rows_for(Accuracy accuracy, const MatrixBase<T>& matrix);
  const NullSpace<T>* space_outside_range(const LinearProblem<T>& problem);
  ResidualNorms size_of_start(const MatrixBase<T>& matrix, const Vector<T>& b, const Vector<T>& x,
                              ResidualNorms of_b);
  Outcome solve_consistent(Iteration<T>& iteration, const Vector<T>& b, Vector<T>& x,
                           bool from_zero, Accuracy accuracy, int iterations_before);
  Outcome judge(Iteration<T>& iteration, const Vector<T>& b, Vector<T>& x, Accuracy accuracy,
                ResidualNorms size, double largest_size, Outcome result);
  void require_goal(Trial& trial, Accuracy accuracy);
  void go_on(Trial& trial);
  Watch<T> watch_for_goal(const Trial& trial);
  void fit_least_squares(Trial& trial);
  SolveResult correct(Trial& trial, const Tolerances& tolerances, const Watch<T>& watch = {});
  void measure_again(Trial& trial);
  void check_rounding_floor(Trial& trial, Accuracy accuracy, double b_norm);
  std::string cause_of_failure(const Trial& trial);

  std::string prefix_;
  ResidualCheck<T> check_;
  std::optional<bool> null_space_is_outside_range_;
  Vector<T> residual_;
  Vector<T> consistent_b_;
  Vector<T> correction_;
  Vector<T> best_x_;
};

}  // namespace krait::detail
