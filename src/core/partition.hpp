#pragma once

#include <algorithm>
#include <limits>
#include <numeric>
#include <vector>

#include <krait/types.hpp>

namespace krait::detail {

/// The most rows or entries on one rank. A GPU thread's last stride must not overflow an Index.
inline constexpr Index max_local_count = std::numeric_limits<Index>::max() - (1 << 24);

/// A split of 0, 1, 2, ... into consecutive parts, some of which may be empty.
class Partition {
 public:
  explicit Partition(const std::vector<GlobalIndex>& sizes) : starts_(sizes.size() + 1) {
    std::partial_sum(sizes.begin(), sizes.end(), starts_.begin() + 1);
  }

  /// The first parts take the remainder, as in PETSc.
  static Partition even(GlobalIndex total, int parts) {
    std::vector<GlobalIndex> sizes(parts, total / parts);
    for (GlobalIndex part = 0; part < total % parts; ++part) ++sizes[part];
    return Partition(sizes);
  }

  int parts() const { return static_cast<int>(starts_.size()) - 1; }
  GlobalIndex total() const { return starts_.back(); }
  GlobalIndex first(int part) const { return starts_[part]; }
  GlobalIndex size(int part) const { return starts_[part + 1] - starts_[part]; }

  int filled_parts() const {
    int count = 0;
    for (int part = 0; part < parts(); ++part) count += size(part) > 0 ? 1 : 0;
    return count;
  }

  int owner(GlobalIndex index) const {
    return static_cast<int>(std::ranges::upper_bound(starts_, index) - starts_.begin()) - 1;
  }

  bool operator==(const Partition&) const = default;

 private:
  std::vector<GlobalIndex> starts_;
};

}  // namespace krait::detail
