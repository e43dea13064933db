#include "near_null_space.hpp"

#include <petscdm.h>

#include <algorithm>
#include <utility>

#include <krait/csr_matrix.hpp>

#include "internals/gamg.hpp"
#include "listening.hpp"
#include "mesh.hpp"

namespace krait::petsc {
namespace {

constexpr const char* coordinates_name = "krait_coordinates";

void copy_coordinates(PC pc, PetscInt dimensions, PetscInt nodes, PetscReal* given) {
  const PetscInt size = given != nullptr ? dimensions * nodes : 0;
  OwnedVec kept;
  check(VecCreateSeq(PETSC_COMM_SELF, size, kept.address()));
  check(VecSetBlockSize(kept, dimensions));
  PetscScalar* entries = nullptr;
  check(VecGetArrayWrite(kept, &entries));
  std::copy_n(given, size, entries);
  check(VecRestoreArrayWrite(kept, &entries));
  check(PetscObjectCompose(as_object(pc), coordinates_name, as_object(kept.get())));
}

void intercept(PC pc) {
  listen<copy_coordinates>(pc, "PCSetCoordinates_C");
  keep_derivatives(pc);
}

template <class Items>
PetscErrorCode intercept_again(PetscObject pc, Items /*items*/, void* /*context*/) {
  return guarded("PCSetFromOptions_Coordinates", [&] { intercept(reinterpret_cast<PC>(pc)); });
}

PetscInt local_rows(Mat matrix) { return std::get<0>(get_all(MatGetLocalSize, matrix)); }

/// Whether the matrix has a displacement along each axis at each node, and nothing else.
bool has_rigid_motions(Mat matrix, Vec coordinates) {
  if (coordinates == nullptr) return false;
  const PetscInt dimensions = get(VecGetBlockSize, coordinates);
  return (dimensions == 2 || dimensions == 3) && dimensions == get(MatGetBlockSize, matrix) &&
         get(VecGetLocalSize, coordinates) == local_rows(matrix);
}

MatNullSpace space_of_first_field(DM dm) {
  if (dm == nullptr || get(DMGetNumFields, dm) == 0) return nullptr;
  PetscObject field = nullptr;
  check(DMGetField(dm, 0, nullptr, &field));
  return field != nullptr ? attached_to<MatNullSpace>(field, "nearnullspace") : nullptr;
}

}  // namespace

void keep_coordinates(PC pc) {
  intercept(pc);
  // PCSetFromOptions() may yet give the PC another type, which brings its own setter.
  if (!std::exchange(kept_on<bool>(pc, "krait_has_handler"), true))
    check(PetscObjectAddOptionsHandler(as_object(pc), intercept_again, nullptr, nullptr));
}

Vec coordinates_of(PC pc) { return attached_to<Vec>(pc, coordinates_name); }

NearNullSpace::NearNullSpace(PC pc, Mat matrix) {
  Vec coordinates = coordinates_of(pc);
  if (!on_any_rank(matrix, !has_rigid_motions(matrix, coordinates))) {
    coordinates_ = coordinates;
  } else if (!on_any_rank(matrix, modes_in_gamg(pc, local_rows(matrix)).empty())) {
    gamg_ = pc;
  } else {
    space_ = get(MatGetNearNullSpace, matrix);
    if (space_ == nullptr && type_of(pc) != PCFIELDSPLIT)
      space_ = space_of_first_field(get(PCGetDM, pc));
  }
}

std::vector<Vector<Scalar>> NearNullSpace::vectors(const Context& context,
                                                   const RowLayout& layout) const {
  if (coordinates_ != nullptr)
    return rigid_body_modes(*Wrapped(context, layout, coordinates_, Access::read));
  if (gamg_ == nullptr) return vectors_of(context, layout, space_);

  std::vector<Vector<Scalar>> modes;
  for (const std::span mode : modes_in_gamg(gamg_, layout.local_size()))
    std::ranges::copy(mode, modes.emplace_back(layout).write().data());
  return modes;
}

}  // namespace krait::petsc
