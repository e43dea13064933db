#pragma once

// The driver loads a file's kernels when one of them is first used, which takes milliseconds for a
// group of files. A file that includes this is loaded when a GPU is opened, not within a solve.

#include "backend/cuda/cuda_device.hpp"

namespace krait::detail::gpu {

// NOLINTBEGIN(misc-use-anonymous-namespace): each file needs a kernel of its own
static __global__ void mark_file() {}
[[maybe_unused]] static const bool is_preloaded =
    CudaDevice::preload(reinterpret_cast<const void*>(mark_file));
// NOLINTEND(misc-use-anonymous-namespace)

}  // namespace krait::detail::gpu
