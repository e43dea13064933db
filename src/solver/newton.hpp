#pragma once

#include <optional>
#include <string>

#include <krait/nonlinear_solver.hpp>

#include "core/destination.hpp"
#include "solver/krylov_solver.hpp"
#include "solver/line_search.hpp"

namespace krait::detail {

/// The -snes_ options.
struct NewtonSettings {
  /// `tolerance` is the default of the relative ones.
  NewtonSettings(const Runtime& runtime, const Options& options, double tolerance);

  std::string prefix;
  double relative;
  double absolute;
  double step;
  double divergence;
  int max_iterations;
  int max_evaluations;
  bool shows_residual;
  bool shows_reason;
  bool shows_view;
  std::optional<Destination> solution_file;
};

/// Newton's method with a line search.
template <class T>
class Newton {
 public:
  struct Problem {
    CsrMatrix<T> matrix;
    NonlinearSolver<T>::Residual residual;
    NonlinearSolver<T>::Jacobian jacobian;
  };

  /// Reads all its options, and takes no memory yet.
  Newton(const RowLayout& layout, const Options& options);

  /// How many it will hold, with the solution and the Jacobian.
  int vectors() const { return linear_.vectors() + 4; }
  int matrices() const { return linear_.matrix_copies() + 1; }

  void set_problem(Problem problem);
  NonlinearResult solve(Vector<T>& x);

 private:
  using Reason = std::optional<NonlinearReason>;

  NonlinearResult iterate(Vector<T>& x);
  Reason take_step(Vector<T>& x, NonlinearResult& result);
  Reason search_line(Vector<T>& x, NonlinearResult& result);
  Reason record_and_test(double norm, NonlinearResult& result) const;
  double evaluate(const Vector<T>& x, Vector<T>& f);
  std::string view(const NonlinearResult& result) const;

  RowLayout layout_;  // first, since it keeps the device alive
  NewtonSettings settings_;
  LineSearch line_search_;
  KrylovSolver<T> linear_;
  std::unique_ptr<Problem> problem_;

  Vector<T> f_;
  Vector<T> step_;
  Vector<T> trial_x_;
  int evaluations_ = 0;
};

}  // namespace krait::detail
