#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <krait/csr_matrix.hpp>
#include <krait/linear_solver.hpp>
#include <krait/vector.hpp>

namespace krait {

template <class T>
class GridEquations;

namespace detail {
template <class T>
class Newton;
}

/// Why a nonlinear solve ended: see docs/convergence.md. The numbers are PETSc's, where it has one.
enum class NonlinearReason : std::int8_t {
  converged_fnorm_abs = 2,
  converged_fnorm_relative = 3,
  converged_snorm_relative = 4,
  diverged_function_count = -2,
  diverged_linear_solve = -3,
  diverged_fnorm_nan = -4,
  diverged_max_it = -5,
  diverged_line_search = -6,
  diverged_dtol = -9,
  diverged_stalled = -20,
};

/// PETSc's name for a reason, such as "CONVERGED_FNORM_RELATIVE".
KRAIT_API std::string_view to_string(NonlinearReason reason);

/// When a nonlinear solve ends: -snes_rtol, -snes_atol, -snes_stol, -snes_divergence_tolerance,
/// -snes_max_it and -snes_max_funcs. The defaults here are those of double precision.
struct NonlinearTolerances {
  double relative = 1e-8;   ///< Of |F|, against the first |F|.
  double absolute = 1e-50;  ///< Of |F|.
  double step = 1e-8;       ///< Of a step's length, against |x|.
  double divergence = 1e4;  ///< Of |F|, against the first |F|.
  int max_iterations = 50;
  int max_evaluations = 10'000;  ///< Of F.
};

/// How a nonlinear solve ended.
struct NonlinearResult {
  NonlinearReason reason = NonlinearReason::diverged_max_it;
  int iterations = 0;

  /// The 2-norm of F at the first guess, and after each step.
  std::vector<double> residual_norms;

  /// Each linear solve in turn, a failed last one included.
  std::vector<SolveResult> linear_solves;

  bool converged() const noexcept { return static_cast<int>(reason) > 0; }
};

/// Solves F(x) = 0 by Newton's method with a backtracking line search, under the -snes_ options.
template <class T>
class KRAIT_API NonlinearSolver {
  static_assert(std::is_floating_point_v<T>, "Newton's method is for double and float");

 public:
  /// Sets all of f to F(x).
  using Residual = std::function<void(const Vector<T>& x, Vector<T>& f)>;

  /// Sets the values of the matrix to those of F'(x).
  using Jacobian = std::function<void(const Vector<T>& x, CsrMatrix<T>& matrix)>;

  /// `matrix` has the Jacobian's pattern. `defaults` and `prefix` are as for LinearSolver.
  NonlinearSolver(CsrMatrix<T> matrix, std::type_identity_t<Residual> residual,
                  std::type_identity_t<Jacobian> jacobian, std::string_view defaults = {},
                  std::string_view prefix = {});

  /// Solves equations on a grid: see <krait/grid.hpp>.
  explicit NonlinearSolver(const GridEquations<T>& equations, std::string_view defaults = {},
                           std::string_view prefix = {});

  NonlinearSolver(NonlinearSolver&& other) noexcept;
  NonlinearSolver& operator=(NonlinearSolver&& other) noexcept;
  ~NonlinearSolver();

  /// The solver of each Newton step, to configure. Its matrix is the Jacobian, which has values
  /// only once a solve has taken a step. The reference is valid as long as this solver is.
  LinearSolver<T>& linear_solver();

  /// Overrides the options, for the solves that follow.
  void set_tolerances(const NonlinearTolerances& tolerances);

  /// Those in force.
  NonlinearTolerances tolerances() const;

  /// Has a function called on every rank with each norm that -snes_monitor would print.
  void set_monitor(std::function<void(int iteration, double residual_norm)> monitor);

  /// Newton's method and its linear solver, as data. The counts are those of the last solve.
  Description describe() const;

  /// What -snes_view prints.
  std::string description() const { return describe().text(); }

  /// Starts from x and leaves the last accepted iterate there. All ranks must call it together.
  NonlinearResult solve(Vector<T>& x);

 private:
  friend struct detail::Internals;
  std::unique_ptr<detail::Newton<T>> state_;
};

}  // namespace krait
