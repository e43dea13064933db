#pragma once

#include "backend/cuda/cuda_device.hpp"

namespace krait::detail::gpu {

/// Pays for CUB's first call, which takes milliseconds and would otherwise fall within a solve.
void start_cub(CudaDevice& device);

}  // namespace krait::detail::gpu
