#pragma once

#include <string>
#include <string_view>

#include <krait/context.hpp>
#include <krait/convergence.hpp>
#include <krait/matrix.hpp>

namespace krait {

/// What a KrylovMethod has to work with during one solve. Krait implements it.
/// All ranks must call each function together.
template <class T>
class KRAIT_API KrylovIteration {
 public:
  virtual ~KrylovIteration() = default;

  /// The A of A x = b.
  virtual const Matrix<T>& matrix() const = 0;

  /// Sets z = B r, and removes the null space from z if the solver has one.
  virtual void precondition(const Vector<T>& r, Vector<T>& z) const = 0;

  /// The convergence test, which also counts iterations and calls the monitors. Call it for the
  /// first residual, and then once after each iteration. Return from the solve once it is false.
  virtual bool keep_going(double residual_norm) = 0;

  /// Ends the solve because the method can't go on. The reason must be one of divergence.
  virtual void fail(LinearReason reason) = 0;
};

/// An iterative method of your own, for -ksp_type: see Context::register_method().
template <class T>
class KRAIT_API KrylovMethod {
 public:
  using Scalar = T;

  virtual ~KrylovMethod() = default;

  /// Improves x, which holds the first guess, until `iteration` says to stop.
  virtual void solve(KrylovIteration<T>& iteration, const Vector<T>& b, Vector<T>& x) = 0;

  /// Whether keep_going() is given the norm of B (b - A x). Otherwise it is that of b - A x.
  virtual bool tests_preconditioned_norm() const { return false; }

  /// Lines for -ksp_view, which prints them under the type's name.
  virtual std::string description() const { return {}; }
};

template <class Type>
void Context::register_method(std::string_view name) {
  register_method<typename Type::Scalar>(name, detail::construct<Type>);
}

template <template <class> class Type>
void Context::register_method(std::string_view name) {
  register_method<Type<double>>(name);
  register_method<Type<float>>(name);
}

}  // namespace krait
