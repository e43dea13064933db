#pragma once

#include <memory>
#include <span>
#include <vector>

#include "backend/buffer.hpp"
#include "vector/basis.hpp"

namespace krait::detail {

/// An orthonormal basis of a matrix's null space.
template <class T>
class NullSpace {
 public:
  /// Throws unless the vectors, of which there is at least one, are independent.
  NullSpace(const RowLayout& layout, std::span<const Vector<T>> vectors);

  const RowLayout& layout() const { return basis_[0].layout(); }

  /// Takes away x's part in the space.
  void remove_from(Vector<T>& x) const { remove_first(count_, x); }

  /// Sets `rest` to b without that part. It is zero if only rounding would be left.
  void copy_the_rest(const Vector<T>& b, Vector<T>& rest) const;

  /// The norm of that part. Waits for it.
  double size_of_part(const Vector<T>& x) const;

  /// Copies of the basis.
  std::vector<Vector<T>> vectors() const;

  std::shared_ptr<const NullSpace> conjugated() const;

 private:
  void remove_first(int count, Vector<T>& x) const;

  int count_;
  Basis<T> basis_;
  Buffer<T> parts_;
};

}  // namespace krait::detail
