#pragma once

// The jobs that BLAS and LAPACK do on the CPU, and cuBLAS and cuSOLVER on a GPU. As in kernels.hpp,
// pointers are the device's. A library's kernels can't be skipped or timed: see SkipWhen and Event.

#include <krait/dense_matrix.hpp>

#include "backend/cpu/cpu_device.hpp"
#include "backend/cuda/cuda_device.hpp"
#include "backend/dense_block.hpp"
#include "core/scalar.hpp"

namespace krait::detail {

/// c = alpha a b + beta c
template <class T>
struct DenseProduct {
  T alpha;
  DenseBlock<const T> a;
  DenseBlock<const T> b;
  T beta;
  DenseBlock<T> c;
  Transpose of_a = Transpose::none;
  Transpose of_b = Transpose::none;

  Index inner() const { return of_a == Transpose::none ? a.columns : a.rows; }

  /// With nothing to sum, gemv would leave c unscaled.
  bool suits_gemv() const { return c.columns == 1 && of_b == Transpose::none && inner() > 0; }
};

/// y = alpha a x + beta y, from one half of a.
template <class T>
struct SymmetricProduct {
  T alpha;
  DenseBlock<const T> a;
  const T* x;
  T beta;
  T* y;
  Half half;
  bool is_hermitian;
};

/// Replaces b with the solution, for one half of the square at the top of a.
template <class T>
struct SolveTriangle {
  DenseBlock<const T> a;
  Half half;
  Transpose of_a;
  DenseBlock<T> b;
  bool has_unit_diagonal = false;
};

/// getrf. It goes on past a zero pivot. `swaps` count from 1.
template <class T>
struct FactorLu {
  DenseBlock<T> a;
  int* swaps;
};

/// getrs
template <class T>
struct SolveLu {
  DenseBlock<const T> factors;
  const int* swaps;
  Transpose of_a;
  DenseBlock<T> b;
};

/// Replaces the identity with the inverse.
template <class T>
struct InvertLu {
  DenseBlock<const T> factors;
  const int* swaps;
  DenseBlock<T> identity;
};

/// potrf, on the lower half. `failed` gets the pivot, from 1, that was not positive, or else 0.
template <class T>
struct FactorCholesky {
  DenseBlock<T> a;
  int* failed;
};

/// geqrf: R, and below it the reflectors that make Q, each with its weight.
template <class T>
struct FactorQr {
  DenseBlock<T> a;
  T* weights;
};

/// Replaces b with Q b or Q* b, for reflectors with no more columns than rows.
template <class T>
struct ApplyQ {
  DenseBlock<const T> reflectors;
  const T* weights;
  bool is_adjoint;
  DenseBlock<T> b;
};

/// Replaces such reflectors with as many columns of Q.
template <class T>
struct FormQ {
  DenseBlock<T> reflectors;
  const T* weights;
};

/// Expands `X(Job)` for each of those jobs.
// clang-format off
#define KRAIT_FOR_EACH_DENSE_JOB(X, T)                                                       \
  X(DenseProduct<T>) X(SymmetricProduct<T>) X(SolveTriangle<T>) X(FactorLu<T>) X(SolveLu<T>) \
  X(InvertLu<T>) X(FactorCholesky<T>) X(FactorQr<T>) X(ApplyQ<T>) X(FormQ<T>)
// clang-format on

namespace cpu {
template <class Job>
void call_library(CpuDevice& device, const Job& job);
}

namespace gpu {
template <class Job>
void call_library(CudaDevice& device, const Job& job);
}

/// Keeps Krait's loops over a small matrix to one CPU thread, for a scope. OpenMP's threads and
/// the BLAS's each spin for milliseconds after their work, and would hold the cores from each
/// other.
class BesideBlas {
 public:
  BesideBlas(Device& device, Index entries) : device_(&device), before_(device.uses_one_thread) {
    device.uses_one_thread = before_ || entries < (1 << 22);
  }
  BesideBlas(const BesideBlas&) = delete;
  BesideBlas& operator=(const BesideBlas&) = delete;
  ~BesideBlas() { device_->uses_one_thread = before_; }

 private:
  Device* device_;
  bool before_;
};

/// The job's result must not be empty.
template <class Job>
void call_library(Device& device, const Job& job) {
  if constexpr (built_with_cuda) {
    if (device.is_cuda()) {
      gpu::call_library(as_cuda(device), job);
      return;
    }
  }
  cpu::call_library(as_cpu(device), job);
}

}  // namespace krait::detail
