#pragma once

#include <memory>
#include <optional>
#include <string>

#include <krait/linear_solver.hpp>

#include "eigen/pencil.hpp"
#include "eigen/small_problems.hpp"
#include "precond/defaults.hpp"

namespace krait::detail {

template <class T>
class KrylovSolver;

/// The spectral transformation: the linear solver under the -st_ options, and the matrix that it
/// solves with. All ranks must call each function together.
template <class T>
class Transformation {
 public:
  enum class Kind : std::uint8_t { shift, sinvert, precond };

  /// `options` have the prefix st_. Reads them all.
  Transformation(const Options& options, std::shared_ptr<const MatrixBase<T>> a);

  LinearSolver<T>& solver() { return solver_; }

  /// Whether the program has given a preconditioner or a matrix for one, which no shift can change.
  bool is_fixed() const;

  /// Whether that is so, or the options name a preconditioner.
  bool is_chosen() const;

  /// Starts a solve of `pencil`, which must outlive that solve. Inner solves are to be accurate
  /// enough for eigenpairs of that `tolerance`.
  void begin(const Pencil<T>& pencil, double tolerance);

  // Each of these decides what apply() does.

  /// inverse(B) A. Returns false if B is singular.
  bool use_plain();

  /// inverse(A - shift B) B, for a shift at `point`, or just beside it if that is an eigenvalue.
  void invert_near(Eigenvalue point);

  /// The same for a shift below a Hermitian problem's eigenvalues. Returns false if the factors do
  /// not tell where those begin.
  bool invert_below_spectrum();

  /// An approximate inverse of A - shift B, or the identity if its diagonal shows that matrix not
  /// to be semidefinite.
  void precondition_at(double shift);

  /// The program's own preconditioner, or else the identity.
  void precondition_by_program();

  /// A preconditioner may overwrite x.
  void apply(Block<T> x, Block<T> y);

  bool has_factors() const { return has_solver_ && is_direct_; }

  /// Whether a mere preconditioner stands in for an inverse.
  bool may_be_inexact() const {
    return kind_ != Kind::precond && has_solver_ && !is_iterative_ && !is_direct_;
  }

  Kind kind() const { return kind_; }
  Eigenvalue shift() const { return shift_; }

  /// The problem's eigenvalue for one of the operator that apply() stands for.
  Eigenvalue value_of(Eigenvalue theta) const {
    return kind_ == Kind::sinvert ? shift_ + (1.0 / theta) : theta;
  }

  /// Why an inner solve has failed; empty if none has.
  const std::string& failure() const { return failure_; }

  void describe(Section& section) const;

 private:
  using MatrixPointer = std::shared_ptr<const MatrixBase<T>>;

  KrylovSolver<T>& krylov() const;
  MatrixPointer shifted_matrix() const;
  void set_matrix(MatrixPointer matrix, const Options& options, const SolverDefaults& defaults);
  void set_up_inverse_of(MatrixPointer matrix);
  void solve(const Vector<T>& b, Vector<T>& x);
  void solve_block(Block<T> b, Block<T> x);
  std::optional<GlobalIndex> eigenvalues_below_shift() const;

  Options options_;
  LinearSolver<T> solver_;
  const Pencil<T>* pencil_ = nullptr;
  double tolerance_ = 0;
  Kind kind_ = Kind::shift;
  Eigenvalue shift_;
  bool has_solver_ = false;    // whether apply() uses it
  bool is_iterative_ = false;  // whether its solves test their convergence
  bool is_direct_ = false;
  PanelMap<T> on_panels_;
  std::string failure_;
};

}  // namespace krait::detail
