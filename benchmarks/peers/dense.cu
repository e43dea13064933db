// Times dense routines in Krait, and the bare calls of cuBLAS and cuSOLVER, on the same matrix.
// Each line has a routine, a precision, the flops, and the seconds of Krait and of the library.

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <array>
#include <random>
#include <type_traits>

#include "vendor.cuh"

namespace {

constexpr auto device = krait::Memory::device;

/// The libraries' type and routines for one of Krait's scalars.
template <class T>
struct Bare;

#define KRAIT_BARE(T, Own, P)                                           \
  template <>                                                           \
  struct Bare<T> {                                                      \
    using Scalar = Own;                                                 \
    static constexpr auto letter = #P;                                  \
    static constexpr auto gemm = cublas##P##gemm_v2;                    \
    static constexpr auto getrf = cusolverDn##P##getrf;                 \
    static constexpr auto potrf = cusolverDn##P##potrf;                 \
    static constexpr auto geqrf = cusolverDn##P##geqrf;                 \
    static constexpr auto getrf_room = cusolverDn##P##getrf_bufferSize; \
    static constexpr auto potrf_room = cusolverDn##P##potrf_bufferSize; \
    static constexpr auto geqrf_room = cusolverDn##P##geqrf_bufferSize; \
  }
KRAIT_BARE(float, float, S);
KRAIT_BARE(double, double, D);
KRAIT_BARE(krait::Complex<float>, cuComplex, C);
KRAIT_BARE(krait::Complex<double>, cuDoubleComplex, Z);

/// Random, with `shift` added to a real diagonal.
template <class T>
krait::DenseMatrix<T> random_matrix(const krait::Context& context, int n, int shift) {
  using R = krait::Real<T>;
  krait::DenseMatrix<T> a(context, n, n);
  std::minstd_rand engine(n);
  std::uniform_real_distribution<R> uniform(-1, 1);
  {
    const krait::View<T> entries = a.write();
    for (R& part :
         std::span(reinterpret_cast<R*>(entries.data()), entries.size() * sizeof(T) / sizeof(R))) {
      part = uniform(engine);
    }
    for (std::size_t p = 0; p < entries.size(); p += n + 1)
      entries[p] = uniform(engine) + static_cast<R>(shift);
  }
  return a;
}

/// The seconds of work(a copy of `a`).
template <class T, class Work>
double seconds_on_copy(const krait::Context& context, const krait::DenseMatrix<T>& a,
                       const Work& work) {
  krait::DenseMatrix<T> copy = a;
  context.synchronize();
  const auto start = std::chrono::steady_clock::now();
  work(copy);
  context.synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

template <class T>
void compare_all(const krait::Context& context, int n, cublasHandle_t blas,
                 cusolverDnHandle_t solver) {
  using B = Bare<T>;
  using Matrix = krait::DenseMatrix<T>;
  using Scalar = B::Scalar;
  const auto compare = [&](const char* name, double cubes, const Matrix& a, const auto& ours,
                           const auto& theirs) {
    const auto bare = [&](Matrix& copy) {
      check(theirs(reinterpret_cast<Scalar*>(copy.update(device).data())));
    };
    double our_best = std::numeric_limits<double>::max();
    double their_best = our_best;
    for (int round = 0; round < 5; ++round) {
      our_best = std::min(our_best, seconds_on_copy(context, a, ours));
      their_best = std::min(their_best, seconds_on_copy(context, a, bare));
    }
    const double flops = (std::is_floating_point_v<T> ? 1 : 4) * cubes * n * n * n;
    context.print_line(
        fmt::format("{} {} {:.5g} {:.5g} {:.5g}", name, B::letter, flops, our_best, their_best));
  };

  const Matrix a = random_matrix<T>(context, n, 0);
  const auto* entries = reinterpret_cast<const Scalar*>(a.read(device).data());
  alignas(Scalar) const T one{1};
  const Scalar zero{};
  compare(
      "gemm", 2, a, [&](Matrix& c) { krait::gemm(1, a, a, 0, c); },
      [&](Scalar* c) {
        return B::gemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n,
                       reinterpret_cast<const Scalar*>(&one), entries, n, entries, n, &zero, c, n);
      });

  constexpr auto lower = CUBLAS_FILL_MODE_LOWER;
  std::array<int, 3> rooms{};
  check(B::getrf_room(solver, n, n, const_cast<Scalar*>(entries), n, &rooms.at(0)));
  check(B::potrf_room(solver, lower, n, const_cast<Scalar*>(entries), n, &rooms.at(1)));
  check(B::geqrf_room(solver, n, n, const_cast<Scalar*>(entries), n, &rooms.at(2)));
  const auto work = device_array<Scalar>(std::ranges::max(rooms));
  const auto weights = device_array<Scalar>(n);
  const auto swaps = device_array<int>(n);
  const auto info = device_array<int>(1);
  compare(
      "LU", 2.0 / 3, a, [](Matrix& m) { const krait::Lu factors(std::move(m)); },
      [&](Scalar* m) { return B::getrf(solver, n, n, m, n, work.get(), swaps.get(), info.get()); });
  compare(
      "Cholesky", 1.0 / 3, random_matrix<T>(context, n, 2 * n),
      [](Matrix& m) { const krait::Cholesky factors(std::move(m)); },
      [&](Scalar* m) {
        return B::potrf(solver, lower, n, m, n, work.get(), rooms[1], info.get());
      });
  compare(
      "QR", 4.0 / 3, a, [](Matrix& m) { const krait::Qr factors(std::move(m)); },
      [&](Scalar* m) {
        return B::geqrf(solver, n, n, m, n, weights.get(), work.get(), rooms[2], info.get());
      });
}

int measure(krait::Context& context) {
  const int n = context.options().integer("-n", 8192, "The order", {.least = 1});
  if (context.wants_help()) return 0;
  if (!context.uses_cuda()) throw std::runtime_error("this benchmark needs a GPU");
  cublasHandle_t blas = nullptr;
  cusolverDnHandle_t solver = nullptr;
  check(cublasCreate(&blas));
  check(cusolverDnCreate(&solver));
  check(cublasSetStream(blas, context.stream()));
  check(cusolverDnSetStream(solver, context.stream()));
  compare_all<float>(context, n, blas, solver);
  compare_all<double>(context, n, blas, solver);
#if KRAIT_WITH_COMPLEX
  compare_all<krait::Complex<float>>(context, n, blas, solver);
  compare_all<krait::Complex<double>>(context, n, blas, solver);
#endif
  check(cusolverDnDestroy(solver));
  check(cublasDestroy(blas));
  return 0;
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, measure); }
