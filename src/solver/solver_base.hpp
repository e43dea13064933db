#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <krait/linear_solver.hpp>

#include "backend/landing.hpp"
#include "solver/operators.hpp"
#include "solver/settings.hpp"

namespace krait::detail {

template <class T>
class KrylovSolver;

/// What stands behind a LinearSolver: a KrylovSolver on the program's own ranks, or a Handover to
/// one on the ranks that own the GPUs. All ranks must call each function together.
template <class T>
class SolverBase {
 public:
  /// How many vectors, and how many copies of the matrix, a solve needs on this rank.
  struct Footprint {
    int vectors = 0;
    int matrices = 0;
  };

  SolverBase() = default;
  SolverBase(const SolverBase&) = delete;
  SolverBase& operator=(const SolverBase&) = delete;
  virtual ~SolverBase() = default;

  /// The row layout of A, and the layout of x.
  virtual const Shape& shape() const = 0;
  virtual const std::shared_ptr<Overrides>& overrides() const = 0;
  virtual const Operators<T>& operators() const = 0;

  /// If not, take_rows_back() must come before set_operators().
  virtual bool can_take(const Operators<T>& /*operators*/) const { return true; }

  /// A solver like this one that leaves each rank its rows. Null if this one does.
  virtual std::shared_ptr<KrylovSolver<T>> with_rows_in_place() const { return nullptr; }

  virtual bool was_set_up_on_owner() const { return false; }

  /// For set_operators().
  virtual std::shared_ptr<const NullSpace<T>> make_null_space(
      const RowLayout& layout, std::span<const Vector<T>> vectors) const {
    return std::make_shared<NullSpace<T>>(layout, vectors);
  }

  /// For b and x, if they come as arrays on the host. Null if they need no room on the device.
  virtual std::array<Landing, 2>* landings() { return nullptr; }

  virtual void set_operators(Operators<T> operators) = 0;
  virtual void configure(std::string_view options) = 0;

  /// Takes another matrix with the same layouts as if it were new values, and lets go of the old
  /// one.
  virtual void replace_matrix(std::shared_ptr<const MatrixBase<T>> system) = 0;

  virtual void set_uses_guess(bool uses_guess) = 0;
  virtual void set_tolerances(const Tolerances& tolerances) = 0;
  virtual Tolerances tolerances() = 0;

  /// The listener is shown each iterate of solve(), for which the host then waits.
  virtual void set_listener(IterateListener<T> listener) = 0;

  /// The program's own operators have no version, so the program must say when they have changed.
  virtual void note_changed_functions() {}

  virtual void set_up(const Requirements& required = {}) = 0;
  virtual SolveResult solve(const Vector<T>& b, Vector<T>& x,
                            const Requirements& required = {}) = 0;
  virtual SolveResult solve_transpose(const Vector<T>& b, Vector<T>& x,
                                      const Requirements& required = {}) = 0;
  virtual std::vector<SolveResult> solve_many(std::span<const Vector<T>> b,
                                              std::span<Vector<T>> x) = 0;

  /// Does all that apply() would have to wait for the device for.
  virtual void set_up_to_apply(Update depth = Update::set_up) = 0;

  /// Solves with no check, and with no use for the result.
  virtual void apply(const Vector<T>& b, Vector<T>& x, bool from_zero) = 0;

  /// b - A x, after a solve() that did not go on from x.
  virtual const Vector<T>& residual() = 0;

  virtual Footprint footprint() { return {}; }

  /// What the preconditioners warn of on this rank, the one for the transpose included.
  virtual std::string warning() = 0;

  /// Adds the parts "ksp" and "pc".
  virtual void describe(Section& section) = 0;
};

/// A square system's x has the layout of its b.
inline Shape shape_to_solve(const Shape& of_matrix) {
  return of_matrix.rows.size() == of_matrix.columns.size() ? of_matrix.rows : of_matrix;
}

/// Throws unless b and x are two different vectors that suit a solver of that shape.
template <class T>
void require_sides(const Shape& shape, const Vector<T>& b, const Vector<T>& x);

/// A solver with no operators yet. It hands the rows over where it can. `depth` solvers are around
/// it, and `storage` is that of the matrix to come.
template <class T>
LinearSolver<T> make_solver(const Shape& shape, const Options& options,
                            std::shared_ptr<Overrides> overrides, int depth, Storage storage);

/// From now on, each rank solves for its own rows.
template <class T>
KrylovSolver<T>& take_rows_back(LinearSolver<T>& solver);

/// The same for the sake of the nested solvers, which have their shapes after a set-up.
template <class T>
KrylovSolver<T>& holder_of_nested(LinearSolver<T>& solver);

/// Sets the operators as `change` leaves them.
template <class T>
void change_operators(LinearSolver<T>& solver,
                      const std::type_identity_t<std::function<void(Operators<T>&)>>& change);

}  // namespace krait::detail
