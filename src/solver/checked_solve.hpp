#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "solver/iteration.hpp"
#include "solver/residual_check.hpp"

namespace krait::detail {

/// What follows when a method's test has passed while the true residual is far above the tolerance.
enum class Accuracy : std::uint8_t {
  checked,  // the solve goes on, or fails
  warned,
  inexact,  // nothing: it was meant to be loose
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
  SolveResult solve(Iteration<T>& iteration, const Vector<T>& b, Vector<T>& x, bool from_zero,
                    Accuracy accuracy, int iterations_before = 0);

  /// The rest of solve(), after a run that has left x and this result. There must be no null space.
  SolveResult check(Iteration<T>& iteration, const Vector<T>& b, Vector<T>& x, Accuracy accuracy,
                    SolveResult result);

  /// b - A x, after a solve that was not `checked`.
  const Vector<T>& residual() const { return residual_; }

 private:
  const NullSpace<T>* space_outside_range(const LinearProblem<T>& problem);
  ResidualNorms measure(const MatrixBase<T>& matrix, const Vector<T>& b, const Vector<T>& x);
  ResidualNorms size_of_start(const MatrixBase<T>& matrix, const Vector<T>& b, const Vector<T>& x,
                              ResidualNorms of_b);
  SolveResult solve_consistent(Iteration<T>& iteration, const Vector<T>& b, Vector<T>& x,
                               bool from_zero, Accuracy accuracy, int iterations_before);
  SolveResult judge(Iteration<T>& iteration, const Vector<T>& b, Vector<T>& x, Accuracy accuracy,
                    ResidualNorms size, double largest_size, SolveResult result);
  void check_least_squares(Iteration<T>& iteration, const Vector<T>& b, Vector<T>& x,
                           SolveResult& result);
  void allow_for_luck(const Iteration<T>& iteration, const Vector<T>& b, const Vector<T>& x,
                      ResidualNorms size, SolveResult& result);
  bool looks_singular(const LinearProblem<T>& problem, const Vector<T>& x);
  void go_on(Iteration<T>& iteration, const Vector<T>& b, Vector<T>& x, ResidualGoal& goal,
             ResidualNorms& left, SolveResult& result);
  std::string advice(const Iteration<T>& iteration, const SolveResult& result,
                     bool has_uneven_rows) const;

  std::string prefix_;
  ResidualCheck<T> check_;
  std::optional<bool> null_space_is_outside_range_;
  Vector<T> residual_;
  Vector<T> consistent_b_;
  Vector<T> correction_;
  Vector<T> best_x_;
};

}  // namespace krait::detail
