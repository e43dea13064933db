#include <cstddef>

#include "backend/kernels.hpp"
#include "core/errors.hpp"

// LAPACK's. The last argument of getrs is the string's length.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void dgetrf_(const int* m, const int* n, double* a, const int* lda, int* pivots, int* info);
void sgetrf_(const int* m, const int* n, float* a, const int* lda, int* pivots, int* info);
void dgetrs_(const char* trans, const int* n, const int* nrhs, const double* a, const int* lda,
             const int* pivots, double* b, const int* ldb, int* info, std::size_t);
void sgetrs_(const char* trans, const int* n, const int* nrhs, const float* a, const int* lda,
             const int* pivots, float* b, const int* ldb, int* info, std::size_t);
}
// NOLINTEND(readability-identifier-naming)

namespace krait::detail::cpu {
namespace {

template <class T>
struct Lapack;

template <>
struct Lapack<double> {
  static constexpr auto getrf = dgetrf_;
  static constexpr auto getrs = dgetrs_;
};

template <>
struct Lapack<float> {
  static constexpr auto getrf = sgetrf_;
  static constexpr auto getrs = sgetrs_;
};

void check(int info, const char* routine) {
  if (info < 0) fail(Error::Kind::device, "LAPACK's {} refused its argument {}", routine, -info);
}

}  // namespace

template <class T>
void execute(CpuDevice& device, const DenseLu<T>& job) {
  int info = 0;
  device.in_sequence(
      [&] { Lapack<T>::getrf(&job.order, &job.order, job.matrix, &job.order, job.pivots, &info); });
  check(info, "getrf");
}

template <class T>
void execute(CpuDevice& device, const DenseInverse<T>& job) {
  const DenseLu<T>& lu = job.factors;
  int info = 0;
  device.in_sequence([&] {
    Lapack<T>::getrs("N", &lu.order, &job.count, lu.matrix, &lu.order, lu.pivots, job.columns,
                     &lu.order, &info, 1);
  });
  check(info, "getrs");
}

#define KRAIT_INSTANTIATE(T)                            \
  template void execute(CpuDevice&, const DenseLu<T>&); \
  template void execute(CpuDevice&, const DenseInverse<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail::cpu
