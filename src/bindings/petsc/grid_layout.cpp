#include "grid_layout.hpp"

#include <petscdmda.h>

#include <vector>

#include <krait/grid.hpp>

#include "objects.hpp"

namespace krait::petsc {

std::optional<RowLayout> grid_layout_of(const Context& context, Mat matrix) {
  DM dm = get(MatGetDM, matrix);
  if (dm == nullptr || type_of(dm) != DMDA) return std::nullopt;
  const DMDALocalInfo box = get(DMDAGetLocalInfo, dm);
  std::vector size{static_cast<int>(box.mx), static_cast<int>(box.my), static_cast<int>(box.mz)};
  size.resize(box.dim);
  const Grid grid(context, size, static_cast<int>(box.dof));

  PetscInt first = 0;
  PetscInt last = 0;
  check(MatGetOwnershipRange(matrix, &first, &last));
  const auto row_of = [&](PetscInt i, PetscInt j, PetscInt k) {
    return grid.first_row_of(static_cast<int>(i), static_cast<int>(j), static_cast<int>(k));
  };
  const bool has_same_box =
      grid.layout().first_row() == first && grid.layout().local_size() == last - first &&
      row_of(box.xs, box.ys, box.zs) == first &&
      row_of(box.xs + box.xm - 1, box.ys + box.ym - 1, box.zs + box.zm - 1) == last - box.dof;
  if (on_any_rank(matrix, !has_same_box)) return std::nullopt;
  return grid.layout();
}

}  // namespace krait::petsc
