#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>

#include <krait/complex.hpp>
#include <krait/layout.hpp>
#include <krait/types.hpp>
#include <krait/view.hpp>

namespace krait {

namespace detail {
template <class T>
struct VectorState;
}

/// A vector on the device, with a host copy that is made only when a view asks for it.
///
/// Copying a Vector copies its entries. All ranks must call dot() and norm() together.
template <class T>
class KRAIT_API Vector {
  static_assert(std::is_floating_point_v<Real<T>>,
                "a scalar is a double, a float, or a krait::Complex of either");

 public:
  /// With every entry set to `value`.
  explicit Vector(const RowLayout& layout, T value = T{});

  /// A vector whose entries on `side` are your own array, which must outlive it. Nothing is copied
  /// until the other side is wanted. While the vector lives, reach the array through its views;
  /// when it ends, the array holds the last values.
  static Vector wrap(const RowLayout& layout, std::span<T> entries, Memory side = Memory::host);

  Vector(const Vector& other);
  Vector(Vector&& other) noexcept;
  Vector& operator=(const Vector& other);
  Vector& operator=(Vector&& other) noexcept;
  ~Vector();

  const RowLayout& layout() const;

  /// The entries, copied to `side` first if they have changed on the other.
  View<const T> read(Memory side = Memory::host) const&;

  /// Room for new entries, all of which the caller must set. Never copies.
  View<T> write(Memory side = Memory::host) &;

  /// The entries, to read and to change.
  View<T> update(Memory side = Memory::host) &;

  void fill(T value);               ///< this = value
  void scale(T a);                  ///< this = a this
  void axpy(T a, const Vector& x);  ///< this = this + a x
  void aypx(T a, const Vector& x);  ///< this = a this + x

  /// Sets this[i] = x[i] y[i]. Either may be this vector.
  void pointwise_multiply(const Vector& x, const Vector& y);

  /// Sets this[i] = x[i] / y[i]. Either may be this vector.
  void pointwise_divide(const Vector& x, const Vector& y);

  /// The sum of this[i] conj(other[i]).
  T dot(const Vector& other) const;

  /// The 2-norm, without overflow or underflow on the way.
  Real<T> norm() const;

  // A view of a temporary would outlive it.
  void read(Memory side = Memory::host) const&& = delete;

 private:
  friend struct detail::Internals;
  explicit Vector(std::unique_ptr<detail::VectorState<T>> state);

  std::unique_ptr<detail::VectorState<T>> state_;
};

/// A hash of the bits of this rank's entries, computed on the device, to notice any change of them.
template <class T>
KRAIT_API std::uint64_t checksum(const Vector<T>& vector);

}  // namespace krait
