#pragma once

#include <array>
#include <vector>

#include <krait/detail/patch.hpp>

#include "core/partition.hpp"

namespace krait::detail {

/// A grid cut into a box for each rank. The ranks run through the boxes with x fastest.
class Decomposition {
 public:
  using Triple = std::array<int, 3>;

  /// Cuts so that the least surface lies between the boxes. Some are empty if ranks are too many.
  Decomposition(const Triple& grid_size, int ranks);

  const Triple& grid_size() const { return grid_size_; }
  int dimensions() const;

  /// The points in a rank's box. A double, since a grid that is asked for may be of any size.
  double points(int rank) const;

  int owner(const Triple& point) const;

  // These are for a grid whose boxes are known to be small enough to number.

  Patch patch(int rank) const;

  /// The points of all ranks, numbered box by box.
  Partition partition(int fields) const;

  /// A rank's ghost points in that numbering, which is also their order in its Patch.
  std::vector<GlobalIndex> ghost_points(int rank) const;

 private:
  Triple place_of(int rank) const;

  Triple grid_size_;
  Triple parts_;
  std::vector<Partition> cuts_;  // along each axis
};

}  // namespace krait::detail
