#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "grid/grid.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

/// The points in all of a patch's stars: each has itself, and each neighbour that is on the grid.
GlobalIndex count_blocks(const Patch& patch) {
  const GlobalIndex points = patch.points();
  GlobalIndex blocks = star_points * points;
  for (int axis = 0; axis < 3 && points > 0; ++axis) {
    const GlobalIndex face = points / patch.size[axis];
    if (patch.first[axis] == 0) blocks -= face;
    if (patch.first[axis] + patch.size[axis] == patch.grid_size[axis]) blocks -= face;
  }
  return blocks;
}

void fill(Pattern& pattern, const Patch& patch, int fields) {
  Device& device = device_of(pattern.shape.rows);
  Index* offsets = writing(pattern.offsets);
  Index* columns = writing(pattern.columns);
  scan_lengths(device, pattern.rows(), offsets, [=] KRAIT_HOST_DEVICE(Index row) {
    Index length = 0;
    for (const Index point : patch.star(row / fields)) length += point >= 0 ? fields : 0;
    return length;
  });
  for_each(device, pattern.rows(), [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      const Patch::Star star = patch.star(row / fields);
      for (int arm = 0; arm < star_points; ++arm) {
        if (star[arm] < 0) continue;
        const Index block = offsets[row] + (Patch::block_position(star, arm) * fields);
        for (int f = 0; f < fields; ++f) columns[block + f] = (star[arm] * fields) + f;
      }
    }
  });
}

}  // namespace

std::shared_ptr<const Pattern> star_pattern(const GridState& grid) {
  if (auto known = grid.pattern.lock()) return known;
  const Runtime& runtime = runtime_of(grid.layout);
  const Event event(*runtime.device, "DMCreateMat", Event::whole_scope);
  std::shared_ptr<Pattern> pattern;
  runtime.communicator->share_errors([&] {
    const GlobalIndex entries = count_blocks(grid.patch) * grid.fields * grid.fields;
    require_entries_fit(entries);
    pattern = std::make_shared<Pattern>(grid.layout, static_cast<Index>(entries), grid.ghost_rows);
    fill(*pattern, grid.patch, grid.fields);
  });
  pattern->complete();
  grid.pattern = pattern;
  return pattern;
}

}  // namespace krait::detail
