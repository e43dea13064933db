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

/// Clears CUDA's last error, which PETSc would take for its own.
void forget_error() { call_runtime("cudaGetLastError"); }

/// Pins one of the matrix's arrays. Returns `first`, or null if the array stays unpinned.
const void* pin(Mat matrix, const void* first, std::size_t bytes) {
  constexpr std::size_t least_bytes = std::size_t{8} << 20;
  constexpr unsigned read_only = 0x08;  // cudaHostRegisterReadOnly, which is the quickest to undo
  if (bytes < least_bytes) return nullptr;
  const bool is_pinned = call_runtime("cudaHostRegister", first, bytes, read_only);
  if (!is_pinned) forget_error();
  static_cast<void>(PetscInfo(matrix, "Krait %s %zu bytes for the upload\n",
                              is_pinned ? "has pinned" : "could not pin", bytes));
  return is_pinned ? first : nullptr;
}

}  // namespace

void PinnedArrays::Unpin::operator()(const void* first) const {
  if (!call_runtime("cudaHostUnregister", first)) forget_error();
}

PinnedArrays::PinnedArrays(Mat matrix, bool with_columns) {
  const PetscScalar* values = get(MatSeqAIJGetArrayRead, matrix);
  with_pattern(matrix, [&](PetscInt height, const PetscInt* offsets, const PetscInt* columns) {
    const auto entries = static_cast<std::size_t>(offsets[height]);
    values_.reset(pin(matrix, values, entries * sizeof(PetscScalar)));
    if (with_columns) columns_.reset(pin(matrix, columns, entries * sizeof(PetscInt)));
  });
  check(MatSeqAIJRestoreArrayRead(matrix, &values));
}

}  // namespace krait::petsc
