#pragma once

// BLAS and LAPACK on the host, in any of the four precisions.

#include <cstddef>

#include <vector>

#include "core/errors.hpp"
#include "core/scalar.hpp"

namespace krait::detail::lapack {

// Fortran takes each argument by address, and after them the length of each letter.
using Int = const int&;
using Letter = const char&;
using Length = std::size_t;
inline constexpr Length one_letter = 1;

template <class T>
using Gemm = void(Letter of_a, Letter of_b, Int m, Int n, Int k, const T& alpha, const T* a,
                  Int lda, const T* b, Int ldb, const T& beta, T* c, Int ldc, Length, Length);
template <class T>
using Gemv = void(Letter of_a, Int m, Int n, const T& alpha, const T* a, Int lda, const T* x,
                  Int incx, const T& beta, T* y, Int incy, Length);
template <class T>
using Symv = void(Letter half, Int n, const T& alpha, const T* a, Int lda, const T* x, Int incx,
                  const T& beta, T* y, Int incy, Length);
template <class T>
using Trsm = void(Letter side, Letter half, Letter of_a, Letter diagonal, Int m, Int n,
                  const T& alpha, const T* a, Int lda, T* b, Int ldb, Length, Length, Length,
                  Length);
template <class T>
using Getrf = void(Int m, Int n, T* a, Int lda, int* swaps, int& info);
template <class T>
using Getrs = void(Letter of_a, Int n, Int columns, const T* a, Int lda, const int* swaps, T* b,
                   Int ldb, int& info, Length);
template <class T>
using Potrf = void(Letter half, Int n, T* a, Int lda, int& info, Length);
template <class T>
using Geqrf = void(Int m, Int n, T* a, Int lda, T* tau, T* work, Int size, int& info);
template <class T>
using Ormqr = void(Letter side, Letter of_q, Int m, Int n, Int k, const T* a, Int lda, const T* tau,
                   T* c, Int ldc, T* work, Int size, int& info, Length, Length);
template <class T>
using Orgqr = void(Int m, Int n, Int k, T* a, Int lda, const T* tau, T* work, Int size, int& info);
template <class T>
using Gehrd = void(Int n, Int low, Int high, T* a, Int lda, T* tau, T* work, Int size, int& info);
template <class T>
using Orghr = void(Int n, Int low, Int high, T* a, Int lda, const T* tau, T* work, Int size,
                   int& info);
template <class T>
using ComplexHseqr = void(Letter job, Letter vectors, Int n, Int low, Int high, T* h, Int ldh,
                          T* eigenvalues, T* z, Int ldz, T* work, Int size, int& info, Length,
                          Length);
using ComplexGeev = void(Letter left, Letter right, Int n, Complex<double>* a, Int lda,
                         Complex<double>* eigenvalues, Complex<double>* vl, Int ldvl,
                         Complex<double>* vr, Int ldvr, Complex<double>* work, Int size,
                         double* real_work, int& info, Length, Length);

// Declares four routines of one type, and name<T> for the one that takes T.
#define KRAIT_LAPACK_ROUTINE(name, Type, s, d, c, z) \
  extern "C" Type<float> s;                          \
  extern "C" Type<double> d;                         \
  extern "C" Type<Complex<float>> c;                 \
  extern "C" Type<Complex<double>> z;                \
  template <class T>                                 \
  inline constexpr Type<T>* name = for_scalar<T>(s, d, c, z)

// NOLINTBEGIN(readability-identifier-naming)
KRAIT_LAPACK_ROUTINE(gemm, Gemm, sgemm_, dgemm_, cgemm_, zgemm_);
KRAIT_LAPACK_ROUTINE(gemv, Gemv, sgemv_, dgemv_, cgemv_, zgemv_);
KRAIT_LAPACK_ROUTINE(symv, Symv, ssymv_, dsymv_, csymv_, zsymv_);
KRAIT_LAPACK_ROUTINE(trsm, Trsm, strsm_, dtrsm_, ctrsm_, ztrsm_);
KRAIT_LAPACK_ROUTINE(getrf, Getrf, sgetrf_, dgetrf_, cgetrf_, zgetrf_);
KRAIT_LAPACK_ROUTINE(getrs, Getrs, sgetrs_, dgetrs_, cgetrs_, zgetrs_);
KRAIT_LAPACK_ROUTINE(potrf, Potrf, spotrf_, dpotrf_, cpotrf_, zpotrf_);
KRAIT_LAPACK_ROUTINE(geqrf, Geqrf, sgeqrf_, dgeqrf_, cgeqrf_, zgeqrf_);
KRAIT_LAPACK_ROUTINE(ormqr, Ormqr, sormqr_, dormqr_, cunmqr_, zunmqr_);
KRAIT_LAPACK_ROUTINE(orgqr, Orgqr, sorgqr_, dorgqr_, cungqr_, zungqr_);
KRAIT_LAPACK_ROUTINE(gehrd, Gehrd, sgehrd_, dgehrd_, cgehrd_, zgehrd_);
KRAIT_LAPACK_ROUTINE(orghr, Orghr, sorghr_, dorghr_, cunghr_, zunghr_);
extern "C" Symv<Complex<float>> chemv_;
extern "C" Symv<Complex<double>> zhemv_;
extern "C" ComplexHseqr<Complex<double>> zhseqr_;
extern "C" ComplexGeev zgeev_;
// NOLINTEND(readability-identifier-naming)

template <class T>
inline constexpr Symv<T>* hemv = for_scalar<T>(ssymv_, dsymv_, chemv_, zhemv_);

/// Has the BLAS map its buffers for this thread now, or throws if the process may not map so much.
/// OpenBLAS maps them in the first routine that needs them, and tries for ever if it can't.
void claim_buffers();

/// Has `call` call a routine with an `info`, which it returns.
template <class Call>
int with_info(const Call& call) {
  int info = 0;
  call(info);
  if (info < 0) fail(Error::Kind::device, "LAPACK refused its argument {}", -info);
  return info;
}

/// Has call(work, size, info) ask how much workspace a routine needs, and then call it with that.
template <class T, class Call>
void with_workspace(const Call& call) {
  claim_buffers();
  T wanted{};
  with_info([&](int& info) { call(&wanted, -1, info); });
  std::vector<T> work(static_cast<std::size_t>(real_part(wanted)) + 1);
  with_info([&](int& info) { call(work.data(), static_cast<int>(work.size()), info); });
}

}  // namespace krait::detail::lapack
