#include "near_null_space.hpp"

#include <petscdm.h>

#include <algorithm>

#include <krait/csr_matrix.hpp>

#include "gamg.hpp"
#include "listening.hpp"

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

void intercept(PC pc) { listen<copy_coordinates>(pc, "PCSetCoordinates_C"); }

template <class Items>
PetscErrorCode intercept_again(PetscObject pc, Items /*items*/, void* /*context*/) {
  return guarded("PCSetFromOptions_Coordinates", [&] { intercept(reinterpret_cast<PC>(pc)); });
}

PetscInt local_rows(Mat matrix) {
  PetscInt rows = 0;
  check(MatGetLocalSize(matrix, &rows, nullptr));
  return rows;
}

/// Whether the matrix has a displacement along each axis at each node, and nothing else.
bool has_rigid_motions(Mat matrix, Vec coordinates) {
  if (coordinates == nullptr) return false;
  const PetscInt dimensions = get(VecGetBlockSize, coordinates);
  return (dimensions == 2 || dimensions == 3) && dimensions == get(MatGetBlockSize, matrix) &&
         get(VecGetLocalSize, coordinates) == local_rows(matrix);
}

/// PETSc's gamg turns coordinates into vectors at once.
bool holds_vectors(PC pc, Mat matrix) {
  if (type_of(pc) != PCGAMG) return false;
  const PC_GAMG& gamg = gamg_of(pc);
  return gamg.data != nullptr && gamg.data_cell_cols > 1 &&
         gamg.data_sz == gamg.data_cell_cols * local_rows(matrix);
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
  // PCSetFromOptions() may yet give it another type, which brings its own method.
  const std::span handlers(as_object(pc)->optionhandler, as_object(pc)->noptionhandler);
  const decltype(handlers)::value_type handler = intercept_again;
  if (std::ranges::count(handlers, handler) == 0)
    check(PetscObjectAddOptionsHandler(as_object(pc), handler, nullptr, nullptr));
}

NearNullSpace::NearNullSpace(PC pc, Mat matrix) {
  Vec coordinates = attached_to<Vec>(pc, coordinates_name);
  if (!on_any_rank(matrix, !has_rigid_motions(matrix, coordinates))) {
    coordinates_ = coordinates;
  } else if (!on_any_rank(matrix, !holds_vectors(pc, matrix))) {
    gamg_ = pc;
  } else {
    space_ = get(MatGetNearNullSpace, matrix);
    if (space_ == nullptr && type_of(pc) != PCFIELDSPLIT) space_ = space_of_first_field(pc->dm);
  }
}

std::vector<Vector<Scalar>> NearNullSpace::vectors(const Context& context,
                                                   const RowLayout& layout) const {
  if (coordinates_ != nullptr)
    return rigid_body_modes(*Wrapped(context, layout, coordinates_, Access::read));
  if (gamg_ == nullptr) return vectors_of(context, layout, space_);

  const PC_GAMG& gamg = gamg_of(gamg_);
  std::vector<Vector<Scalar>> modes;
  for (PetscInt j = 0; j < gamg.data_cell_cols; ++j) {
    std::copy_n(gamg.data + (j * layout.local_size()), layout.local_size(),
                modes.emplace_back(layout).write().data());
  }
  return modes;
}

}  // namespace krait::petsc
