#pragma once

#include <cstdint>

#include "backend/for_each.hpp"
#include "backend/kernels.hpp"

#ifdef __CUDACC__
#include "backend/cuda/arnoldi_kernel.cuh"
#endif

namespace krait::detail {

/// Whether the device can run the ArnoldiSteps that make `cycle` columns, and gains by it.
template <class T>
bool arnoldi_steps_fit([[maybe_unused]] Device& device,
                       [[maybe_unused]] const Slices<T, std::int16_t>& matrix, int cycle) {
  const bool is_short = cycle <= ArnoldiStep<T, T>::most_columns;
#ifdef __CUDACC__
  if (is_short && device.is_cuda()) {
    return gpu::arnoldi_step_fits<T, T>(as_cuda(device), matrix, cycle - 1);
  }
#endif
  return is_short;
}

/// Runs the step, and then `then` as for_each would, over the basis's columns and u. On a GPU both
/// are one launch.
template <class T, class Stored, class Then>
void run_then(Device& device, const ArnoldiStep<T, Stored>& job, const Then& then) {
#ifdef __CUDACC__
  if (device.is_cuda()) {
    gpu::launch_arnoldi_step(as_cuda(device), job, then);
    return;
  }
#endif
  cpu::execute(as_cpu(device), job);
  for_each(device, job.basis.count + 1, then);
}

}  // namespace krait::detail
