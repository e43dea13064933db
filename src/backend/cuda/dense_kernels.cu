#include <cublas_v2.h>
#include <cusolverDn.h>

#include <memory>

#include "backend/buffer.hpp"
#include "backend/cuda/dense_libraries.cuh"
#include "backend/cuda/small_inverse.cuh"
#include "backend/cuda/small_lu.cuh"
#include "backend/dense_kernels.hpp"
#include "backend/event.hpp"

namespace krait::detail {
namespace {

template <class... Arguments>
const DenseLibrary& load_once(CudaDevice& device, std::shared_ptr<const DenseLibrary>& library,
                              const char* event_name, const Arguments&... arguments) {
  if (library) return *library;
  const CudaDevice::Current current(device);
  const Event event(device, event_name, Event::whole_scope);
  library = std::make_shared<const DenseLibrary>(arguments...);
  return *library;
}

}  // namespace

const DenseLibrary& CudaDevice::cublas() {
  return load_once(*this, cublas_, "cuBLASInit", fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR),
                   CUBLAS_STATUS_ALLOC_FAILED, KRAIT_SYMBOL(cublasCreate_v2),
                   KRAIT_SYMBOL(cublasDestroy_v2), KRAIT_SYMBOL(cublasSetStream_v2));
}

const DenseLibrary& CudaDevice::cusolver() {
  return load_once(*this, cusolver_, "cuSolverInit",
                   fmt::format("libcusolver.so.{}", CUSOLVER_VER_MAJOR),
                   CUSOLVER_STATUS_ALLOC_FAILED, KRAIT_SYMBOL(cusolverDnCreate),
                   KRAIT_SYMBOL(cusolverDnDestroy), KRAIT_SYMBOL(cusolverDnSetStream));
}

