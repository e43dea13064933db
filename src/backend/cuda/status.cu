#include "backend/cuda/status.cuh"

#include "core/errors.hpp"

namespace krait::detail::gpu {
namespace {

[[noreturn]] void fail_for_missing_code(cudaError_t status) {
  int number = 0;
  cudaDeviceProp gpu{};
  if (cudaGetDevice(&number) != cudaSuccess ||
      cudaGetDeviceProperties(&gpu, number) != cudaSuccess) {
    fail(Error::Kind::device, "this program has no code for the GPU");
  }
  fail(Error::Kind::device,
       "this program has no code that runs on the {0}, of architecture sm_{1}{2} ({3}). Build it "
       "with -DCMAKE_CUDA_ARCHITECTURES={1}{2}, or run it with -device cpu",
       static_cast<const char*>(gpu.name), gpu.major, gpu.minor, cudaGetErrorString(status));
}

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  static_cast<void>(cudaGetLastError());  // or the next launch would be blamed for it

  switch (status) {
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorUnsupportedPtxVersion:
    case cudaErrorJitCompilerNotFound:
    case cudaErrorJitCompilationDisabled:
      fail_for_missing_code(status);
    case cudaErrorLaunchTimeout:
      fail(Error::Kind::device,
           "a kernel was ended by the display's watchdog, so no result or timing is valid. Use a "
           "GPU that drives no display, a smaller problem, or -device cpu");
    case cudaErrorIllegalAddress:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorIllegalInstruction:
    case cudaErrorHardwareStackError:
    case cudaErrorAssert:
    case cudaErrorLaunchFailure:
      fail(Error::Kind::device,
           "a kernel failed on the GPU ({}), so no result or timing is valid. Run the program "
           "under compute-sanitizer to find the kernel",
           cudaGetErrorString(status));
    default:
      fail(status == cudaErrorMemoryAllocation ? Error::Kind::out_of_memory : Error::Kind::device,
           "CUDA failed while {}: {}", doing, cudaGetErrorString(status));
  }
}

}  // namespace krait::detail::gpu
