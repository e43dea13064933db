#pragma once

// What needs a PETSc that was built with CUDA. With any other, nothing is on the GPU.

#include <petscmat.h>

#include <optional>

#include <krait/context.hpp>

namespace krait::petsc {

/// The number of the GPU that PETSc has opened, or -1.
int petscs_gpu();

/// Whether Krait can work in PETSc's device arrays.
bool shares_gpu(const Context& context);

/// The device arrays of a `seqaijcusparse` matrix. They are valid until its pattern changes.
struct DeviceRows {
  const int* offsets = nullptr;
  const int* columns = nullptr;
  const PetscScalar* values = nullptr;

  bool operator==(const DeviceRows&) const = default;
};

/// Nothing unless the matrix works on Krait's GPU. PETSc first brings the arrays up to date.
std::optional<DeviceRows> device_rows(const Context& context, Mat matrix);

// No getter of an array waits for the kernels that fill it. PETSc queues those on CUDA's default
// stream, which is ordered with Krait's. But if the program has given PETSc another stream, PETSc
// uses both, and then these two functions wait on the host.

/// Before Krait queues work on an array of PETSc's.
void wait_for_petsc(const Context& context);

/// Before PETSc has the array back.
void wait_for_krait(const Context& context);

}  // namespace krait::petsc
