#include <cublas_v2.h>
#include <cusolverDn.h>

#include <memory>
#include <string>

#include "backend/buffer.hpp"
#include "backend/cuda/dense_libraries.cuh"
#include "backend/dense_kernels.hpp"
#include "backend/event.hpp"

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
                   {fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR), "cublas", "_v2",
                    CUBLAS_STATUS_ALLOC_FAILED});
}

const DenseLibrary& CudaDevice::cusolver() {
  return load_once(*this, cusolver_, "cuSolverInit",
                   {fmt::format("libcusolver.so.{}", CUSOLVER_VER_MAJOR), "cusolverDn", "",
                    CUSOLVER_STATUS_ALLOC_FAILED});
}

namespace gpu {
namespace {

/// Up to this order cuBLAS's batched routines take a few milliseconds, where cuSOLVER's take tens
/// to load their kernels.
constexpr int largest_batched_order = 256;

template <class T>
std::string routine(const char* name) {
  const char* letters = is_complex<T> ? "CZ" : "SD";
  return fmt::format("{}{}", letters[is_single<T> ? 0 : 1], name);
}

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

template <class T, class... Arguments>
void blas(CudaDevice& device, const char* name, Arguments... arguments) {
  device.cublas().call(device.stream(), routine<T>(name), arguments...);
}

template <class T, class... Arguments>
void solver(CudaDevice& device, const std::string& name, Arguments... arguments) {
  device.cusolver().call(device.stream(), routine<T>(name.c_str()), arguments...);
}

/// For the routine `name`, whose query takes these arguments.
template <class T, class... Arguments>
Buffer<T> workspace(CudaDevice& device, const std::string& name, Arguments... arguments) {
  int size = 0;
  solver<T>(device, name + "_bufferSize", arguments..., &size);
  return {device, static_cast<std::size_t>(std::max(size, 1))};
}

/// Room for an `info` that is of no use: the status tells of bad arguments, and the callers look
/// for zero pivots themselves.
Buffer<int> ignored_info(CudaDevice& device) { return {device, 1}; }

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

template <class T>
void execute(CudaDevice& device, const DenseProduct<T>& job) {
  const Aligned<T> alpha{job.alpha};
  const Aligned<T> beta{job.beta};
  if (job.suits_gemv()) {
    blas<T>(device, "gemv_v2", code(job.of_a), job.a.rows, job.a.columns, &alpha, job.a.first,
            job.a.across, job.b.first, 1, &beta, job.c.first, 1);
    return;
  }
  blas<T>(device, "gemm_v2", code(job.of_a), code(job.of_b), job.c.rows, job.c.columns, job.inner(),
          &alpha, job.a.first, job.a.across, job.b.first, job.b.across, &beta, job.c.first,
          job.c.across);
}

template <class T>
void execute(CudaDevice& device, const SymmetricProduct<T>& job) {
  const Aligned<T> alpha{job.alpha};
  const Aligned<T> beta{job.beta};
  blas<T>(device, is_complex<T> && job.is_hermitian ? "hemv_v2" : "symv_v2", code(job.half),
          job.a.rows, &alpha, job.a.first, job.a.across, job.x, 1, &beta, job.y, 1);
}

template <class T>
void execute(CudaDevice& device, const SolveTriangle<T>& job) {
  const auto& [a, half, of_a, b, is_unit] = job;
  const cublasDiagType_t diagonal = is_unit ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
  if (b.columns == 1) {
    blas<T>(device, "trsv_v2", code(half), code(of_a), diagonal, b.rows, a.first, a.across, b.first,
            1);
    return;
  }
  const Aligned<T> one{T{1}};
  blas<T>(device, "trsm_v2", CUBLAS_SIDE_LEFT, code(half), code(of_a), diagonal, b.rows, b.columns,
          &one, a.first, a.across, b.first, b.across);
}

template <class T>
void execute(CudaDevice& device, const FactorLu<T>& job) {
  const auto& [a, swaps] = job;
  if (a.rows <= largest_batched_order) {
    blas<T>(device, "getrfBatched", a.rows, batch_of_one(device, a.first).data(), a.across, swaps,
            ignored_info(device).data(), 1);
    return;
  }
  const Buffer<T> work = workspace<T>(device, "getrf", a.rows, a.columns, a.first, a.across);
  solver<T>(device, "getrf", a.rows, a.columns, a.first, a.across, work.data(), swaps,
            ignored_info(device).data());
}

template <class T>
void execute(CudaDevice& device, const SolveLu<T>& job) {
  const auto& [a, swaps, of_a, b] = job;
  solver<T>(device, "getrs", code(of_a), b.rows, b.columns, a.first, a.across, swaps, b.first,
            b.across, ignored_info(device).data());
}

template <class T>
void execute(CudaDevice& device, const InvertLu<T>& job) {
  const auto& [a, swaps, inverse] = job;
  if (a.rows > largest_batched_order) {
    execute(device, SolveLu<T>{a, swaps, Transpose::none, inverse});
    return;
  }
  blas<T>(device, "getriBatched", a.rows, batch_of_one(device, const_cast<T*>(a.first)).data(),
          a.across, swaps, batch_of_one(device, inverse.first).data(), inverse.across,
          ignored_info(device).data(), 1);
}

template <class T>
void execute(CudaDevice& device, const FactorCholesky<T>& job) {
  const auto& [a, failed] = job;
  const cublasFillMode_t half = code(Half::lower);
  const Buffer<T> work = workspace<T>(device, "potrf", half, a.rows, a.first, a.across);
  solver<T>(device, "potrf", half, a.rows, a.first, a.across, work.data(), work.count(), failed);
}

template <class T>
void execute(CudaDevice& device, const FactorQr<T>& job) {
  const auto& [a, weights] = job;
  const Buffer<T> work = workspace<T>(device, "geqrf", a.rows, a.columns, a.first, a.across);
  solver<T>(device, "geqrf", a.rows, a.columns, a.first, a.across, weights, work.data(),
            work.count(), ignored_info(device).data());
}

template <class T>
void execute(CudaDevice& device, const ApplyQ<T>& job) {
  const auto& [v, weights, is_adjoint, b] = job;
  const char* name = is_complex<T> ? "unmqr" : "ormqr";
  const cublasOperation_t adjoint = is_complex<T> ? CUBLAS_OP_C : CUBLAS_OP_T;
  const cublasOperation_t of_q = is_adjoint ? adjoint : CUBLAS_OP_N;
  const Buffer<T> work = workspace<T>(device, name, CUBLAS_SIDE_LEFT, of_q, b.rows, b.columns,
                                      v.columns, v.first, v.across, weights, b.first, b.across);
  solver<T>(device, name, CUBLAS_SIDE_LEFT, of_q, b.rows, b.columns, v.columns, v.first, v.across,
            weights, b.first, b.across, work.data(), work.count(), ignored_info(device).data());
}

template <class T>
void execute(CudaDevice& device, const FormQ<T>& job) {
  const auto& [v, weights] = job;
  const char* name = is_complex<T> ? "ungqr" : "orgqr";
  const Buffer<T> work =
      workspace<T>(device, name, v.rows, v.columns, v.columns, v.first, v.across, weights);
  solver<T>(device, name, v.rows, v.columns, v.columns, v.first, v.across, weights, work.data(),
            work.count(), ignored_info(device).data());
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
