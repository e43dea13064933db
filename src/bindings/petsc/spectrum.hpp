#pragma once

// Krait's methods keep no Hessenberg matrix for a program to read. So when one asks for the
// spectrum of the preconditioned operator, PETSc's GMRES repeats the first steps of the last solve.

#include <petscksp.h>

#include <vector>

#include "bridge.hpp"

namespace krait::petsc {

struct Spectrum {
  PetscReal largest_singular_value = 0;
  PetscReal smallest_singular_value = 0;
  std::vector<PetscReal> real_parts;  ///< Of the eigenvalues.
  std::vector<PetscReal> imaginary_parts;
};

/// `task` is that of the KSP's last solve. Krait's preconditioner is built once more. Collective.
Spectrum estimate_spectrum(Task task, Settings own_options);

}  // namespace krait::petsc
