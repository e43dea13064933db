#pragma once

#include <cstdint>

#include <krait/operator.hpp>

#include "backend/event.hpp"
#include "krylov/preconditioner.hpp"
#include "vector/vector.hpp"

namespace krait::detail {

/// A method works on B A x = B b, or on A B u = b with x = B u.
enum class Side : std::uint8_t { left, right };

/// One solve of A x = b with preconditioner B, as a method sees it.
template <class T>
struct System {
  const Operator<T>& matrix;
  const Preconditioner<T>& preconditioner;
  Side side;
  const Vector<T>& b;
  Vector<T>& x;
  bool starts_at_zero;

  /// Whether B is there to apply on that side.
  bool has(Side where) const { return side == where && !preconditioner.is_identity(); }

  /// z = B r
  void precondition(const Vector<T>& r, Vector<T>& z) const {
    const Event event(device_of(r.layout()), "PCApply");
    preconditioner.apply(r, z);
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
  void true_residual(const Vector<T>& at, Vector<T>& r) const {
    matrix.apply(at, r);
    r.aypx(T{-1}, b);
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
