#include "grid_layout.hpp"

#include <petscdmda.h>

#include <array>
#include <string>
#include <vector>

#include <krait/grid.hpp>

#include "objects.hpp"

namespace krait::petsc {
namespace {

/// The options that divide a DMDA as that grid is divided. Collective.
std::string division_of(const Grid& grid, PetscInt dimensions, MPI_Comm ranks) {
  std::array<int, 3> boxes{};  // along each axis, counted on the edges that meet at the origin
  if (grid.layout().local_size() > 0) {
    const GridPoint first = grid.point(0);
    boxes = {static_cast<int>(first.j + first.k == 0), static_cast<int>(first.i + first.k == 0),
             static_cast<int>(first.i + first.j == 0)};
  }
  MPI_Allreduce(MPI_IN_PLACE, boxes.data(), 3, MPI_INT, MPI_SUM, ranks);
  std::string options;
  for (PetscInt axis = 0; axis < dimensions; ++axis)
    options += std::string(" -da_processors_") + "xyz"[axis] + ' ' + std::to_string(boxes[axis]);
  return options;
}

}  // namespace

std::optional<RowLayout> grid_layout_of(const Context& context, Mat matrix) {
  DM dm = get(MatGetDM, matrix);
  if (dm == nullptr || type_of(dm) != DMDA) return std::nullopt;
  const DMDALocalInfo box = get(DMDAGetLocalInfo, dm);
  std::vector size{static_cast<int>(box.mx), static_cast<int>(box.my), static_cast<int>(box.mz)};
  size.resize(box.dim);
  const Grid grid(context, size, static_cast<int>(box.dof));

  const auto [first, last] = get_all(MatGetOwnershipRange, matrix);
  const auto row_of = [&](PetscInt i, PetscInt j, PetscInt k) {
    return grid.first_row_of(static_cast<int>(i), static_cast<int>(j), static_cast<int>(k));
  };
  const bool has_same_box =
      grid.layout().first_row() == first && grid.layout().local_size() == last - first &&
      row_of(box.xs, box.ys, box.zs) == first &&
      row_of(box.xs + box.xm - 1, box.ys + box.ym - 1, box.zs + box.zm - 1) == last - box.dof;
  if (on_any_rank(matrix, !has_same_box)) {
    throw Error(Error::Kind::bad_input,
                "mg needs the DMDA to be divided evenly, and as by PETSc's options" +
                    division_of(grid, box.dim, communicator_of(matrix)));
  }
  return grid.layout();
}

}  // namespace krait::petsc
