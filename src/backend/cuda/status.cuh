#pragma once

#include <cuda_runtime.h>

namespace krait::detail::gpu {

/// Throws an Error that explains `status`, unless it is success.
void check(cudaError_t status, const char* doing);

}  // namespace krait::detail::gpu
