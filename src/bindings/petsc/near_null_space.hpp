#pragma once

// The ways in which a program tells PETSc's multigrid of its near-null space.

#include <petscpc.h>

#include <vector>

#include "vectors.hpp"

namespace krait::petsc {

/// From now on the PC keeps what PCSetCoordinates() gives it, whatever its type, and the
/// derivatives that may come with that.
void keep_coordinates(PC pc);

/// This rank's, with a block for each node. Null if none were kept.
Vec coordinates_of(PC pc);

/// The near-null space of a PC and its matrix, which must outlive it.
class NearNullSpace {
 public:
  /// Collective.
  NearNullSpace(PC pc, Mat matrix);

  /// A number that changes with the vectors, and is 0 if there are none.
  PetscObjectId id() const { return id_of(coordinates_) + id_of(gamg_) + id_of(space_); }

  std::vector<Vector<Scalar>> vectors(const Context& context, const RowLayout& layout) const;

 private:
  // At most one of these is set.
  Vec coordinates_ = nullptr;
  PC gamg_ = nullptr;  // a gamg that got its coordinates before keep_coordinates()
  MatNullSpace space_ = nullptr;
};

}  // namespace krait::petsc
