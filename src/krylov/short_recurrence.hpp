#pragma once

#include <array>
#include <limits>
#include <memory>
#include <utility>

#include "krylov/method.hpp"
#include "krylov/residual_tests.hpp"
#include "vector/passes.hpp"

namespace krait::detail {

/// Ends the pass that sums (A p, a shadow vector) in BiCG and its relatives: alpha = rho / the sum.
template <class T>
struct FindAlpha {
  T* alpha;
  const T* rho;
  ConvergenceTest test;

  KRAIT_HOST_DEVICE void operator()(const Sums<T>& sum) const {
    *alpha = test.quotient(*rho, sum.dot);
  }
};

/// x += step, unless x would overflow. On a singular matrix, a direction can overflow while the
/// residual stays finite.
template <class T>
KRAIT_HOST_DEVICE void add_if_finite(T& x, T step) {
  const T sum = x + step;
  x = magnitude(sum) <= std::numeric_limits<Real<T>>::max() ? sum : x;
}

/// The base of methods that need only `Count` vectors, and some `Scalars` on the device.
template <class T, class Scalars, std::size_t Count>
class ShortRecurrence : public Method<T> {
 public:
  void set_up(const RowLayout& layout) override {
    const auto make = [&]<std::size_t... I>(std::index_sequence<I...>) {
      return std::array{(static_cast<void>(I), work_vector<T>(layout))...};
    };
    space_ =
        std::make_unique<Workspace>(Workspace{.vectors = make(std::make_index_sequence<Count>()),
                                              .work = work_vector<T>(layout),
                                              .u = work_vector<T>(layout),
                                              .scalars = Buffer<Scalars>(device_of(layout), 1)});
  }

  void add_pending(const System<T>& system, Vector<T>& x) override {
    if (!system.has(Side::right)) return;
    system.precondition(space_->u, work());
    x.axpy(T{1}, work());
  }

  int vectors() const override { return Count + 1; }

 protected:
  std::array<Vector<T>, Count>& workspace() { return space_->vectors; }
  Vector<T>& work() { return space_->work; }
  Scalars* scalars() const { return space_->scalars.data(); }

  /// For a method that has no use for start().
  Vector<T>& spare() { return space_->u; }

  /// The first residual of the preconditioned system: in `room`, unless another vector has it.
  const Vector<T>& first_residual(const System<T>& system, ConvergenceControl& stop,
                                  Vector<T>& room) {
    if (!system.starts_at_zero && stop.needs_reference())
      test_norm(system.residual_at_zero(room), stop.reference_test());
    return system.first_residual(room, work());
  }

  /// Sets r to the first residual of the preconditioned system, and returns the vector to add
  /// steps to: x, or on the right side u, which add_pending() takes into x.
  Vector<T>& start(const System<T>& system, ConvergenceControl& stop, Vector<T>& r) {
    r = first_residual(system, stop, r);
    if (!system.has(Side::right)) return system.x;
    space_->u.fill(T{});
    return space_->u;
  }

 private:
  struct Workspace {
    std::array<Vector<T>, Count> vectors;
    Vector<T> work;
    Vector<T> u;
    Buffer<Scalars> scalars;
  };

  std::unique_ptr<Workspace> space_;
};

/// A recurrence that a restart from x cures of a breakdown, and of drift in single precision.
template <class T, class Scalars, std::size_t Count>
class RestartableRecurrence : public ShortRecurrence<T, Scalars, Count> {
 public:
  bool may_drift(const System<T>& system) const final { return system.traits.has_lower_precision; }
  bool restarts_after_breakdown() const final { return true; }
};

}  // namespace krait::detail