namespace gpu {
namespace {

// The function of a library that takes T. Some have another name for complex scalars.
#define KRAIT_ROUTINE(library, real, complex)                                   \
  for_scalar<T>(KRAIT_SYMBOL(library##S##real), KRAIT_SYMBOL(library##D##real), \
                KRAIT_SYMBOL(library##C##complex), KRAIT_SYMBOL(library##Z##complex))
#define KRAIT_BLAS(name) KRAIT_ROUTINE(cublas, name, name)
#define KRAIT_SOLVER(name) KRAIT_ROUTINE(cusolverDn, name, name)

cublasOperation_t code(Transpose how) {
  if (how == Transpose::none) return CUBLAS_OP_N;
  return how == Transpose::plain ? CUBLAS_OP_T : CUBLAS_OP_C;
}

cublasFillMode_t code(Half half) {
  return half == Half::lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
}

/// A scalar on the host, aligned as cuBLAS's complex types are.
template <class T>
struct alignas(sizeof(T)) Aligned {
  T value;
};

template <class Function, class... Arguments>
void blas(CudaDevice& device, Symbol<Function> function, Arguments... arguments) {
  device.cublas().call(device.stream(), function, arguments...);
}

template <class Function, class... Arguments>
void solver(CudaDevice& device, Symbol<Function> function, Arguments... arguments) {
  device.cusolver().call(device.stream(), function, arguments...);
}

/// As much as `query` asks for, given these arguments.
template <class T, class Function, class... Arguments>
Buffer<T> workspace(CudaDevice& device, Symbol<Function> query, Arguments... arguments) {
  int size = 0;
  solver(device, query, arguments..., &size);
  return {device, static_cast<std::size_t>(std::max(size, 1))};
}

/// Room for an `info` that is of no use: the status tells of bad arguments, and the callers look
/// for zero pivots themselves.
Buffer<int> ignored_info(CudaDevice& device) { return {device, 1}; }

template <class T>
void execute(CudaDevice& device, const DenseProduct<T>& job) {
  const Aligned<T> alpha{job.alpha};
  const Aligned<T> beta{job.beta};
  if (job.suits_gemv()) {
    blas(device, KRAIT_BLAS(gemv_v2), code(job.of_a), job.a.rows, job.a.columns, &alpha.value,
         job.a.first, job.a.across, job.b.first, 1, &beta.value, job.c.first, 1);
    return;
  }
  blas(device, KRAIT_BLAS(gemm_v2), code(job.of_a), code(job.of_b), job.c.rows, job.c.columns,
       job.inner(), &alpha.value, job.a.first, job.a.across, job.b.first, job.b.across, &beta.value,
       job.c.first, job.c.across);
}

template <class T>
void execute(CudaDevice& device, const SymmetricProduct<T>& job) {
  const Aligned<T> alpha{job.alpha};
  const Aligned<T> beta{job.beta};
  blas(device, job.is_hermitian ? KRAIT_ROUTINE(cublas, symv_v2, hemv_v2) : KRAIT_BLAS(symv_v2),
       code(job.half), job.a.rows, &alpha.value, job.a.first, job.a.across, job.x, 1, &beta.value,
       job.y, 1);
}

template <class T>
void execute(CudaDevice& device, const SolveTriangle<T>& job) {
  const auto& [a, half, of_a, b, is_unit] = job;
  const cublasDiagType_t diagonal = is_unit ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
  if (b.columns == 1) {
    blas(device, KRAIT_BLAS(trsv_v2), code(half), code(of_a), diagonal, b.rows, a.first, a.across,
         b.first, 1);
    return;
  }
  const Aligned<T> one{T{1}};
  blas(device, KRAIT_BLAS(trsm_v2), CUBLAS_SIDE_LEFT, code(half), code(of_a), diagonal, b.rows,
       b.columns, &one.value, a.first, a.across, b.first, b.across);
}

template <class T>
void execute(CudaDevice& device, const FactorLu<T>& job) {
  const auto& [a, swaps] = job;
  if (a.rows <= SmallLu<T>::most_rows) {
    const auto n = static_cast<int>(a.rows);
    const int panels = ((n - 1) / SmallLu<T>::width) + 1;
    const int threads = (((n - 1) / warp_threads) + 1) * warp_threads;
    for (int stage = 0; stage <= panels; ++stage) {
      device.launch([&](const Launch& launch) {
        launch_blocks<SmallLu<T>::most_rows>(launch, panels, SmallLu<T>{job, stage}, threads);
      });
    }
    return;
  }
  const Buffer<T> work =
      workspace<T>(device, KRAIT_SOLVER(getrf_bufferSize), a.rows, a.columns, a.first, a.across);
  solver(device, KRAIT_SOLVER(getrf), a.rows, a.columns, a.first, a.across, work.data(), swaps,
         ignored_info(device).data());
}

template <class T>
void execute(CudaDevice& device, const SolveLu<T>& job) {
  const auto& [a, swaps, of_a, b] = job;
  solver(device, KRAIT_SOLVER(getrs), code(of_a), b.rows, b.columns, a.first, a.across, swaps,
         b.first, b.across, ignored_info(device).data());
}

template <class T>
void execute(CudaDevice& device, const InvertLu<T>& job) {
  const auto& [a, swaps, inverse] = job;
  if (a.rows == 0) return;
  if (a.rows > SmallInverse<T>::most_rows) {
    execute(device, SolveLu<T>{a, swaps, Transpose::none, inverse});
    return;
  }
  device.launch([&](const Launch& launch) {
    const auto n = static_cast<int>(job.factors.rows);
    launch_blocks<SmallInverse<T>::most_rows>(launch, n, SmallInverse<T>{job}, n);
  });
}

template <class T>
void execute(CudaDevice& device, const FactorCholesky<T>& job) {
  const auto& [a, failed] = job;
  const cublasFillMode_t half = code(Half::lower);
  const Buffer<T> work =
      workspace<T>(device, KRAIT_SOLVER(potrf_bufferSize), half, a.rows, a.first, a.across);
  solver(device, KRAIT_SOLVER(potrf), half, a.rows, a.first, a.across, work.data(), work.count(),
         failed);
}

template <class T>
void execute(CudaDevice& device, const FactorQr<T>& job) {
  const auto& [a, weights] = job;
  const Buffer<T> work =
      workspace<T>(device, KRAIT_SOLVER(geqrf_bufferSize), a.rows, a.columns, a.first, a.across);
  solver(device, KRAIT_SOLVER(geqrf), a.rows, a.columns, a.first, a.across, weights, work.data(),
         work.count(), ignored_info(device).data());
}

template <class T>
void execute(CudaDevice& device, const ApplyQ<T>& job) {
  const auto& [v, weights, is_adjoint, b] = job;

  const cublasOperation_t adjoint = is_complex<T> ? CUBLAS_OP_C : CUBLAS_OP_T;
  const cublasOperation_t of_q = is_adjoint ? adjoint : CUBLAS_OP_N;
  const Buffer<T> work = workspace<T>(
      device, KRAIT_ROUTINE(cusolverDn, ormqr_bufferSize, unmqr_bufferSize), CUBLAS_SIDE_LEFT, of_q,
      b.rows, b.columns, v.columns, v.first, v.across, weights, b.first, b.across);
  solver(device, KRAIT_ROUTINE(cusolverDn, ormqr, unmqr), CUBLAS_SIDE_LEFT, of_q, b.rows, b.columns,
         v.columns, v.first, v.across, weights, b.first, b.across, work.data(), work.count(),
         ignored_info(device).data());
}

template <class T>
void execute(CudaDevice& device, const FormQ<T>& job) {
  const auto& [v, weights] = job;

  const Buffer<T> work =
      workspace<T>(device, KRAIT_ROUTINE(cusolverDn, orgqr_bufferSize, ungqr_bufferSize), v.rows,
                   v.columns, v.columns, v.first, v.across, weights);
  solver(device, KRAIT_ROUTINE(cusolverDn, orgqr, ungqr), v.rows, v.columns, v.columns, v.first,
         v.across, weights, work.data(), work.count(), ignored_info(device).data());
}

}  // namespace

template <class Job>
void call_library(CudaDevice& device, const Job& job) {
  const CudaDevice::Current current(device);
  execute(device, job);
}

#define KRAIT_INSTANTIATE_JOB(Job) template void call_library(CudaDevice&, const Job&);
#define KRAIT_INSTANTIATE(T) KRAIT_FOR_EACH_DENSE_JOB(KRAIT_INSTANTIATE_JOB, T)
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace gpu
}  // namespace krait::detail
