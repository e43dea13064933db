#include <cublas_v2.h>
#include <cusolverDn.h>

#include <memory>
#include <string>
#include <type_traits>

#include "backend/buffer.hpp"
#include "backend/cuda/dense_libraries.cuh"
#include "backend/cuda/status.cuh"
#include "backend/event.hpp"
#include "backend/kernels.hpp"

namespace krait::detail {
namespace {

const DenseLibrary& load_once(CudaDevice& device, std::shared_ptr<const DenseLibrary>& library,
                              const char* event_name, const DenseLibrary::Names& names) {
  if (library) return *library;
  const CudaDevice::Current current(device);
  const Event event(device, event_name, Event::whole_scope);
  library = std::make_shared<const DenseLibrary>(names);
  return *library;
}

}  // namespace

const DenseLibrary& CudaDevice::cublas() {
  return load_once(*this, cublas_, "cuBLASInit",
                   {fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR), "cublas", "_v2"});
}

const DenseLibrary& CudaDevice::cusolver() {
  return load_once(*this, cusolver_, "cuSolverInit",
                   {fmt::format("libcusolver.so.{}", CUSOLVER_VER_MAJOR), "cusolverDn", ""});
}

namespace gpu {
namespace {

/// Up to this order cuBLAS's batched routines take a few milliseconds, where cuSOLVER's take tens
/// to load their kernels.
constexpr int largest_batched_order = 256;

template <class T>
std::string routine(const char* name) {
  return std::string(std::is_same_v<T, double> ? "D" : "S") + name;
}

template <class T>
struct Store {
  T** place;
  T* matrix;

  __device__ void operator()() const { *place = matrix; }
};

template <class T>
Buffer<T*> batch_of_one(CudaDevice& device, T* matrix) {
  Buffer<T*> batch(device, 1);
  device.launch(
      [&](const Launch& launch) { launch_blocks<1>(launch, 1, Store<T>{batch.data(), matrix}); });
  return batch;
}

}  // namespace

// `info` reports only zero pivots, which the caller looks for, and what the status reports too.

template <class T>
void execute(CudaDevice& device, const DenseLu<T>& job) {
  const CudaDevice::Current current(device);
  const int n = job.order;
  const Buffer<int> info(device, 1);
  if (n <= largest_batched_order) {
    device.cublas().call(device.stream(), routine<T>("getrfBatched"), n,
                         batch_of_one(device, job.matrix).data(), n, job.pivots, info.data(), 1);
    return;
  }
  int size = 0;
  device.cusolver().call(device.stream(), routine<T>("getrf_bufferSize"), n, n, job.matrix, n,
                         &size);
  const Buffer<T> workspace(device, size);
  device.cusolver().call(device.stream(), routine<T>("getrf"), n, n, job.matrix, n,
                         workspace.data(), job.pivots, info.data());
}

template <class T>
void execute(CudaDevice& device, const DenseInverse<T>& job) {
  const CudaDevice::Current current(device);
  const auto [n, factors, pivots] = job.factors;
  const Buffer<int> info(device, 1);
  if (n > largest_batched_order) {
    device.cusolver().call(device.stream(), routine<T>("getrs"), CUBLAS_OP_N, n, job.count, factors,
                           n, pivots, job.columns, n, info.data());
    return;
  }
  const Buffer<T> inverse(device, n * n);
  device.cublas().call(device.stream(), routine<T>("getriBatched"), n,
                       batch_of_one(device, factors).data(), n, pivots,
                       batch_of_one(device, inverse.data()).data(), n, info.data(), 1);
  check(cudaMemcpyAsync(job.columns, inverse.data() + (job.first * n), sizeof(T) * job.count * n,
                        cudaMemcpyDeviceToDevice, device.stream()),
        "copying an inverse");
}

#define KRAIT_INSTANTIATE(T)                             \
  template void execute(CudaDevice&, const DenseLu<T>&); \
  template void execute(CudaDevice&, const DenseInverse<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace gpu
}  // namespace krait::detail
