#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include <krait/detail/patch.hpp>
#include <krait/grid.hpp>
#include <krait/layout.hpp>

#include "backend/runtime.hpp"
#include "grid/decomposition.hpp"
#include "matrix/pattern.hpp"
#include "vector/halo.hpp"

namespace krait::detail {

struct GridState {
  RowLayout layout;  // first, since it keeps the device alive
  Decomposition decomposition;
  int fields;
  Patch patch;
  std::vector<GlobalIndex> ghost_rows;
  std::shared_ptr<const HaloPlan> halo;

  mutable std::weak_ptr<const Pattern> pattern = {};  // shared by the grid's matrices
};

KRAIT_HOST_DEVICE inline bool is_on_boundary(const GridPoint& p) {
  const auto is_end = [](int place, int points) {
    return points > 1 && (place == 0 || place == points - 1);
  };
  return is_end(p.i, p.mx) || is_end(p.j, p.my) || is_end(p.k, p.mz);
}

/// The rows of a grid that is cut into that many boxes.
RowLayout grid_layout(const std::shared_ptr<Runtime>& runtime, const Decomposition::Triple& size,
                      int fields, int boxes);

/// The grid that a layout is of. All ranks must call it.
Grid grid_of(const RowLayout& layout);

/// A grid with the fields of that one, and another size and number of boxes. All ranks must call
/// it.
Grid grid_like(const RowLayout& layout, const Decomposition::Triple& size, int boxes);

/// Vectors and matrices on a grid.
struct Needs {
  int vectors;
  int matrices;
};

/// Throws unless each rank has room for them.
void require_memory(const Runtime& runtime, const Decomposition& decomposition, int fields,
                    std::size_t scalar_bytes, Needs needs);

/// A full block for each point of each star. All ranks must call it.
std::shared_ptr<const Pattern> star_pattern(const GridState& grid);

}  // namespace krait::detail
