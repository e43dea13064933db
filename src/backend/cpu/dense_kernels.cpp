#include "backend/dense_kernels.hpp"

#include "backend/lapack.hpp"

namespace krait::detail::cpu {
namespace {

using lapack::one_letter;

char letter(Transpose how) {
  if (how == Transpose::none) return 'N';
  return how == Transpose::plain ? 'T' : 'C';
}

char letter(Half half) { return half == Half::lower ? 'L' : 'U'; }

template <class T>
void execute(const DenseProduct<T>& job) {
  const auto& [alpha, a, b, beta, c, of_a, of_b] = job;
  if (job.suits_gemv()) {
    lapack::gemv<T>(letter(of_a), a.rows, a.columns, alpha, a.first, a.across, b.first, 1, beta,
                    c.first, 1, one_letter);
    return;
  }
  lapack::gemm<T>(letter(of_a), letter(of_b), c.rows, c.columns, job.inner(), alpha, a.first,
                  a.across, b.first, b.across, beta, c.first, c.across, one_letter, one_letter);
}

template <class T>
void execute(const SymmetricProduct<T>& job) {
  const auto routine = job.is_hermitian ? lapack::hemv<T> : lapack::symv<T>;
  routine(letter(job.half), job.a.rows, job.alpha, job.a.first, job.a.across, job.x, 1, job.beta,
          job.y, 1, one_letter);
}

template <class T>
void execute(const SolveTriangle<T>& job) {
  const auto& [a, half, of_a, b, is_unit] = job;
  lapack::trsm<T>('L', letter(half), letter(of_a), is_unit ? 'U' : 'N', b.rows, b.columns, T{1},
                  a.first, a.across, b.first, b.across, one_letter, one_letter, one_letter,
                  one_letter);
}

template <class T>
void execute(const FactorLu<T>& job) {
  const DenseBlock<T>& a = job.a;
  lapack::with_info(
      [&](int& info) { lapack::getrf<T>(a.rows, a.columns, a.first, a.across, job.swaps, info); });
}

template <class T>
void execute(const SolveLu<T>& job) {
  const DenseBlock<T>& b = job.b;
  lapack::with_info([&](int& info) {
    lapack::getrs<T>(letter(job.of_a), b.rows, b.columns, job.factors.first, job.factors.across,
                     job.swaps, b.first, b.across, info, one_letter);
  });
}

template <class T>
void execute(const InvertLu<T>& job) {
  execute(SolveLu<T>{job.factors, job.swaps, Transpose::none, job.identity});
}

template <class T>
void execute(const FactorCholesky<T>& job) {
  const DenseBlock<T>& a = job.a;
  *job.failed = lapack::with_info(
      [&](int& info) { lapack::potrf<T>('L', a.rows, a.first, a.across, info, one_letter); });
}

template <class T>
void execute(const FactorQr<T>& job) {
  const DenseBlock<T>& a = job.a;
  lapack::with_workspace<T>([&](T* work, int size, int& info) {
    lapack::geqrf<T>(a.rows, a.columns, a.first, a.across, job.weights, work, size, info);
  });
}

template <class T>
void execute(const ApplyQ<T>& job) {
  const DenseBlock<const T>& v = job.reflectors;
  const DenseBlock<T>& b = job.b;
  const char adjoint = is_complex<T> ? 'C' : 'T';
  lapack::with_workspace<T>([&](T* work, int size, int& info) {
    lapack::ormqr<T>('L', job.is_adjoint ? adjoint : 'N', b.rows, b.columns, v.columns, v.first,
                     v.across, job.weights, b.first, b.across, work, size, info, one_letter,
                     one_letter);
  });
}

template <class T>
void execute(const FormQ<T>& job) {
  const DenseBlock<T>& v = job.reflectors;
  lapack::with_workspace<T>([&](T* work, int size, int& info) {
    lapack::orgqr<T>(v.rows, v.columns, v.columns, v.first, v.across, job.weights, work, size,
                     info);
  });
}

}  // namespace

template <class Job>
void call_library(CpuDevice& device, const Job& job) {
  lapack::claim_buffers();
  device.in_sequence([&] { execute(job); });
}

#define KRAIT_INSTANTIATE_JOB(Job) template void call_library(CpuDevice&, const Job&);
#define KRAIT_INSTANTIATE(T) KRAIT_FOR_EACH_DENSE_JOB(KRAIT_INSTANTIATE_JOB, T)
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail::cpu
