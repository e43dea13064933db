#include "grid/decomposition.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace krait::detail {
namespace {

using Triple = Decomposition::Triple;

/// Of two ways that are as good, this takes the one that cuts the slower axis, as PETSc does.
Triple choose_parts(const Triple& size, int ranks) {
  const auto cost = [&](const Triple& parts) {
    double busy_ranks = 1;
    double surface = 0;
    for (int axis = 0; axis < 3; ++axis) {
      busy_ranks *= std::min(parts[axis], size[axis]);
      surface += (parts[axis] - 1.0) * size[(axis + 1) % 3] * size[(axis + 2) % 3];
    }
    return std::pair(-busy_ranks, surface);
  };
  Triple best{1, 1, ranks};
  for (int x = 1; x <= ranks; ++x) {
    for (int y = 1; x * y <= ranks; ++y) {
      const Triple parts{x, y, ranks / (x * y)};
      if (ranks % (x * y) == 0 && cost(parts) < cost(best)) best = parts;
    }
  }
  return best;
}

/// The face of a patch that an arm of the star crosses.
struct Face {
  explicit Face(int arm)
      : axis(std::abs(arm - star_centre) - 1), step(arm < star_centre ? -1 : 1) {}

  /// 0 at the grid's edge.
  Index ghosts(const Patch& patch) const {
    const int beyond = patch.first[axis] + (step < 0 ? -1 : patch.size[axis]);
    const bool inside = patch.points() > 0 && beyond >= 0 && beyond < patch.grid_size[axis];
    return inside ? patch.points() / patch.size[axis] : 0;
  }

  int axis;
  int step;
};

}  // namespace

Decomposition::Decomposition(const Triple& grid_size, int ranks, int boxes)
    : grid_size_(grid_size),
      ranks_(ranks),
      stride_(ranks / boxes),
      parts_(choose_parts(grid_size, boxes)) {
  for (int axis = 0; axis < 3; ++axis) {
    cuts_.push_back(Partition::even(grid_size[axis], parts_[axis]));
  }
}

int Decomposition::dimensions() const {
  return static_cast<int>(std::ranges::count_if(grid_size_, [](int size) { return size > 1; }));
}

Triple Decomposition::place_of(int rank) const {
  const int box = rank / stride_;
  return {box % parts_[0], box / parts_[0] % parts_[1], box / parts_[0] / parts_[1]};
}

double Decomposition::points(int rank) const {
  if (!has_box(rank)) return 0;
  const Triple place = place_of(rank);
  double points = 1;
  for (int axis = 0; axis < 3; ++axis) points *= static_cast<double>(cuts_[axis].size(place[axis]));
  return points;
}

Patch Decomposition::patch(int rank) const {
  const Triple place = place_of(rank);
  Patch patch{.grid_size = grid_size_, .first = {}, .size = {}, .first_ghost = {}};
  for (int axis = 0; axis < 3 && has_box(rank); ++axis) {
    patch.first[axis] = static_cast<int>(cuts_[axis].first(place[axis]));
    patch.size[axis] = static_cast<int>(cuts_[axis].size(place[axis]));
  }
  Index next = patch.points();
  for (int arm = 0; arm < star_points; ++arm) {
    patch.first_ghost[arm] = next;
    if (arm != star_centre) next += Face(arm).ghosts(patch);
  }
  return patch;
}

Partition Decomposition::partition(int fields) const {
  std::vector<GlobalIndex> rows(ranks_);
  for (int rank = 0; GlobalIndex& count : rows) {
    count = static_cast<GlobalIndex>(points(rank++)) * fields;
  }
  return Partition(rows);
}

std::vector<GlobalIndex> Decomposition::ghost_points(int rank) const {
  const Patch own = patch(rank);
  const Partition boxes = partition(1);
  const Triple rank_stride{stride_, stride_ * parts_[0], stride_ * parts_[0] * parts_[1]};
  std::vector<GlobalIndex> ghosts;
  for (int arm = 0; arm < star_points; ++arm) {
    if (arm == star_centre) continue;
    const Face face(arm);
    const Index count = face.ghosts(own);
    if (count == 0) continue;

    // The ghosts are the near layer of the neighbour's box.
    const int neighbour = rank + (face.step * rank_stride[face.axis]);
    const Triple size = patch(neighbour).size;
    Patch layer{.grid_size = {}, .first = {}, .size = size, .first_ghost = {}};
    layer.size[face.axis] = 1;
    for (Index p = 0; p < count; ++p) {
      Triple at = layer.place(p);
      at[face.axis] = face.step < 0 ? size[face.axis] - 1 : 0;
      const Index in_box = at[0] + (size[0] * (at[1] + (size[1] * at[2])));
      ghosts.push_back(boxes.first(neighbour) + in_box);
    }
  }
  return ghosts;
}

}  // namespace krait::detail
