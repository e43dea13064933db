#pragma once

#include <array>
#include <vector>

#include <krait/detail/patch.hpp>

#include "core/partition.hpp"

namespace krait::detail {

/// Numbers a grid's points box by box, on either back end.
struct BoxNumbering {
  std::array<int, 3> grid_size;
  std::array<int, 3> parts;

  KRAIT_HOST_DEVICE GlobalIndex operator()(const std::array<int, 3>& point) const {
    GlobalIndex before_box = 0;
    GlobalIndex in_box = 0;
    GlobalIndex layer = 1;  // the points of the grid, and of the box, that share this coordinate
    GlobalIndex box_layer = 1;
    for (int axis = 0; axis < 3; ++axis) {
      const auto [first, size] = cut_around(point[axis], grid_size[axis], parts[axis]);
      before_box = (before_box * size) + (first * layer);
      in_box += (point[axis] - first) * box_layer;
      layer *= grid_size[axis];
      box_layer *= size;
    }
    return before_box + in_box;
  }

  /// The start and the size of the part of Partition::even() that holds `place`.
  KRAIT_HOST_DEVICE static std::array<int, 2> cut_around(int place, int total, int count) {
    const int size = total / count;
    const int in_larger_parts = (total % count) * (size + 1);
    if (place < in_larger_parts) return {place - (place % (size + 1)), size + 1};
    return {place - ((place - in_larger_parts) % size), size};
  }
};

/// A grid cut into a box for each rank. The ranks run through the boxes with x fastest.
class Decomposition {
 public:
  using Triple = std::array<int, 3>;

  /// Cuts so that the least surface lies between the boxes. Some are empty if ranks are too many.
  Decomposition(const Triple& grid_size, int ranks) : Decomposition(grid_size, ranks, ranks) {}

  /// With fewer boxes than ranks, the boxes go to evenly spaced ranks.
  Decomposition(const Triple& grid_size, int ranks, int boxes);

  int boxes() const { return parts_[0] * parts_[1] * parts_[2]; }

  const Triple& grid_size() const { return grid_size_; }
  int dimensions() const;

  /// The points in a rank's box. A double, since a grid that is asked for may be of any size.
  double points(int rank) const;

  BoxNumbering numbering() const { return {.grid_size = grid_size_, .parts = parts_}; }

  // These are for a grid whose boxes are known to be small enough to number.

  Patch patch(int rank) const;

  /// The points of all ranks, numbered box by box.
  Partition partition(int fields) const;

  /// A rank's ghost points in that numbering, which is also their order in its Patch.
  std::vector<GlobalIndex> ghost_points(int rank) const;

 private:
  bool has_box(int rank) const { return rank % stride_ == 0 && rank / stride_ < boxes(); }
  Triple place_of(int rank) const;

  Triple grid_size_;
  int ranks_;
  int stride_;  // from one rank that has a box to the next
  Triple parts_;
  std::vector<Partition> cuts_;  // along each axis
};

}  // namespace krait::detail
