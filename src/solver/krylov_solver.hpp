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
  /// Reads all its options. `depth` counts the solvers around this one.
  KrylovSolver(const RowLayout& layout, const Options& options, int depth);

  /// The matrix to solve with from now on. It must be square, with the solver's layout.
  void set_matrix(std::shared_ptr<const SparseMatrix<T>> matrix);

  void set_up();
  SolveResult solve(const Vector<T>& b, Vector<T>& x);

  /// b - A x, after a solve.
  const Vector<T>& residual() const { return residual_; }

  /// How many vectors it will hold.
  int vectors() const { return method_->vectors() + 1; }

  /// The text of -ksp_view.
  std::string view() const;

 private:
  SolveResult iterate(const System<T>& system);
  void check_true_residual(const System<T>& system, SolveResult& result);

  RowLayout layout_;  // first, since it keeps the device alive
  Options options_;
  Tolerances tolerances_;
  std::unique_ptr<Method<T>> method_;
  Side side_;
  bool uses_guess_;
  Monitor monitor_;
  bool shows_view_;
  std::unique_ptr<Preconditioner<T>> preconditioner_;

  std::shared_ptr<const SparseMatrix<T>> matrix_;
  std::uint64_t preconditioned_version_ = 0;
  std::unique_ptr<StopTest> stop_;
  Vector<T> residual_;
};

}  // namespace krait::detail
