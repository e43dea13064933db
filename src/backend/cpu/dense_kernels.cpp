#include "backend/dense_kernels.hpp"

#include "backend/lapack.hpp"

namespace krait::detail::cpu {
namespace {

using namespace lapack;

char letter(Transpose how) {
  if (how == Transpose::none) return 'N';
  return how == Transpose::plain ? 'T' : 'C';
}

char letter(Half half) { return half == Half::lower ? 'L' : 'U'; }

template <class T>
void execute(const DenseProduct<T>& job) {
  const auto& [alpha, a, b, beta, c, of_a, of_b] = job;
  if (job.suits_gemv()) {
    call(pick<T>(sgemv_, dgemv_, cgemv_, zgemv_), letter(of_a), a.rows, a.columns, alpha, a.first,
         a.across, b.first, 1, beta, c.first, 1);
    return;
  }
  call(pick<T>(sgemm_, dgemm_, cgemm_, zgemm_), letter(of_a), letter(of_b), c.rows, c.columns,
       job.inner(), alpha, a.first, a.across, b.first, b.across, beta, c.first, c.across);
}

template <class T>
void execute(const SymmetricProduct<T>& job) {
  call(job.is_hermitian ? pick<T>(ssymv_, dsymv_, chemv_, zhemv_)
                        : pick<T>(ssymv_, dsymv_, csymv_, zsymv_),
       letter(job.half), job.a.rows, job.alpha, job.a.first, job.a.across, job.x, 1, job.beta,
       job.y, 1);
}

template <class T>
void execute(const SolveTriangle<T>& job) {
  const auto& [a, half, of_a, b, is_unit] = job;
  call(pick<T>(strsm_, dtrsm_, ctrsm_, ztrsm_), 'L', letter(half), letter(of_a),
       is_unit ? 'U' : 'N', b.rows, b.columns, T{1}, a.first, a.across, b.first, b.across);
}

template <class T>
void execute(const FactorLu<T>& job) {
  const auto& [a, swaps] = job;
  call_with_info(pick<T>(sgetrf_, dgetrf_, cgetrf_, zgetrf_), a.rows, a.columns, a.first, a.across,
                 swaps);
}

template <class T>
void execute(const SolveLu<T>& job) {
  const auto& [a, swaps, of_a, b] = job;
  call_with_info(pick<T>(sgetrs_, dgetrs_, cgetrs_, zgetrs_), letter(of_a), b.rows, b.columns,
                 a.first, a.across, swaps, b.first, b.across);
}

template <class T>
void execute(const InvertLu<T>& job) {
  execute(SolveLu<T>{job.factors, job.swaps, Transpose::none, job.identity});
}

template <class T>
void execute(const FactorCholesky<T>& job) {
  const auto& [a, failed] = job;
  *failed =
      call_with_info(pick<T>(spotrf_, dpotrf_, cpotrf_, zpotrf_), 'L', a.rows, a.first, a.across);
}

template <class T>
void execute(const FactorQr<T>& job) {
  const auto& [a, weights] = job;
  call_with_workspace<T>(pick<T>(sgeqrf_, dgeqrf_, cgeqrf_, zgeqrf_), a.rows, a.columns, a.first,
                         a.across, weights);
}

template <class T>
void execute(const ApplyQ<T>& job) {
  const auto& [v, weights, is_adjoint, b] = job;
  const char adjoint = is_complex<T> ? 'C' : 'T';
  call_with_workspace<T>(pick<T>(sormqr_, dormqr_, cunmqr_, zunmqr_), 'L',
                         is_adjoint ? adjoint : 'N', b.rows, b.columns, v.columns, v.first,
                         v.across, weights, b.first, b.across);
}

template <class T>
void execute(const FormQ<T>& job) {
  const auto& [v, weights] = job;
  call_with_workspace<T>(pick<T>(sorgqr_, dorgqr_, cungqr_, zungqr_), v.rows, v.columns, v.columns,
                         v.first, v.across, weights);
}

}  // namespace

template <class Job>
void call_library(CpuDevice& device, const Job& job) {
  device.in_sequence([&] { execute(job); });
}

#define KRAIT_INSTANTIATE_JOB(Job) template void call_library(CpuDevice&, const Job&);
#define KRAIT_INSTANTIATE(T) KRAIT_FOR_EACH_DENSE_JOB(KRAIT_INSTANTIATE_JOB, T)
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail::cpu
