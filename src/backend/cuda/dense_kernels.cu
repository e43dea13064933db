// cuSOLVER is loaded when it is first needed, so that a program starts at once, and without CUDA.

#include <cusolverDn.h>
#include <dlfcn.h>

#include <memory>
#include <string>
#include <type_traits>

#include "backend/buffer.hpp"
#include "backend/event.hpp"
#include "backend/kernels.hpp"
#include "core/errors.hpp"

namespace krait::detail {

class Cusolver {
 public:
  explicit Cusolver(const CudaDevice& device)
      : library_(dlopen(fmt::format("libcusolver.so.{}", CUSOLVER_VER_MAJOR).c_str(), RTLD_LAZY)) {
    if (library_ == nullptr) {
      fail(Error::Kind::device, "a direct solve on the GPU needs the CUDA toolkit's cuSOLVER: {}",
           dlerror());
    }
    cusolverDnHandle_t handle = nullptr;
    check(find<cusolverDnHandle_t*>("Create")(&handle), "Create");
    handle_ = Handle(handle, find<cusolverDnHandle_t>("Destroy"));
    call("SetStream", device.stream());
  }

  /// Calls cusolverDn`name` with the handle and arguments of exactly its parameters' types.
  template <class... Arguments>
  void call(const std::string& name, Arguments... arguments) const {
    check(find<cusolverDnHandle_t, Arguments...>(name)(handle_.get(), arguments...), name);
  }

 private:
  template <class... Parameters>
  using Function = cusolverStatus_t (*)(Parameters...);
  using Handle = std::unique_ptr<cusolverDnContext, Function<cusolverDnHandle_t>>;

  template <class... Parameters>
  Function<Parameters...> find(const std::string& name) const {
    void* address = dlsym(library_, ("cusolverDn" + name).c_str());
    if (address == nullptr) fail(Error::Kind::device, "cuSOLVER is of no use: {}", dlerror());
    return reinterpret_cast<Function<Parameters...>>(address);
  }

  static void check(cusolverStatus_t status, const std::string& name) {
    if (status == CUSOLVER_STATUS_SUCCESS) return;
    fail(status == CUSOLVER_STATUS_ALLOC_FAILED ? Error::Kind::out_of_memory : Error::Kind::device,
         "cusolverDn{} failed with status {}", name, static_cast<int>(status));
  }

  void* library_;  // never closed: it has registered kernels with the driver
  Handle handle_{nullptr, nullptr};
};

const Cusolver& CudaDevice::cusolver() {
  if (!cusolver_) {
    const Current current(*this);
    const Event event(*this, "cuSolverInit", Event::whole_scope);
    cusolver_ = std::make_shared<const Cusolver>(*this);
  }
  return *cusolver_;
}

namespace gpu {
namespace {

template <class T>
std::string routine(const char* name) {
  return std::string(std::is_same_v<T, double> ? "D" : "S") + name;
}

}  // namespace

// `info` reports only zero pivots, which the caller looks for, and what the status reports too.

template <class T>
void execute(CudaDevice& device, const DenseLu<T>& job) {
  const CudaDevice::Current current(device);
  const int n = job.order;
  int size = 0;
  device.cusolver().call(routine<T>("getrf_bufferSize"), n, n, job.matrix, n, &size);
  const Buffer<T> workspace(device, size);
  const Buffer<int> info(device, 1);
  device.cusolver().call(routine<T>("getrf"), n, n, job.matrix, n, workspace.data(), job.pivots,
                         info.data());
}

template <class T>
void execute(CudaDevice& device, const DenseSolve<T>& job) {
  const CudaDevice::Current current(device);
  const int n = job.factors.order;
  const T* factors = job.factors.matrix;
  const int* pivots = job.factors.pivots;
  const Buffer<int> info(device, 1);
  device.cusolver().call(routine<T>("getrs"), CUBLAS_OP_N, n, job.count, factors, n, pivots,
                         job.columns, n, info.data());
}

#define KRAIT_INSTANTIATE(T)                             \
  template void execute(CudaDevice&, const DenseLu<T>&); \
  template void execute(CudaDevice&, const DenseSolve<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace gpu
}  // namespace krait::detail
