#include "pinned_arrays.hpp"

#include <dlfcn.h>

#include <cstddef>

#include "entries.hpp"
#include "objects.hpp"

namespace krait::petsc {
namespace {

/// Calls the CUDA runtime that PETSc has loaded, and returns whether that succeeded.
template <class... Arguments>
bool call_runtime(const char* name, Arguments... arguments) {
  auto* const function = reinterpret_cast<int (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name));
  return function != nullptr && function(arguments...) == 0;
}

/// Returns `first` if it has pinned the array, and otherwise null.
const void* pin(const void* first, std::size_t bytes) {
  constexpr std::size_t least_bytes = std::size_t{8} << 20;
  constexpr unsigned read_only = 0x08;  // cudaHostRegisterReadOnly
  if (bytes < least_bytes) return nullptr;
  if (call_runtime("cudaHostRegister", first, bytes, read_only)) return first;
  call_runtime("cudaGetLastError");  // or PETSc would take the error for its own
  return nullptr;
}

}  // namespace

void PinnedArrays::Unpin::operator()(const void* first) const {
  call_runtime("cudaHostUnregister", first);
}

PinnedArrays::PinnedArrays(Mat matrix, bool with_columns) {
  const PetscScalar* values = get(MatSeqAIJGetArrayRead, matrix);
  with_pattern(matrix, [&](PetscInt height, const PetscInt* offsets, const PetscInt* columns) {
    const auto entries = static_cast<std::size_t>(offsets[height]);
    values_.reset(pin(values, entries * sizeof(PetscScalar)));
    if (with_columns) columns_.reset(pin(columns, entries * sizeof(PetscInt)));
  });
  check(MatSeqAIJRestoreArrayRead(matrix, &values));
}

}  // namespace krait::petsc
