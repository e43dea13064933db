#include "members.hpp"

#include <petsc/private/kspimpl.h>
#include <petsc/private/matimpl.h>
#include <petsc/private/pcasmimpl.h>

#include <utility>

#include "../objects.hpp"

namespace krait::petsc {

PetscObjectState state_of(Mat matrix) { return get(PetscObjectStateGet, as_object(matrix)); }
#ifdef PETSC_HAVE_CUDA
bool is_current_on_device(Mat matrix) { return PetscOffloadDevice(matrix->offloadmask); }
#endif

bool solves_transpose(KSP ksp) { return ksp->transpose_solve == PETSC_TRUE; }
PetscInt monitor_count(KSP ksp) { return ksp->numbermonitors; }
bool has_guess_object(KSP ksp) { return ksp->guess != nullptr; }
Destructor exchange_destructor(KSP ksp, Destructor destructor) {
  return std::exchange(ksp->ops->destroy, destructor);
}

bool is_set_up(PC pc) { return pc->setupcalled != decltype(pc->setupcalled){}; }
bool modifies_submatrices(PC pc) { return pc->modifysubmatrices != nullptr; }
PetscInt overlap_of(PC schwarz) { return static_cast<PC_ASM*>(schwarz->data)->overlap; }

// PETSc does not install the header of PC_Factor, whose first member is the factor matrix.
bool has_factor_matrix(PC factorization) {
  return *static_cast<Mat*>(factorization->data) != nullptr;
}

}  // namespace krait::petsc
