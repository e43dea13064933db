#pragma once

#include "backend/buffer.hpp"
#include "backend/kernels.hpp"

namespace krait::detail {

/// How some rows would lie in Slices, without their stored zeros. Slices with the same offsets, as
/// most of a stencil's have, share one copy of them. So do those with the same values, as where
/// coefficients are constant.
template <class T>
class SlicePlan {
 public:
  /// `block` must outlive it.
  SlicePlan(Device& device, const SparseRows<T>& block, Index columns);

  /// With the padding, and before any sharing.
  double entries() const { return entries_; }

  Index longest_row() const { return longest_row_; }
  Index reach() const { return reach_; }

  /// What a product reads, with offsets of that size.
  double bytes(std::size_t offset_bytes) const;

  /// Makes the arrays of the Slices, once.
  template <class Offset>
  void fill(Buffer<Slice>& slices, Buffer<Offset>& offsets, Buffer<T>& values);

 private:
  Device* device_;
  SparseRows<T> block_;
  Index columns_;
  int height_;
  Buffer<Slice> slices_;
  double entries_ = 0;
  Index longest_row_ = 0;
  Index reach_ = 0;
  std::size_t own_values_ = 0;
  std::size_t own_offsets_ = 0;
};

}  // namespace krait::detail
