#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <krait/complex.hpp>
#include <krait/description.hpp>
#include <krait/linear_solver.hpp>
#include <krait/matrix.hpp>
#include <krait/vector.hpp>

namespace krait {

namespace detail {
template <class T>
class EigenState;
}

/// Why an eigensolve ended. The numbers are SLEPc's.
enum class EigenReason : std::int8_t {
  converged_tol = 1,
  diverged_its = -1,
  diverged_breakdown = -2,
};

/// SLEPc's name for a reason, such as "CONVERGED_TOL".
KRAIT_API std::string_view to_string(EigenReason reason);

/// A solution of A x = value B x, with the error of its residual, which has been computed afresh.
template <class T>
struct EigenPair {
  /// Its imaginary part is exactly 0 in a Hermitian problem, which here means one whose B is also
  /// semidefinite.
  Complex<double> value;

  /// x. In a Hermitian problem the vectors are orthonormal in the inner product of B, and in any
  /// other each has length 1.
  Vector<T> vector;

  /// Only where a real matrix has a complex eigenvalue. `vector` is then the real part of x.
  std::optional<Vector<T>> imaginary_part = {};

  /// |A x - value B x| / ((|A| + |value| |B|) |x|), or what -eps_conv_rel or -eps_conv_abs tests.
  double error = 0;
};

/// How an eigensolve ended.
template <class T>
struct EigenResult {
  EigenReason reason = EigenReason::diverged_its;
  int iterations = 0;

  /// Those that have converged, the most wanted first. There are -eps_nev of them if all have, or
  /// one more if the last would otherwise lose its conjugate.
  std::vector<EigenPair<T>> pairs = {};

  /// The best guesses at those that have not, where the method has any. They have failed the test.
  std::vector<EigenPair<T>> approximations = {};

  /// For the program to show, if it is not empty: why some pairs are missing.
  std::string warning = {};

  bool converged() const noexcept { return static_cast<int>(reason) > 0; }
};

/// Finds a few eigenpairs of A x = value B x, under the -eps_ and -st_ options: see
/// docs/eigenvalues.md. With no B, it is the identity.
///
/// It keeps the matrices alive, and each solve takes their present values. All ranks must call each
/// function together.
template <class T>
class KRAIT_API EigenSolver {
 public:
  /// Is given the number of leading pairs that have converged, and each present approximation with
  /// an estimate of its error.
  using Monitor =
      std::function<void(int iteration, int converged, std::span<const Complex<double>> values,
                         std::span<const double> errors)>;

  /// `defaults` and `prefix` are as for LinearSolver.
  explicit EigenSolver(const Matrix<T>& a, std::string_view defaults = {},
                       std::string_view prefix = {});
  EigenSolver(const Matrix<T>& a, const Matrix<T>& b, std::string_view defaults = {},
              std::string_view prefix = {});

  /// For operators that need not be stored: see make_operator(). `b` may be null.
  EigenSolver(std::shared_ptr<const Operator<T>> a, std::shared_ptr<const Operator<T>> b,
              std::string_view defaults = {}, std::string_view prefix = {});

  EigenSolver(EigenSolver&& other) noexcept;
  EigenSolver& operator=(EigenSolver&& other) noexcept;
  ~EigenSolver();

  /// The solver under the -st_ options, to configure. It is LOBPCG's preconditioner, or else solves
  /// with A - target B or with B. The reference is valid as long as this solver is.
  LinearSolver<T>& linear_solver();

  /// Approximate eigenvectors for the solves that follow to start from. They are copied.
  void set_initial_space(std::span<const Vector<T>> vectors);

  /// Independent vectors to which the eigenvectors of a Hermitian problem must be orthogonal, in
  /// the inner product of B, such as known ones. They are copied.
  void set_deflation_space(std::span<const Vector<T>> vectors);

  /// Has a function called on every rank after each iteration.
  void set_monitor(Monitor monitor);

  EigenResult<T> solve();

  /// The settings, and the method and the linear solver of the last solve, as data.
  Description describe() const;

  /// What -eps_view prints.
  std::string description() const { return describe().text(); }

 private:
  friend struct detail::Internals;
  std::unique_ptr<detail::EigenState<T>> state_;
};

}  // namespace krait
