#pragma once

#include <utility>

#include <krait/layout.hpp>
#include <krait/vector.hpp>

namespace krait {

/// A linear map: a matrix, a preconditioner or a whole solver.
template <class T>
class Operator {
 public:
  virtual ~Operator() = default;

  /// y = A x, for two different vectors. All ranks must call it together.
  virtual void apply(const Vector<T>& x, Vector<T>& y) const = 0;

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
  Shape shape_;
};

}  // namespace krait
