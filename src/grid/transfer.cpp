#include "grid/transfer.hpp"

#include <algorithm>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "matrix/entry_list.hpp"

namespace krait::detail {
namespace {

/// The width of a nested grid's last cell, counted in the finer grid's cells.
KRAIT_HOST_DEVICE double last_width(int fine_points, int coarse_points, double fine_last_cell) {
  return fine_points - 2 + fine_last_cell - (2 * (coarse_points - 2));
}

/// The one or two points of another grid that a point lies on or between, along one axis.
struct Bracket {
  KRAIT_HOST_DEVICE Bracket(int place, int points, int other_points, const Spacing& spacing,
                            int axis) {
    if (place == points - 1) {
      first = points > 1 ? other_points - 1 : 0;
    } else if (!spacing.is_nested || points == other_points) {
      const GlobalIndex scaled = GlobalIndex{place} * (other_points - 1);
      first = static_cast<int>(scaled / (points - 1));
      beyond = static_cast<double>(scaled % (points - 1)) / (points - 1);
    } else if (points < other_points) {
      first = 2 * place;
    } else {
      first = std::min(place / 2, other_points - 2);
      const double width = first + 2 < other_points
                               ? 2
                               : last_width(points, other_points, spacing.last_cell_widths[axis]);
      beyond = (place - (2 * first)) / width;
    }
  }

  KRAIT_HOST_DEVICE int count() const { return beyond > 0 ? 2 : 1; }
  KRAIT_HOST_DEVICE double weight(int k) const { return k == 0 ? 1 - beyond : beyond; }

  int first = 0;
  double beyond = 0;  // the first, in its grid's spacings
};

struct Cell {
  KRAIT_HOST_DEVICE Cell(const GridPoint& p, const Decomposition::Triple& other,
                         const Spacing& spacing)
      : x(p.i, p.mx, other[0], spacing, 0),
        y(p.j, p.my, other[1], spacing, 1),
        z(p.k, p.mz, other[2], spacing, 2) {}

  KRAIT_HOST_DEVICE int corners() const { return x.count() * y.count() * z.count(); }

  Bracket x;
  Bracket y;
  Bracket z;
};

struct ByAxis {
  std::array<double, 3> sums{};

  KRAIT_HOST_DEVICE ByAxis operator+(const ByAxis& other) const {
    return {{sums[0] + other.sums[0], sums[1] + other.sums[1], sums[2] + other.sums[2]}};
  }
};

}  // namespace

std::array<double, 3> nested_last_cell_widths(const Grid& coarse, const Grid& fine,
                                              const Spacing& spacing) {
  std::array<double, 3> last = spacing.last_cell_widths;
  for (int axis = 0; axis < 3; ++axis) {
    if (coarse.size(axis) < fine.size(axis))
      last[axis] = last_width(fine.size(axis), coarse.size(axis), last[axis]) / 2;
  }
  return last;
}

template <class T>
std::shared_ptr<SparseMatrix<T>> interpolation(const Grid& from, const Grid& to,
                                               const Spacing& spacing) {
  Device& device = device_of(to.layout());
  const Event event(device, "DMCreateInterp", Event::whole_scope);
  const Patch patch = state_of(to).patch;
  const BoxNumbering sources = state_of(from).decomposition.numbering();
  const int fields = to.fields();
  const Index rows = to.layout().local_size();
  const GlobalIndex first_row = to.layout().first_row();

  const Buffer<Index> offsets(device, rows + 1);
  const Index* starts = offsets.data();
  const EntryList<T> entries(
      device, scan_lengths(device, rows, offsets.data(), [=] KRAIT_HOST_DEVICE(Index row) {
        return Cell(patch.point(row / fields), sources.grid_size, spacing).corners();
      }));
  const auto write = entries.writer();
  for_each(device, rows, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index row : range) {
      const Cell cell(patch.point(row / fields), sources.grid_size, spacing);
      for (int corner = 0; corner < cell.corners(); ++corner) {
        const int i = corner % cell.x.count();
        const int j = corner / cell.x.count() % cell.y.count();
        const int k = corner / cell.x.count() / cell.y.count();
        const GlobalIndex point = sources({cell.x.first + i, cell.y.first + j, cell.z.first + k});
        write(starts[row] + corner, first_row + row, (point * fields) + (row % fields),
              static_cast<T>(cell.x.weight(i) * cell.y.weight(j) * cell.z.weight(k)));
      }
    }
  });
  return entries.assemble({to.layout(), from.layout()});
}

template <class T>
std::array<double, 3> couplings(const SparseMatrix<T>& matrix) {
  const LayoutState& layout = state_of(matrix.shape().rows);
  Communicator& ranks = *layout.runtime->communicator;
  const Patch patch = Decomposition(layout.grid_size, ranks.size()).patch(ranks.rank());
  const int fields = layout.block_size;
  const SparseRows<T> block = matrix.local_block();
  auto total =
      reduce<ByAxis>(*layout.runtime->device, block.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        ByAxis part;
        for (const Index row : rows) {
          if (is_on_boundary(patch.point(row / fields))) continue;
          const std::array<int, 3> here = patch.place(row / fields);
          for (Index p = block.begins[row]; p < block.ends[row]; ++p) {
            if ((block.columns[p] - row) % fields != 0) continue;
            const std::array<int, 3> there = patch.place(block.columns[p] / fields);
            for (int axis = 0; axis < 3; ++axis) {
              part.sums[axis] +=
                  magnitude(block.values[p]) * squared_magnitude<double>(there[axis] - here[axis]);
            }
          }
        }
        return part;
      });
  ranks.sum(std::as_writable_bytes(std::span(total.sums)), Communicator::Precision::full);
  return total.sums;
}

KRAIT_INSTANTIATE_FUNCTION(interpolation)
KRAIT_INSTANTIATE_FUNCTION(couplings)

}  // namespace krait::detail
