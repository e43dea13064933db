#pragma once

// Settings that PETSc does not tell, and that are overheard instead.

#include <petscksp.h>

#include <optional>
#include <string>

#include "given_options.hpp"

namespace krait::petsc {

/// From now on, the methods and PCs that have such settings are created with listeners.
void watch_constructors();

/// The method that -ksp_type krait has replaced. PETSc destroys that method's settings, such as its
/// restart, before the plug-in is called.
struct EarlierMethod {
  std::string type;  ///< Empty if there was none.
  Settings settings;
};

/// Valid only while PETSc changes the KSP's type.
EarlierMethod method_before(KSP ksp);

/// Whether PCFactorReorderForNonzeroDiagonal() has been called.
bool reorders_for_nonzero_diagonal(PC pc);

/// What PCFieldSplitSetSchurScale() has been given.
std::optional<PetscScalar> schur_scale_of(PC pc);

/// Makes modifies_pc() work, until the KSP gets another type.
void listen_for_pc_modifier(KSP ksp);

/// Whether the program has given the KSP a function that changes its PC at each iteration.
bool modifies_pc(KSP ksp);

}  // namespace krait::petsc
