#include "krylov/eigenvalues.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "vector/basis.hpp"
#include "vector/passes.hpp"

// LAPACK's eigenvalues of a Hessenberg matrix. The last two arguments are the strings' lengths.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" void dhseqr_(const char* job, const char* compz, const int* n, const int* ilo,
                        const int* ihi, double* h, const int* ldh, double* wr, double* wi,
                        double* z, const int* ldz, double* work, const int* lwork, int* info,
                        std::size_t, std::size_t);

namespace krait::detail {
namespace {

constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

/// Each entry is a hash of its global row, in (-1/2, 1/2).
template <class T>
void fill_with_noise(Vector<T>& vector) {
  const auto first = static_cast<std::uint64_t>(vector.layout().first_row());
  T* x = writing(vector);
  pass(vector, {"VecSetRandom", 0, 1}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index i : rows) {
      x[i] =
          static_cast<Real<T>>((static_cast<double>(scramble(first + i) >> 11U) * 0x1p-53) - 0.5);
    }
  });
}

/// `h` has `order` columns, `stride` apart.
Spectrum ends_of_hessenberg(std::vector<double>& h, int order, int stride) {
  std::vector<double> real(order);
  std::vector<double> imaginary(order);
  std::vector<double> work(order);
  const int one = 1;
  int failed = 0;
  dhseqr_("E", "N", &order, &one, &order, h.data(), &stride, real.data(), imaginary.data(), nullptr,
          &one, work.data(), &order, &failed, 1, 1);
  if (failed != 0) return {.least = unknown, .greatest = unknown};
  const auto [least, greatest] = std::ranges::minmax(real);
  return {.least = least, .greatest = greatest};
}

}  // namespace

template <class T>
Spectrum estimate_eigenvalues(const System<T>& system, int steps) {
  const RowLayout& layout = system.b.layout();
  Device& device = device_of(layout);
  const Event event(device, "KSPEstEig", Event::whole_scope);
  Basis<T> v(layout, steps + 1);
  Vector<T> work = work_vector<T>(layout);
  const Buffer<T> parts(device, steps);
  const int stride = steps + 1;
  std::vector<double> h(static_cast<std::size_t>(stride) * steps);

  fill_with_noise(v[0]);
  double rest = v[0].norm();
  int order = 0;
  for (double size = 0; order < steps && rest > std::sqrt(epsilon<T>) * size; ++order) {
    Vector<T>& w = v[order + 1];
    v[order].scale(static_cast<T>(1 / rest));
    system.apply(v[order], w, work);
    size = w.norm();
    if (!std::isfinite(size)) return {.least = unknown, .greatest = unknown};
    v.dot({0, order + 1}, w, parts.data());
    v.subtract_from(w, {0, order + 1}, parts.data(), nullptr);

    double* column = h.data() + (order * stride);
    std::vector<T> on_host(order + 1);
    device.copy(Memory::host, on_host.data(), parts.data(), on_host.size() * sizeof(T));
    std::ranges::copy(on_host, column);
    column[order + 1] = rest = w.norm();
  }
  return order > 0 ? ends_of_hessenberg(h, order, stride) : Spectrum{};
}

#define KRAIT_INSTANTIATE(T) template Spectrum estimate_eigenvalues(const System<T>&, int);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
