#include "krylov/eigenvalues.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <vector>

#include "backend/lapack.hpp"
#include "vector/basis.hpp"
#include "vector/passes.hpp"

namespace krait::detail {
namespace {

using Wide = Complex<double>;

constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

/// `h` has `order` columns, `stride` apart.
Spectrum hessenberg_spectrum(std::vector<Wide> h, int order, int stride) {
  std::vector<Wide> eigenvalues(order);
  std::vector<Wide> work(order);
  const int failed = lapack::with_info([&](int& info) {
    lapack::zhseqr_('E', 'N', order, 1, order, h.data(), stride, eigenvalues.data(), nullptr, 1,
                    work.data(), order, info, lapack::one_letter, lapack::one_letter);
  });
  if (failed != 0) return {.least = unknown, .greatest = unknown};
  const auto [least, greatest] = std::ranges::minmax(eigenvalues, {}, &Wide::real);
  const auto off_axis = [](Wide eigenvalue) { return std::abs(eigenvalue.imag()); };
  return {.least = least.real(),
          .greatest = greatest.real(),
          .imaginary = off_axis(std::ranges::max(eigenvalues, {}, off_axis))};
}

/// Gershgorin's bound on the eigenvalues' sizes. Infinite unless B is diagonal and A is stored.
template <class T>
double bound_on_eigenvalues(const System<T>& system, Vector<T>& work) {
  const SparseMatrix<T>* matrix = system.matrix.fusable();
  const Vector<T>* diagonal = system.diagonal();
  if (matrix == nullptr || diagonal == nullptr) return std::numeric_limits<double>::infinity();
  const Runtime& runtime = runtime_of(diagonal->layout());
  matrix->apply_magnitudes(nullptr, work);
  const T* sum = reading(work);
  const T* scale = reading(*diagonal);
  const auto own = reduce<Largest>(
      *runtime.device, work.layout().local_size(), [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        Largest largest;
        for (const Index row : rows) largest = largest + Largest{magnitude(sum[row] * scale[row])};
        return largest;
      });
  return runtime.communicator->largest(own.value);
}

}  // namespace

template <class T>
Spectrum estimate_eigenvalues(const System<T>& system, int steps, double margin) {
  const RowLayout& layout = system.b.layout();
  Device& device = device_of(layout);
  const Event event(device, "KSPEstEig", Event::whole_scope);
  Basis<T> v(layout, steps + 1);
  Vector<T> work = work_vector<T>(layout);
  using Squares = SumOfSquares<Real<T>>;
  // A column of H and then the remainder's norm, so that one copy fetches both.
  const Buffer<T> sums(device, steps + 3);
  auto* remainder = reinterpret_cast<Squares*>(sums.data() + steps);
  const int stride = steps + 1;
  std::vector<Wide> h(static_cast<std::size_t>(stride) * steps);

  const double bound = margin > 0 ? bound_on_eigenvalues(system, work) : unknown;
  fill_with_noise(v[0]);
  double rest = v[0].norm();
  Spectrum found{};
  for (int order = 1; order <= steps && rest > 0; ++order) {
    Vector<T>& w = v[order];
    v[order - 1].scale(static_cast<Real<T>>(1 / rest));
    system.apply(v[order - 1], w, work);
    v.dot({0, order}, w, sums.data());
    v.subtract_from(w, {0, order}, sums.data(), remainder);

    const std::vector<T> on_host = sums.to_host();
    Squares squares;
    std::memcpy(static_cast<void*>(&squares), &on_host[steps], sizeof(squares));
    Wide* column = h.data() + ((order - 1) * stride);
    std::copy_n(on_host.begin(), order, column);
    column[order] = rest = squares.root();
    const double size = std::accumulate(column, column + order, rest,
                                        [](double a, Wide b) { return std::hypot(a, abs(b)); });
    if (!std::isfinite(size)) return {.least = unknown, .greatest = unknown};

    const bool is_last = order == steps || rest <= std::sqrt(epsilon<T>) * size;
    if (is_last || std::isfinite(bound)) found = hessenberg_spectrum(h, order, stride);
    if (is_last || margin * found.greatest >= bound) break;
  }
  return found;
}

KRAIT_INSTANTIATE_FUNCTION(estimate_eigenvalues)

}  // namespace krait::detail
