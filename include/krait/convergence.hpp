#pragma once

// When a linear solve ends, and why.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <krait/detail/export.h>

namespace krait {

/// Why a linear solve ended: see docs/convergence.md. The numbers are PETSc's, where it has one.
enum class LinearReason : std::int8_t {
  converged_rtol_normal = 1,  ///< x is a least-squares solution; only from lsqr
  converged_rtol = 2,
  converged_atol = 3,
  converged_its = 4,
  diverged_its = -3,
  diverged_dtol = -4,
  diverged_breakdown = -5,
  diverged_indefinite_pc = -8,
  diverged_nanorinf = -9,
  diverged_indefinite_mat = -10,
  diverged_true_residual = -20,
};

/// PETSc's name for a reason, such as "CONVERGED_RTOL".
KRAIT_API std::string_view to_string(LinearReason reason);

/// When a linear solve ends: -ksp_rtol, -ksp_atol, -ksp_divtol and -ksp_max_it.
struct Tolerances {
  double relative = 1e-5;
  double absolute = 1e-50;
  double divergence = 1e4;
  int max_iterations = 10'000;

  bool operator==(const Tolerances&) const = default;
};

/// A program's own convergence test. It returns the reason to end the solve, or nothing to go on.
using ConvergenceFunction =
    std::function<std::optional<LinearReason>(int iteration, double residual_norm)>;

/// How a linear solve ended.
struct SolveResult {
  LinearReason reason = LinearReason::diverged_its;
  int iterations = 0;

  /// The last norm that the method tested: of the preconditioned residual, on the left side.
  /// It is divided by the scale of LinearSolver::set_residual_scale().
  double residual_norm = 0;

  /// The 2-norm of b - A x, computed afresh.
  double true_residual_norm = 0;

  /// For the program to show, if it is not empty: why the true residual is above the tolerance,
  /// why the solve went on past the method's own test, what part of b was left out, or what a
  /// preconditioner or a nested solver warns of.
  std::string warning = {};

  /// The first norm that the method tested, which is that of the first guess.
  double first_residual_norm = 0;

  bool converged() const noexcept { return static_cast<int>(reason) > 0; }
};

}  // namespace krait
