#pragma once

// Not public API.

#include <array>

#include <krait/stencil.hpp>
#include <krait/types.hpp>

namespace krait::detail {

/// The box of grid points that one rank holds.
///
/// Its points are numbered from 0 with x fastest. The ghost points that touch its faces follow,
/// face by face in the star's order, which is also the order of the ranks that hold them.
struct Patch {
  using Star = std::array<Index, star_points>;

  std::array<int, 3> grid_size;
  std::array<int, 3> first;
  std::array<int, 3> size;
  Star first_ghost;  // of the face that each arm of the star crosses

  KRAIT_HOST_DEVICE Index points() const { return size[0] * size[1] * size[2]; }

  KRAIT_HOST_DEVICE std::array<int, 3> place(Index p) const {
    return {p % size[0], p / size[0] % size[1], p / size[0] / size[1]};
  }

  KRAIT_HOST_DEVICE GridPoint point(Index p) const {
    const auto [i, j, k] = place(p);
    return {.i = first[0] + i,
            .j = first[1] + j,
            .k = first[2] + k,
            .mx = grid_size[0],
            .my = grid_size[1],
            .mz = grid_size[2]};
  }

  /// The numbers of the points in the star about p, with -1 for those off the grid.
  KRAIT_HOST_DEVICE Star star(Index p) const {
    const std::array<int, 3> at = place(p);
    const std::array<Index, 3> stride{1, size[0], size[0] * size[1]};
    const std::array<Index, 3> in_face{at[1] + (size[1] * at[2]), at[0] + (size[0] * at[2]),
                                       at[0] + (size[0] * at[1])};
    Star star{};
    star[star_centre] = p;
    for (int axis = 0; axis < 3; ++axis) {
      for (int step = -1; step <= 1; step += 2) {
        const int arm = star_centre + (step * (axis + 1));
        const int to = at[axis] + step;
        if (first[axis] + to < 0 || first[axis] + to >= grid_size[axis]) {
          star[arm] = -1;
        } else if (to < 0 || to >= size[axis]) {
          star[arm] = first_ghost[arm] + in_face[axis];
        } else {
          star[arm] = p + (step * stride[axis]);
        }
      }
    }
    return star;
  }

  /// Where an arm's block of columns comes in a matrix row, whose columns are sorted.
  KRAIT_HOST_DEVICE static int block_position(const Star& star, int arm) {
    int before = 0;
    for (const Index other : star) before += other >= 0 && other < star[arm] ? 1 : 0;
    return before;
  }
};

}  // namespace krait::detail
