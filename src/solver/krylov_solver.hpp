#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include <krait/linear_solver.hpp>

#include "krylov/method.hpp"
#include "krylov/monitor.hpp"
#include "matrix/sparse_matrix.hpp"

namespace krait::detail {

/// Puts together the method, preconditioner, stop test and monitors that some options name.
template <class T>
class KrylovSolver {
 public:
  /// Reads all its options. Its matrix will be on `ranks` ranks; `depth` solvers are around it.
  KrylovSolver(const Options& options, int ranks, int depth);

  /// The matrix to solve with from now on, which it keeps alive. It must be square, and have the
  /// layout of any before it.
  void set_matrix(const SparseMatrix<T>& matrix);

  void set_up();
  SolveResult solve(const Vector<T>& b, Vector<T>& x);

  /// Solves for a preconditioner around it, which has no use for the result. Call set_up() first.
  void apply(const Vector<T>& b, Vector<T>& x);

  /// Whether apply() never waits for the device.
  bool only_queues() const {
    return method_->only_preconditions() && preconditioner_->only_queues();
  }

  /// b - A x, after solve().
  const Vector<T>& residual() const { return *residual_; }

  /// How many vectors it will hold.
  int vectors() const { return method_->vectors() + 1; }

  /// The text of -ksp_view.
  std::string view() const;

 private:
  const RowLayout& layout() const { return matrix_->shape().rows; }
  std::unique_ptr<Preconditioner<T>> new_preconditioner() const;
  System<T> system_for(const Vector<T>& b, Vector<T>& x) const;
  SolveResult iterate(const System<T>& system);
  void check_true_residual(const System<T>& system, SolveResult& result);
  void report(const SolveResult& result) const;

  std::shared_ptr<const SparseMatrix<T>> matrix_;  // first, since it keeps the device alive
  Options options_;
  int ranks_;
  int depth_;
  Tolerances tolerances_;
  std::unique_ptr<Method<T>> method_;
  Side side_;
  bool uses_guess_;
  Monitor monitor_;
  bool shows_view_;
  std::unique_ptr<Preconditioner<T>> preconditioner_;

  std::uint64_t preconditioned_version_ = 0;
  std::unique_ptr<StopTest> stop_;
  std::unique_ptr<Vector<T>> residual_;
};

}  // namespace krait::detail
