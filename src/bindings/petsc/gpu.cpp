#include "gpu.hpp"

#include <petscdevice.h>

#include <utility>

#include "internals/members.hpp"
#include "log_events.hpp"
#include "objects.hpp"
#include "pinned_arrays.hpp"

namespace krait::petsc {

// Before 3.20, PETSc does not tell its stream.
#if defined(PETSC_HAVE_CUDA) && PETSC_VERSION_GE(3, 20, 0)

namespace {

PetscDeviceContext current_device_context() {
  PetscDeviceContext current = nullptr;
  check(PetscDeviceContextGetCurrentContext(&current));
  return current;
}

bool has_own_stream() {
  void* handle = get(PetscDeviceContextGetStreamHandle, current_device_context());
  return *static_cast<CUstream_st**>(handle) != nullptr;
}

void wait_for_own_stream() { check(PetscDeviceContextSynchronize(current_device_context())); }

/// Has PETSc upload what the program has assembled on the host.
void bring_to_device(Mat matrix) {
  // PETSc uploads the columns only for a new pattern, which it may also have uploaded unasked.
  const PetscObjectState state = get(MatGetNonzeroState, matrix) + 1;  // the kept one starts as 0
  const bool is_new_pattern =
      std::exchange(kept_on<PetscObjectState>(matrix, "krait_nonzero_state"), state) != state;
  if (is_current_on_device(matrix)) return;
  const Logged logged(log_events.upload);
  // PETSc would narrow 64-bit columns in a copy of its own.
  const PinnedArrays pinned(matrix, is_new_pattern && sizeof(PetscInt) == sizeof(int));
  const PetscScalar* values = get(MatSeqAIJCUSPARSEGetArrayRead, matrix);
  check(MatSeqAIJCUSPARSERestoreArrayRead(matrix, &values));
}

}  // namespace

int petscs_gpu() {
  if (PetscDeviceInitialized(PETSC_DEVICE_CUDA) == PETSC_FALSE) return -1;
  PetscDevice device = get(PetscDeviceContextGetDevice, current_device_context());
  if (get(PetscDeviceGetType, device) != PETSC_DEVICE_CUDA) return -1;
  return static_cast<int>(get(PetscDeviceGetDeviceId, device));
}

std::optional<DeviceRows> device_rows(const Context& context, Mat matrix) {
  if (type_of(matrix) != MATSEQAIJCUSPARSE || get(MatBoundToCPU, matrix) == PETSC_TRUE ||
      !shares_gpu(context)) {
    return std::nullopt;
  }
  bring_to_device(matrix);
  // MatSeqAIJGetCSRAndMemType() would leave out the offsets of empty rows.
  DeviceRows lent;
  check(MatSeqAIJCUSPARSEGetIJ(matrix, PETSC_FALSE, &lent.offsets, &lent.columns));
  check(MatSeqAIJCUSPARSEGetArrayRead(matrix, &lent.values));
  const DeviceRows rows = lent;
  check(MatSeqAIJCUSPARSERestoreArrayRead(matrix, &lent.values));
  check(MatSeqAIJCUSPARSERestoreIJ(matrix, PETSC_FALSE, &lent.offsets, &lent.columns));
  wait_for_petsc(context);
  return rows;
}

#else

namespace {
bool has_own_stream() { return false; }
void wait_for_own_stream() {}
}  // namespace

int petscs_gpu() { return -1; }

std::optional<DeviceRows> device_rows(const Context& /*context*/, Mat /*matrix*/) {
  return std::nullopt;
}

#endif

bool shares_gpu(const Context& context) {
  return context.uses_cuda() && context.cuda_device() == petscs_gpu();
}

void wait_for_petsc(const Context& context) {
  if (shares_gpu(context) && has_own_stream()) wait_for_own_stream();
}

void wait_for_krait(const Context& context) {
  if (shares_gpu(context) && has_own_stream()) context.synchronize();
}

}  // namespace krait::petsc
