#pragma once

#include <optional>
#include <string>
#include <vector>

#include <krait/nonlinear_solver.hpp>

#include "grid/equations.hpp"
#include "newton/line_search.hpp"
#include "newton/newton_settings.hpp"
#include "newton/row_balance.hpp"
#include "solver/solver_base.hpp"

namespace krait::detail {

/// Newton's method with a line search.
template <class T>
class Newton {
 public:
  struct Problem {
    CsrMatrix<T> matrix;
    NonlinearSolver<T>::Residual residual;
    NonlinearSolver<T>::Jacobian jacobian;
  };

  /// Reads all options, and takes no memory yet. `depth` finer grids wait for the solution.
  Newton(const RowLayout& layout, const Options& options, std::shared_ptr<Overrides> overrides,
         int depth = 0);

  /// How many vectors and matrices a solve needs, with the solution and the Jacobian.
  int vectors() const { return linear().footprint().vectors + 6; }
  int matrices() const { return linear().footprint().matrices + 1; }

  // Call one of these, once.
  void set_problem(Problem problem);
  void set_equations(const GridEquations<T>& equations);

  NewtonSettings& settings() { return settings_; }
  LinearSolver<T>& linear_solver() { return linear_; }

  NonlinearResult solve(Vector<T>& x);

  void describe(Section& section) const;

 private:
  using Reason = std::optional<NonlinearReason>;

  SolverBase<T>& linear() const { return state_of(linear_); }
  void pass_on_operators();
  void leave_solve();
  void start_from_coarser_grid(Vector<T>& x) const;
  NonlinearResult iterate(Vector<T>& x);
  Reason take_step(Vector<T>& x, NonlinearResult& result);
  SolveResult solve_for_step(const std::vector<double>& norms, bool keeps_preconditioner);
  void linearize(const Vector<T>& x, int step);
  void difference(const Vector<T>& v, Vector<T>& product);
  Reason search_line(Vector<T>& x, NonlinearResult& result);
  bool is_small(const std::vector<double>& norms, const Vector<T>& x);
  bool hides_rows(const Vector<T>& x, double relative);
  Reason record_and_test(double norm, const Vector<T>& x, NonlinearResult& result);
  void call_residual(const Vector<T>& x, Vector<T>& f) const;
  double evaluate(const Vector<T>& x, Vector<T>& f);
  void print(const Viewer& viewer, const std::string& line) const;
  void write_solution(const Destination& destination, const Vector<T>& x) const;

  RowLayout layout_;  // first, since it keeps the device alive
  Options options_;
  int depth_;
  NewtonSettings settings_;
  LineSearch line_search_;
  LinearSolver<T> linear_;
  std::unique_ptr<Problem> problem_;
  std::shared_ptr<Linearization<T>> linearization_;  // if the problem is a grid's equations
  std::shared_ptr<const MatrixBase<T>> matrix_free_;
  bool has_jacobian_ = false;
  bool is_solving_ = false;

  const Vector<T>* x_ = nullptr;  // during a solve
  double x_norm_ = 0;             // if matrix-free
  Vector<T> f_;
  Vector<T> step_;
  Vector<T> trial_x_;
  Vector<T> trial_f_;
  RowBalance<T> balance_;
  bool is_balancing_ = false;  // whether steps are judged by the balanced norm, in this solve
  int evaluations_ = 0;
  int linear_iterations_ = 0;
};

}  // namespace krait::detail
