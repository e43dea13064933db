#pragma once

// Calls BLAS and LAPACK on the host, in any of the four precisions.

#include <algorithm>
#include <cstddef>
#include <type_traits>
#include <vector>

#include "core/errors.hpp"
#include "core/scalar.hpp"

// Declared without their parameters, which call() takes from its arguments.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
using FortranRoutine = void();
FortranRoutine sgemm_, dgemm_, cgemm_, zgemm_, sgemv_, dgemv_, cgemv_, zgemv_;
FortranRoutine ssymv_, dsymv_, csymv_, zsymv_, chemv_, zhemv_, strsm_, dtrsm_, ctrsm_, ztrsm_;
FortranRoutine sgetrf_, dgetrf_, cgetrf_, zgetrf_, sgetrs_, dgetrs_, cgetrs_, zgetrs_;
FortranRoutine spotrf_, dpotrf_, cpotrf_, zpotrf_, sgeqrf_, dgeqrf_, cgeqrf_, zgeqrf_;
FortranRoutine sormqr_, dormqr_, cunmqr_, zunmqr_, sorgqr_, dorgqr_, cungqr_, zungqr_;
FortranRoutine sgehrd_, dgehrd_, cgehrd_, zgehrd_, sorghr_, dorghr_, cunghr_, zunghr_, zhseqr_;
}
// NOLINTEND(readability-identifier-naming)

namespace krait::detail::lapack {

template <class T>
FortranRoutine* pick(FortranRoutine* s, FortranRoutine* d, FortranRoutine* c, FortranRoutine* z) {
  if (is_complex<T>) return is_single<T> ? c : z;
  return is_single<T> ? s : d;
}

template <class Argument>
const void* address_of(const Argument& argument) {
  if constexpr (std::is_convertible_v<Argument, const void*>) {
    return argument;
  } else {
    return &argument;
  }
}

/// Fortran takes each argument by address, and then the length of each letter among them.
template <class... Arguments>
void call(FortranRoutine* routine, const Arguments&... arguments) {
  using Length = std::size_t;
  using Exact = void(decltype(address_of(arguments))..., Length, Length, Length, Length);
  reinterpret_cast<Exact*>(routine)(address_of(arguments)..., 1, 1, 1, 1);
}

/// For a routine whose last argument is `info`, which it returns.
template <class... Arguments>
int call_with_info(FortranRoutine* routine, const Arguments&... arguments) {
  int info = 0;  // NOLINT(misc-const-correctness): the routine sets it
  call(routine, arguments..., &info);
  if (info < 0) fail(Error::Kind::device, "LAPACK refused its argument {}", -info);
  return info;
}

/// For a routine whose last arguments are a workspace, its size, and `info`.
template <class T, class... Arguments>
void call_with_workspace(FortranRoutine* routine, const Arguments&... arguments) {
  T wanted{};
  call_with_info(routine, arguments..., &wanted, -1);
  std::vector<T> workspace(static_cast<std::size_t>(real_part(wanted)) + 1);
  call_with_info(routine, arguments..., workspace.data(), static_cast<int>(workspace.size()));
}

}  // namespace krait::detail::lapack
