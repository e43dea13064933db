#pragma once

// What a program tells hypre's ams and ads of its mesh.

#include <petscpc.h>

#include <krait/linear_solver.hpp>

#include "mirrored_matrix.hpp"

namespace krait::petsc {

/// From now on the PC keeps what PCHYPRESetDiscreteGradient() and PCHYPRESetDiscreteCurl() give it,
/// whatever its type.
void keep_derivatives(PC pc);

/// Whether the PC has been given a gradient with entries, and coordinates.
bool has_mesh(PC pc);

/// A solver's copy of the mesh that a PC has been given.
class MirroredMesh {
 public:
  /// Hands the solver what is new. Collective.
  void update(const Context& context, PC pc, LinearSolver<Scalar>& solver);

 private:
  MirroredMatrix gradient_{MirroredMatrix::Use()};
  MirroredMatrix curl_{MirroredMatrix::Use()};
  PetscObjectId coordinates_ = 0;
};

}  // namespace krait::petsc
