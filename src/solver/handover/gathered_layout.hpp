#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "backend/buffer.hpp"
#include "backend/rank_group.hpp"
#include "vector/vector.hpp"

namespace krait::detail {

/// Whether the owner has its members' rows one rank after another.
bool is_gathered_in_order(const RowLayout& layout);

/// A layout's rows, as the owners of the groups hold them. They are in the order that a program on
/// the owners alone would give them, so that a solve takes the same iterations as there.
/// All ranks must call each function together.
class GatheredLayout {
 public:
  /// `owners` is null on other ranks. A vector's entry has `scalar_bytes`.
  GatheredLayout(const RowLayout& spread, const std::shared_ptr<Runtime>& owners,
                 std::size_t scalar_bytes);

  /// False if an owner can't number its group's rows, or if they are a grid's and not its box.
  static bool is_possible(const RowLayout& spread);

  /// The rows of the members, one member after another.
  const Partition& shares() const { return shares_; }

  /// The gathered numbers of any rank's `rows`.
  std::vector<GlobalIndex> numbers_of(std::span<const GlobalIndex> rows) const;

  /// `own` is on the host. `whole` is on the owner's device, and null on other ranks.
  template <class T>
  void gather(const T* own, T* whole) const;

  template <class T>
  void scatter(const T* whole, T* own) const;

  // For the owner alone.

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
  const RowLayout& layout() const { return *layout_; }

  /// The local row of each row of the shares, on the device. Null if the rows keep their order.
  const Index* places() const { return places_.data(); }

 private:
  RowLayout spread_;  // first, since it keeps the device alive
  RankGroup* group_;
  Partition shares_;
  GlobalIndex first_ = 0;          // of the group's rows
  std::vector<Index> own_places_;  // of this rank's rows, among the group's

  std::optional<RowLayout> layout_;
  Buffer<Index> places_;
  Buffer<std::byte> room_;  // for a vector in the order of the shares
};

}  // namespace krait::detail
