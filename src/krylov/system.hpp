#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <krait/preconditioner.hpp>

#include "backend/event.hpp"
#include "matrix/sparse_matrix.hpp"
#include "vector/null_space.hpp"
#include "vector/reductions.hpp"
#include "vector/vector.hpp"

namespace krait::detail {

/// A method works on B A x = B b, or on A B u = b with x = B u.
enum class Side : std::uint8_t { left, right };

/// What the convergence test sees: |B r|, |r|, the root of (r, B r), or nothing.
enum class Norm : std::uint8_t { preconditioned, unpreconditioned, natural, none };

/// The norm that CG and its relatives test, given rho = (r, z) and the 2-norm of r or z. rho
/// underflows long before r is zero, and must not pass for convergence then.
template <class T>
KRAIT_HOST_DEVICE double tested_norm(Norm norm, T rho, double two_norm) {
  return norm == Norm::natural && rho != T{} ? std::sqrt(magnitude(rho)) : two_norm;
}

/// Whether Richardson's method with such a preconditioner and norm is iterative refinement.
inline bool suits_refinement(const PreconditionerTraits& traits, Norm norm) {
  return traits.is_direct && traits.has_lower_precision && norm == Norm::unpreconditioned;
}

/// How small |A' r| must be beside |A| |r| for x to be a least-squares solution. With no more rows
/// than columns, a system is expected to have a true solution, and only rounding says otherwise.
template <class T>
double least_squares_tolerance(const Shape& shape, double relative) {
  const double most = shape.rows.size() > shape.columns.size() ? 1 : std::pow(epsilon<T>, 0.7);
  return std::clamp<double>(relative, epsilon<T>, most);
}

/// The plain transposes of A and B, for the methods that need them.
template <class T>
struct Transposes {
  const MatrixBase<T>* matrix = nullptr;
  const Preconditioner<T>* preconditioner = nullptr;
};

/// One solve of A x = b with preconditioner B, as a method sees it. V is a vector or a panel.
template <class T, class V = Vector<T>>
struct System {
  const MatrixBase<T>& matrix;
  const Preconditioner<T>& preconditioner;
  const PreconditionerTraits& traits;  // the preconditioner's
  const NullSpace<T>* null_space;      // unless null, removed from each B r
  Side side;
  Norm norm;
  const V& b;
  V& x;
  bool starts_at_zero;
  Transposes<T> transposed = {};
  const PanelMap<T>* panel_preconditioner = nullptr;  // null if B is a diagonal or the identity
  const V* residual_of_guess = nullptr;  // b - A x at the start, if the caller has found it

  /// Whether a B other than the identity applies on the side `where`.
  bool has(Side where) const {
    return side == where && (null_space != nullptr || !traits.is_identity);
  }

  /// Whether the norm that is tested needs B r.
  bool tests_preconditioned() const {
    return norm == Norm::preconditioned || norm == Norm::natural;
  }

  /// B's diagonal, if B is a diagonal matrix, and otherwise null.
  const Vector<T>* diagonal() const {
    return null_space == nullptr ? preconditioner.as_diagonal() : nullptr;
  }

  /// Whether one sparse product can apply B A, with B as a factor for each row.
  bool applies_row_by_row() const {
    return matrix.fusable() != nullptr && !has(Side::right) &&
           (!has(Side::left) || diagonal() != nullptr);
  }

  /// z = B r
  void precondition(const Vector<T>& r, Vector<T>& z) const {
    const Event event(device_of(r.layout()), "PCApply");
    preconditioner.apply(r, z);
    if (null_space != nullptr) null_space->remove_from(z);
  }

  void precondition(const Panel<T>& r, Panel<T>& z) const {
    const Event event(r.device(), "PCApply");
    panel_preconditioner != nullptr ? (*panel_preconditioner)(r, z)
                                    : z.assign(r, reading(*diagonal()));
  }

  /// w = A v
  void multiply(const Vector<T>& v, Vector<T>& w) const { matrix.apply(v, w); }
  void multiply(const Panel<T>& v, Panel<T>& w) const { matrix.fusable()->apply_to_panel(v, w); }

  /// B r: in `work`, or r itself if B is the identity.
  const Vector<T>& preconditioned(const Vector<T>& r, Vector<T>& work) const {
    if (!has(side)) return r;  // NOLINT(bugprone-return-const-ref-from-parameter)
    precondition(r, work);
    return work;
  }

  /// B r if the preconditioned norm is tested, and otherwise r.
  const Vector<T>& tested_form_of(const Vector<T>& r, Vector<T>& work) const {
    return norm == Norm::preconditioned ? preconditioned(r, work)
                                        : r;  // NOLINT(bugprone-return-const-ref-from-parameter)
  }

  /// w = B A v on the left side, A B v on the right.
  void apply(const V& v, V& w, V& work) const {
    if (has(Side::left)) {
      multiply(v, work);
      precondition(work, w);
    } else if (has(Side::right)) {
      precondition(v, work);
      multiply(work, w);
    } else {
      multiply(v, w);
    }
  }

  /// r = b - A at
  void true_residual(const Vector<T>& at, Vector<T>& r) const { matrix.apply_residual(b, at, r); }
  void true_residual(const Panel<T>& at, Panel<T>& r) const {
    matrix.fusable()->apply_to_panel(at, r, Epilogue<T>{.scale = -1, .b = b.data()});
  }

  /// b - A x at the start of the solve: in `room`, unless another vector has it already.
  const Vector<T>& first_true_residual_in(Vector<T>& room) const {
    if (starts_at_zero) return b;
    if (residual_of_guess != nullptr) return *residual_of_guess;
    true_residual(x, room);
    return room;
  }

  /// r = b - A x, at the start of the solve
  void first_true_residual(Vector<T>& r) const { r = first_true_residual_in(r); }
  void first_true_residual(Panel<T>& r) const {
    starts_at_zero ? r.assign(b) : true_residual(x, r);
  }

  /// B b in `room` on the left side, and b itself on the right.
  const Vector<T>& residual_at_zero(Vector<T>& room) const {
    return side == Side::left ? preconditioned(b, room) : b;
  }

  /// residual() at the start of the solve: in `room`, unless another vector has it already.
  const Vector<T>& first_residual(Vector<T>& room, Vector<T>& work) const {
    if (!has(Side::left)) return first_true_residual_in(room);
    precondition(first_true_residual_in(work), room);
    return room;
  }

  /// r = B (b - A x) on the left side, b - A x on the right.
  void residual(Vector<T>& r, Vector<T>& work) const {
    true_residual(x, has(Side::left) ? work : r);
    if (has(Side::left)) precondition(work, r);
  }
};

/// For a sparse matrix on one rank, with no null space.
template <class T>
using PanelSystem = System<T, Panel<T>>;

}  // namespace krait::detail
