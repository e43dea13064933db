#include "vector/vector.hpp"

#include <cstdint>
#include <utility>

#include "backend/checksum.hpp"
#include "backend/event.hpp"
#include "core/errors.hpp"
#include "vector/passes.hpp"
#include "vector/reductions.hpp"

namespace krait {
namespace detail {
namespace {

/// w = a x + b y, where w may be x or y.
template <class T>
void combine(const char* name, Vector<T>& result, T a, const Vector<T>& first, T b,
             const Vector<T>& second) {
  require_layout(first.layout(), result.layout(), "the vector to add");
  require_layout(second.layout(), result.layout(), "the vector to add");
  const T* x = reading(first);
  const T* y = reading(second);
  T* w = writing(result);
  pass(result, {name, 2, 3}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index i : rows) w[i] = (a * x[i]) + (b * y[i]);
  });
}

/// w[i] = x[i] y[i] or x[i] / y[i], where w may be x or y.
template <bool Divides, class T>
void pointwise(Vector<T>& result, const Vector<T>& first, const Vector<T>& second) {
  require_layout(first.layout(), result.layout(), "the first vector");
  require_layout(second.layout(), result.layout(), "the second vector");
  const T* x = reading(first);
  const T* y = reading(second);
  T* w = writing(result);
  pass(result, {Divides ? "VecPointwiseDiv" : "VecPointwiseMult", 1, 3},
       [=] KRAIT_HOST_DEVICE(IndexRange rows) {
         for (const Index i : rows) w[i] = Divides ? x[i] / y[i] : x[i] * y[i];
       });
}

template <class T>
void copy_entries(const Vector<T>& from, Vector<T>& to) {
  if (!device_of(to.layout()).is_open()) {
    const View<const T> entries = from.read();
    std::ranges::copy(entries, to.write().data());
    return;
  }
  const T* x = reading(from);
  T* y = writing(to);
  pass(to, {"VecCopy", 0, 2}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index i : rows) y[i] = x[i];
  });
}

}  // namespace

template <class T>
void require_operands(const Shape& shape, const Vector<T>& x, const Vector<T>& y) {
  require_layout(x.layout(), shape.columns, "the input vector");
  require_layout(y.layout(), shape.rows, "the output vector");
  if (overlap(x, y))
    reject("the input and the output must be two different vectors, which do not overlap");
}

template <class T>
void waxpy(Vector<T>& w, T a, const Vector<T>& x, const Vector<T>& y) {
  combine("VecWAXPY", w, a, x, T{1}, y);
}

template <class T>
void divide_by_norm(Vector<T>& vector, const SumOfSquares<Real<T>>* norm) {
  T* x = updating(vector);
  pass(vector, {"VecScale", 1, 2}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    const Real<T> length = norm->root();
    for (const Index i : rows) x[i] = length > 0 ? x[i] / length : x[i];
  });
}

template <class T>
void normalize(Vector<T>& vector, SumOfSquares<Real<T>>* room) {
  norm_on_device(vector, room);
  divide_by_norm(vector, room);
}

template <class T>
void fill_with_noise(Vector<T>& vector, int seed) {
  const RowLayout& layout = vector.layout();
  const auto first = static_cast<std::uint64_t>((seed * layout.size()) + layout.first_row());
  T* x = writing(vector);
  pass(vector, {"VecSetRandom", 0, 1}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index i : rows) {
      x[i] =
          static_cast<Real<T>>((static_cast<double>(scramble(first + i) >> 11U) * 0x1p-53) - 0.5);
    }
  });
}

template <class T>
void copy_conjugates(Device& device, Index count, const T* from, T* to) {
  for_each(device, count, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range) to[i] = conjugate(from[i]);
  });
}

}  // namespace detail

using detail::IndexRange;
using detail::state_of;

template <class T>
Vector<T>::Vector(std::unique_ptr<detail::VectorState<T>> state) : state_(std::move(state)) {}

template <class T>
Vector<T>::Vector(const RowLayout& layout, T value) : Vector(detail::work_vector<T>(layout)) {
  fill(value);
}

