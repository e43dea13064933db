#include "grid/grid.hpp"

#include <array>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <krait/grid.hpp>

#include "core/errors.hpp"
#include "vector/layout.hpp"

namespace krait {
namespace detail {
namespace {

constexpr std::array size_options{"-da_grid_x", "-da_grid_y", "-da_grid_z"};

Decomposition::Triple read_size(const Options& options, const std::vector<int>& defaults) {
  if (defaults.empty() || defaults.size() > 3) {
    reject("a grid has 1 to 3 dimensions, but {} sizes were given", defaults.size());
  }
  Decomposition::Triple size{1, 1, 1};
  for (std::size_t axis = 0; axis < defaults.size(); ++axis) {
    if (defaults[axis] < 2) {
      reject("a grid needs at least 2 points in each direction, not {}", defaults[axis]);
    }
    size[axis] = options.integer(size_options[axis], defaults[axis],
                                 fmt::format("Grid points along {}", "xyz"[axis]), {.least = 2});
  }
  const int refinements =
      options.integer("-da_refine", 0, "Times to take each size m to 2 m - 1", {.least = 0});
  for (int& points : std::span(size).first(defaults.size())) {
    const double refined = std::ldexp(points - 1, refinements) + 1;
    if (refined > std::numeric_limits<int>::max()) {
      reject(
          "-da_refine {}: the grid would have {:.3g} points along one axis, and no memory holds "
          "that",
          refinements, refined);
    }
    points = static_cast<int>(refined);
  }
  return size;
}

RowLayout read_layout(const Context& context, const std::vector<int>& defaults, int fields) {
  if (fields < 1) reject("a grid needs at least 1 field, not {}", fields);
  const Decomposition::Triple size = read_size(context.options(), defaults);

  // The least that any solver needs. A NonlinearSolver checks again, for what it does need.
  constexpr int fewest_vectors = 4;
  require_memory(state_of(context), Decomposition(size, context.ranks()), fields, sizeof(float),
                 {.vectors = fewest_vectors, .matrices = 1});
  return grid_layout(Internals::pointer(context), size, fields, context.ranks());
}

}  // namespace

RowLayout grid_layout(const std::shared_ptr<Runtime>& runtime, const Decomposition::Triple& size,
                      int fields, int boxes) {
  const Communicator& ranks = *runtime->communicator;
  const Decomposition decomposition(size, ranks.size(), boxes);
  RowLayout layout = make_layout({.runtime = runtime,
                                  .partition = decomposition.partition(fields),
                                  .block_size = fields,
                                  .grid_size = size,
                                  .grid_boxes = boxes});
  if (ranks.size() == 1) return layout;

  LayoutState boxed = state_of(layout);
  boxed.natural_row = [patch = decomposition.patch(ranks.rank()), fields](Index row) {
    const GridPoint p = patch.point(row / fields);
    return ((p.i + (p.mx * (p.j + (GlobalIndex{p.my} * p.k)))) * fields) + (row % fields);
  };
  return make_layout(std::move(boxed));
}

Grid grid_of(const RowLayout& layout) {
  const Communicator& ranks = *runtime_of(layout).communicator;
  const Decomposition decomposition(state_of(layout).grid_size, ranks.size(),
                                    state_of(layout).grid_boxes);
  const int fields = state_of(layout).block_size;
  std::vector<GlobalIndex> ghost_rows;
  for (const GlobalIndex point : decomposition.ghost_points(ranks.rank())) {
    for (int field = 0; field < fields; ++field) ghost_rows.push_back((point * fields) + field);
  }
  auto halo = HaloPlan::for_ghosts(layout, ghost_rows);
  return Internals::make<Grid>(
      std::make_shared<const GridState>(GridState{.layout = layout,
                                                  .decomposition = decomposition,
                                                  .fields = fields,
                                                  .patch = decomposition.patch(ranks.rank()),
                                                  .ghost_rows = std::move(ghost_rows),
                                                  .halo = std::move(halo)}));
}

Grid grid_like(const RowLayout& layout, const Decomposition::Triple& size, int boxes) {
  return grid_of(grid_layout(state_of(layout).runtime, size, state_of(layout).block_size, boxes));
}

void require_memory(const Runtime& runtime, const Decomposition& decomposition, int fields,
                    std::size_t scalar_bytes, Needs needs) {
  const auto dimensions = static_cast<std::size_t>(decomposition.dimensions());
  const std::size_t row_entries = ((2 * dimensions) + 1) * fields;
  const std::size_t row_bytes = (needs.matrices * row_entries * (scalar_bytes + sizeof(Index))) +
                                (needs.vectors * scalar_bytes);
  const double needed =
      decomposition.points(runtime.communicator->rank()) * fields * static_cast<double>(row_bytes);
  runtime.communicator->share_errors([&] {
    const auto free =
        static_cast<double>(runtime.device->free_bytes()) / runtime.device->sharing_ranks;
    if (needed <= free) return;
    fail(Error::Kind::out_of_memory,
         "a grid of {} points needs at least {} of {} memory{}, and {} is free for it. Lower {} or "
         "-da_refine",
         fmt::join(std::span(decomposition.grid_size()).first(dimensions), " x "),
         readable_bytes(needed), runtime.device->is_cuda() ? "device" : "host",
         runtime.communicator->size() > 1 ? " on one rank" : "", readable_bytes(free),
         fmt::join(std::span(size_options).first(dimensions), ", "));
  });
}

}  // namespace detail

using detail::state_of;

Grid::Grid(const Context& context, const std::vector<int>& size, int fields)
    : Grid(detail::grid_of(detail::read_layout(context, size, fields))) {}

int Grid::size(int axis) const {
  if (axis < 0 || axis > 2) detail::reject("a grid's axes are 0, 1 and 2, not {}", axis);
  return state_of(*this).patch.grid_size[axis];
}

int Grid::fields() const { return state_of(*this).fields; }

const RowLayout& Grid::layout() const { return state_of(*this).layout; }

GlobalIndex Grid::first_row_of(int i, int j, int k) const {
  const detail::GridState& grid = state_of(*this);
  const detail::Decomposition::Triple at{i, j, k};
  for (int axis = 0; axis < 3; ++axis) {
    if (at[axis] < 0 || at[axis] >= size(axis))
      detail::reject("the grid has no point ({}, {}, {})", i, j, k);
  }
  return grid.decomposition.numbering()(at) * grid.fields;
}

GridPoint Grid::point(Index local_point) const {
  const detail::Patch& patch = state_of(*this).patch;
  if (local_point < 0 || local_point >= patch.points()) {
    detail::reject("this rank has {} grid points, so no point {}", patch.points(), local_point);
  }
  return patch.point(local_point);
}

}  // namespace krait
