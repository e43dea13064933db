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

/// One solve of A x = b with preconditioner B, as a method sees it.
template <class T>
struct System {
  const MatrixBase<T>& matrix;
  const Preconditioner<T>& preconditioner;
  const PreconditionerTraits& traits;  // the preconditioner's
  const NullSpace<T>* null_space;      // if there is one, B ends by removing it
  Side side;
  Norm norm;
  const Vector<T>& b;
  Vector<T>& x;
  bool starts_at_zero;
  Transposes<T> transposed = {};

  /// Whether B is there to apply on that side.
  bool has(Side where) const {
    return side == where && (null_space != nullptr || !traits.is_identity);
  }

  /// B's diagonal, if that is all there is to it.
  const Vector<T>* diagonal() const {
    return null_space == nullptr ? preconditioner.as_diagonal() : nullptr;
  }

  /// z = B r
  void precondition(const Vector<T>& r, Vector<T>& z) const {
    const Event event(device_of(r.layout()), "PCApply");
    preconditioner.apply(r, z);
    if (null_space != nullptr) null_space->remove_from(z);
  }

  /// B r: in `room`, or r itself if B is the identity.
  const Vector<T>& preconditioned(const Vector<T>& r, Vector<T>& room) const {
    if (!has(side)) return r;  // NOLINT(bugprone-return-const-ref-from-parameter)
    precondition(r, room);
    return room;
  }

  /// The same if that is the norm to test, and otherwise r.
  const Vector<T>& tested_form_of(const Vector<T>& r, Vector<T>& room) const {
    return norm == Norm::preconditioned ? preconditioned(r, room)
                                        : r;  // NOLINT(bugprone-return-const-ref-from-parameter)
  }

  /// w = B A v on the left side, A B v on the right.
  void apply(const Vector<T>& v, Vector<T>& w, Vector<T>& work) const {
    if (has(Side::left)) {
      matrix.apply(v, work);
      precondition(work, w);
    } else if (has(Side::right)) {
      precondition(v, work);
      matrix.apply(work, w);
    } else {
      matrix.apply(v, w);
    }
  }

  /// r = b - A at
  void true_residual(const Vector<T>& at, Vector<T>& r) const { matrix.apply_residual(b, at, r); }

  /// r = b - A x, at the start of the solve
  void first_true_residual(Vector<T>& r) const {
    if (starts_at_zero) {
      r = b;
    } else {
      true_residual(x, r);
    }
  }

  /// r = B b on the left side, b on the right.
  void residual_at_zero(Vector<T>& r) const {
    if (has(Side::left)) {
      precondition(b, r);
    } else {
      r = b;
    }
  }

  /// r = B (b - A x) on the left side, b - A x on the right.
  void residual(Vector<T>& r, Vector<T>& work) const {
    true_residual(x, has(Side::left) ? work : r);
    if (has(Side::left)) precondition(work, r);
  }
};

}  // namespace krait::detail
