#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <krait/layout.hpp>
#include <krait/vector.hpp>

namespace krait {

namespace detail {
template <class T>
class MatrixBase;
}

/// A linear map: a matrix, a preconditioner or a whole solver.
template <class T>
class KRAIT_API Operator {
 public:
  using Function = std::function<void(const Vector<T>& x, Vector<T>& y)>;

  virtual ~Operator() = default;

  /// y = A x, for two different vectors. All ranks must call it together.
  virtual void apply(const Vector<T>& x, Vector<T>& y) const = 0;

  /// y = A' x, with the plain transpose. Throws unless it is overridden.
  virtual void apply_transpose(const Vector<T>& x, Vector<T>& y) const;

  const Shape& shape() const noexcept { return shape_; }

  /// A vector with a row for each of the operator's rows.
  Vector<T> make_vector(T value = T{}) const { return Vector<T>(shape_.rows, value); }

 protected:
  explicit Operator(Shape shape) : shape_(std::move(shape)) {}
  Operator(const Operator&) = default;
  Operator(Operator&&) noexcept = default;
  Operator& operator=(const Operator&) = default;
  Operator& operator=(Operator&&) noexcept = default;

 private:
  friend struct detail::Internals;

  // What a solver finds out about an operator that it is handed.
  virtual const detail::MatrixBase<T>* matrix_base() const { return nullptr; }
  virtual std::string nested_solver_warning() const { return {}; }

  Shape shape_;
};

/// An operator that calls a function, which must set all of y: a matrix-free product, or a
/// preconditioner of your own.
template <class T = double>
KRAIT_API std::shared_ptr<const Operator<T>> make_operator(
    const Shape& shape, typename Operator<T>::Function apply,
    typename Operator<T>::Function apply_transpose = {});

}  // namespace krait
