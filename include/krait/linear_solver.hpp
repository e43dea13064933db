#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <krait/csr_matrix.hpp>
#include <krait/dense_matrix.hpp>
#include <krait/operator.hpp>
#include <krait/vector.hpp>

namespace krait {

namespace detail {
template <class T>
class KrylovSolver;
}

/// Why a linear solve ended. The numbers are PETSc's.
enum class LinearReason : std::int8_t {
  converged_rtol = 2,
  converged_atol = 3,
  converged_its = 4,
  diverged_its = -3,
  diverged_dtol = -4,
  diverged_breakdown = -5,
  diverged_indefinite_pc = -8,
  diverged_nanorinf = -9,
  diverged_indefinite_mat = -10,
};

/// PETSc's name for a reason, such as "CONVERGED_RTOL".
KRAIT_API std::string_view to_string(LinearReason reason);

/// When a linear solve ends: -ksp_rtol, -ksp_atol, -ksp_divtol and -ksp_max_it.
struct Tolerances {
  double relative = 1e-5;
  double absolute = 1e-50;
  double divergence = 1e4;
  int max_iterations = 10'000;
};

/// How a linear solve ended.
struct SolveResult {
  LinearReason reason = LinearReason::diverged_its;
  int iterations = 0;

  /// The last norm that the method tested: of the preconditioned residual, on the left side.
  double residual_norm = 0;

  /// The 2-norm of b - A x, computed afresh.
  double true_residual_norm = 0;

  /// For the program to show, if it is not empty: that the method's own test passed while the true
  /// residual is far above the tolerance, or that single precision would not do for the factors.
  std::string warning = {};

  bool converged() const noexcept { return static_cast<int>(reason) > 0; }
};

/// Solves A x = b by the Krylov method and preconditioner that the -ksp_ and -pc_ options name.
///
/// It keeps the matrix alive, and sets itself up again when the matrix's values have changed.
/// Assigning a new matrix to the same variable is no such change: that takes a new solver.
/// All ranks must call each function together.
template <class T>
class KRAIT_API LinearSolver final : public Operator<T> {
 public:
  /// The context's options override `defaults`. With `prefix` "flow_", they are -flow_ksp_rtol and
  /// so on; `defaults` are written without it.
  explicit LinearSolver(const CsrMatrix<T>& matrix, std::string_view defaults = {},
                        std::string_view prefix = {});

  /// For a dense matrix the default is -pc_type lu.
  explicit LinearSolver(const DenseMatrix<T>& matrix, std::string_view defaults = {},
                        std::string_view prefix = {});

  /// For an operator that need not be stored: see make_operator(). The default is then no
  /// preconditioner.
  explicit LinearSolver(std::shared_ptr<const Operator<T>> map, std::string_view defaults = {},
                        std::string_view prefix = {});

  LinearSolver(LinearSolver&& other) noexcept;
  LinearSolver& operator=(LinearSolver&& other) noexcept;
  ~LinearSolver() override;

  /// Builds the preconditioner from this matrix, which approximates the system's.
  void set_preconditioner_matrix(const CsrMatrix<T>& matrix);

  /// An approximate inverse of your own. It is -pc_type shell, which only the user's options
  /// override. Give a solver that serves here a prefix, to keep its options apart.
  void set_preconditioner(std::shared_ptr<const Operator<T>> inverse);

  /// Independent vectors that A takes to zero. x gains no part along them.
  void set_null_space(std::span<const Vector<T>> vectors);

  /// Independent vectors that A's conjugate transpose takes to zero. No x can match b's part along
  /// them, so a solve leaves that part out, also of its true residual.
  void set_transpose_null_space(std::span<const Vector<T>> vectors);

  // These three override the options, for the solves that follow.
  void set_tolerances(const Tolerances& tolerances);
  void set_initial_guess_nonzero(bool starts_from_x);
  void set_reuse_preconditioner(bool keeps_it);

  Tolerances tolerances() const;

  /// Has a function called on every rank with each norm that -ksp_monitor would print. A GPU may be
  /// a few iterations further by then, so the function must not use the solve's vectors.
  void set_monitor(std::function<void(int iteration, double residual_norm)> monitor);

  /// What -ksp_view prints. Sets the solver up first.
  std::string description();

  /// Builds the preconditioner and the workspace now, which solve() would otherwise do. Call it
  /// again when a function of yours has come to stand for another operator.
  void set_up();

  /// Leaves the last iterate in x, whether or not it converged. Further right-hand sides use the
  /// same set-up.
  SolveResult solve(const Vector<T>& b, Vector<T>& x);

  /// Solves A' x = b, with the plain transpose. The first call sets up a second solver.
  SolveResult solve_transpose(const Vector<T>& b, Vector<T>& x);

  /// The same for arrays of your own, with this rank's rows. x is complete on return.
  SolveResult solve(std::span<const T> b, std::span<T> x, Memory side = Memory::host);
  SolveResult solve_transpose(std::span<const T> b, std::span<T> x, Memory side = Memory::host);

  /// These solve from zero and drop the result, converged or not, as befits a preconditioner.
  void apply(const Vector<T>& b, Vector<T>& x) const override;
  void apply_transpose(const Vector<T>& b, Vector<T>& x) const override;

 private:
  friend struct detail::Internals;
  explicit LinearSolver(std::unique_ptr<detail::KrylovSolver<T>> state);

  std::unique_ptr<detail::KrylovSolver<T>> state_;
};

}  // namespace krait
