#pragma once

#include <memory>
#include <span>

#include "backend/buffer.hpp"
#include "vector/basis.hpp"

namespace krait::detail {

/// An orthonormal basis of the vectors that a matrix takes to zero.
template <class T>
class NullSpace {
 public:
  /// Throws unless the vectors, of which there is at least one, are independent.
  NullSpace(const RowLayout& layout, std::span<const Vector<T>> vectors);

  const RowLayout& layout() const { return basis_[0].layout(); }

  /// Takes away x's part in the space.
  void remove_from(Vector<T>& x) const { remove_first(count_, x); }

  std::shared_ptr<const NullSpace> conjugated() const;

 private:
  void remove_first(int count, Vector<T>& x) const;

  int count_;
  Basis<T> basis_;
  Buffer<T> parts_;
};

}  // namespace krait::detail
