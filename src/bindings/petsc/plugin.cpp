#include "bridge.hpp"
#include "contexts.hpp"
#include "log_events.hpp"
#include "unlisted_settings.hpp"

/// PETSc calls the function with this name when it loads libkrait_petsc.so.
// NOLINTNEXTLINE(readability-identifier-naming, misc-use-internal-linkage)
extern "C" KRAIT_API PetscErrorCode PetscDLLibraryRegister_krait_petsc() {
  using namespace krait::petsc;
  return guarded("PetscDLLibraryRegister_krait_petsc", [] {
    count_ranks_sharing_cores();
    register_log_events();
    watch_constructors();
    check(KSPRegister("krait", create_ksp));
    check(PCRegister("krait", create_pc));
  });
}
