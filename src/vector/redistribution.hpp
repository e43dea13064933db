#pragma once

#include <any>
#include <memory>
#include <vector>

#include "vector/halo.hpp"

namespace krait::detail {

/// Brings to this rank the entries of a distributed array that it names, in the order that it names
/// them. All ranks must call the constructor and apply() together.
class Redistribution {
 public:
  /// In place of an index: that entry of the result is left alone.
  static constexpr Index none = -1;

  /// `wanted` has rows of `from`.
  Redistribution(const RowLayout& from, const Buffer<GlobalIndex>& wanted);

  /// to[i] = from[wanted[i]], or += if it `adds`, for arrays on the device.
  template <class T>
  void apply(const T* from, T* to, bool adds = false) const;

  /// The wanted rows that other ranks own, in rising order.
  const std::vector<GlobalIndex>& ghosts() const { return ghosts_; }

  /// Each wanted row as a local number: this rank's own from 0, and after them the ghosts.
  const Buffer<Index>& local_rows() const { return local_rows_; }

 private:
  RowLayout from_;  // first, since it keeps the device alive
  std::vector<GlobalIndex> ghosts_;
  Buffer<Index> local_rows_;
  std::shared_ptr<const HaloPlan> plan_;
  mutable std::any halo_;  // for the last type of entry, since one is slow to make
};

/// The distinct ones of `rows` that other ranks own, in rising order. Negative ones are left out.
std::vector<GlobalIndex> ghosts_among(const RowLayout& layout, const Buffer<GlobalIndex>& rows);

/// `rows` as local numbers, given those ghosts. A negative one becomes Redistribution::none.
Buffer<Index> to_local(const RowLayout& layout, const std::vector<GlobalIndex>& ghosts,
                       const Buffer<GlobalIndex>& rows);

}  // namespace krait::detail
