#pragma once

#include "backend/buffer.hpp"
#include "backend/kernels.hpp"

namespace krait::detail {

/// How some rows would lie in Slices. Slices with the same offsets, as most of a stencil's have,
/// share one copy of them.
template <class T>
class SlicePlan {
 public:
  /// `block` must outlive it. If it `compacts`, stored zeros are left out, and slices with the same
  /// values share them, as where coefficients are constant.
  SlicePlan(Device& device, const SparseRows<T>& block, Index columns, bool compacts);

  /// Whether the plan holds for any values, because it has found nothing to compact.
  bool suits_any_values() const { return zeros_ == 0 && stored_values() == entries_; }

  /// With the padding, and after any sharing.
  double stored_values() const { return static_cast<double>(own_values_); }
  double stored_offsets() const { return static_cast<double>(own_offsets_); }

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
  bool compacts_;
  Buffer<Slice> slices_;
  double entries_ = 0;
  GlobalIndex zeros_ = 0;
  Index longest_row_ = 0;
  Index reach_ = 0;
  std::size_t own_values_ = 0;
  std::size_t own_offsets_ = 0;
};

/// Puts the block's present values into slices whose plan suits any values.
template <class T>
void refill_slices(Device& device, const SparseRows<T>& block, const Buffer<Slice>& slices,
                   const Buffer<T>& values);

}  // namespace krait::detail