template <class T>
Vector<T> Vector<T>::wrap(const RowLayout& layout, std::span<T> entries, Memory side) {
  if (std::cmp_not_equal(entries.size(), layout.local_size())) {
    detail::reject("an array of {} entries was given for a vector with {} on this rank",
                   entries.size(), layout.local_size());
  }
  if (!entries.empty()) detail::device_of(layout).require_side(entries.data(), side, "entries");
  return Vector(
      std::make_unique<detail::VectorState<T>>(layout, detail::Borrowed{entries.data(), side}));
}

template <class T>
Vector<T>::Vector(const Vector& other) : Vector(detail::work_vector<T>(other.layout())) {
  detail::copy_entries(other, *this);
}

template <class T>
Vector<T>& Vector<T>::operator=(const Vector& other) {
  if (this == &other) return *this;
  if (state_ && layout() == other.layout()) {
    detail::copy_entries(other, *this);
    state_->layout = other.layout();
  } else {
    *this = Vector(other);
  }
  return *this;
}

template <class T>
Vector<T>::Vector(Vector&& other) noexcept = default;

template <class T>
Vector<T>& Vector<T>::operator=(Vector&& other) noexcept = default;

template <class T>
Vector<T>::~Vector() = default;

template <class T>
const RowLayout& Vector<T>::layout() const {
  return state_of(*this).layout;
}

template <class T>
View<const T> Vector<T>::read(Memory side) const& {
  return state_of(*this).entries.read(side);
}

template <class T>
View<T> Vector<T>::write(Memory side) & {
  return state_of(*this).entries.write(side);
}

template <class T>
View<T> Vector<T>::update(Memory side) & {
  return state_of(*this).entries.update(side);
}

template <class T>
void Vector<T>::fill(T value) {
  if (!detail::device_of(layout()).is_open()) {
    std::ranges::fill(write(), value);
    return;
  }
  T* x = detail::writing(*this);
  detail::pass(*this, {"VecSet", 0, 1}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index i : rows) x[i] = value;
  });
}

template <class T>
void Vector<T>::scale(T a) {
  T* x = detail::updating(*this);
  detail::pass(*this, {"VecScale", 1, 2}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index i : rows) x[i] *= a;
  });
}

template <class T>
void Vector<T>::axpy(T a, const Vector& x) {
  detail::combine("VecAXPY", *this, a, x, T{1}, *this);
}

template <class T>
void Vector<T>::aypx(T a, const Vector& x) {
  detail::combine("VecAYPX", *this, a, *this, T{1}, x);
}

template <class T>
void Vector<T>::pointwise_multiply(const Vector& x, const Vector& y) {
  detail::pointwise<false>(*this, x, y);
}

template <class T>
void Vector<T>::pointwise_divide(const Vector& x, const Vector& y) {
  detail::pointwise<true>(*this, x, y);
}

template <class T>
T Vector<T>::dot(const Vector& other) const {
  detail::Device& device = detail::device_of(layout());
  const detail::Buffer<T> dot(device, 1);
  const detail::Event event(device, "VecDot");
  detail::dot_on_device(*this, other, dot.data());
  return detail::fetch(device, dot.data());
}

template <class T>
Real<T> Vector<T>::norm() const {
  detail::Device& device = detail::device_of(layout());
  const detail::Buffer<detail::SumOfSquares<Real<T>>> squares(device, 1);
  const detail::Event event(device, "VecNorm");
  detail::norm_on_device(*this, squares.data());
  return detail::fetch(device, squares.data()).root();
}

template <class T>
std::uint64_t checksum(const Vector<T>& vector) {
  const std::span<const T> entries(detail::reading(vector), vector.layout().local_size());
  return detail::checksum(detail::device_of(vector.layout()), entries);
}

KRAIT_INSTANTIATE_CLASS(Vector)
KRAIT_INSTANTIATE_FUNCTION(checksum)
KRAIT_INSTANTIATE_FUNCTION(detail::require_operands)
KRAIT_INSTANTIATE_FUNCTION(detail::waxpy)
KRAIT_INSTANTIATE_FUNCTION(detail::copy_conjugates)
KRAIT_INSTANTIATE_FUNCTION(detail::divide_by_norm)
KRAIT_INSTANTIATE_FUNCTION(detail::normalize)
KRAIT_INSTANTIATE_FUNCTION(detail::fill_with_noise)

}  // namespace krait
