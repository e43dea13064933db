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

/// Arnoldi's process from noise. On a GPU, a step on a small matrix takes less than the wait for
/// its column of H, so there it takes all steps at once.
template <class T>
class Arnoldi {
 public:
  Arnoldi(const System<T>& system, int steps)
      : system_(&system),
        steps_(steps),
        v_(system.b.layout(), steps + 1),
        work_(work_vector<T>(system.b.layout())),
        sums_(device_of(work_.layout()), std::size_t{1} * steps * stride()) {
    fill_with_noise(v_[0]);
    normalize(v_[0], remainder(1));
  }

  Vector<T>& work() { return work_; }

  /// Column `order` of H, from 1, with its entry below the diagonal. Ask for each in turn.
  void get_column(int order, Wide* column) {
    if (order > taken_) {
      const int last = takes_all_at_once() ? steps_ : order;
      while (taken_ < last) step(++taken_);
      on_host_.resize(std::size_t{1} * taken_ * stride());
      device_of(work_.layout())
          .copy(Memory::host, &on_host_[(order - 1) * stride()], dots(order),
                sizeof(T) * (last - order + 1) * stride());
    }
    const T* sums = &on_host_[(order - 1) * stride()];
    Squares squares;
    std::memcpy(static_cast<void*>(&squares), sums + steps_, sizeof(squares));
    std::copy_n(sums, order, column);
    column[order] = squares.root();
  }

 private:
  using Squares = SumOfSquares<Real<T>>;

  bool takes_all_at_once() const {
    constexpr GlobalIndex few_entries = 4'000'000;
    const SparseMatrix<T>* matrix = system_->matrix.fusable();
    return device_of(work_.layout()).is_cuda() && system_->diagonal() != nullptr &&
           matrix != nullptr && runtime_of(work_.layout()).communicator->size() == 1 &&
           matrix->pattern().total_entries < few_entries;
  }

  void step(int order) {
    Vector<T>& w = v_[order];
    system_->apply(v_[order - 1], w, work_);
    v_.dot({0, order}, w, dots(order));
    v_.subtract_from(w, {0, order}, dots(order), remainder(order));
    if (order < steps_) divide_by_norm(w, remainder(order));
  }

  // A step's dot products, and then its remainder's norm, so that one copy fetches both.
  int stride() const { return steps_ + 3; }
  T* dots(int order) const { return sums_.data() + ((order - 1) * stride()); }
  Squares* remainder(int order) const { return reinterpret_cast<Squares*>(dots(order) + steps_); }

  const System<T>* system_;
  int steps_;
  int taken_ = 0;
  Basis<T> v_;
  Vector<T> work_;
  Buffer<T> sums_;
  std::vector<T> on_host_;
};

}  // namespace

template <class T>
Spectrum estimate_eigenvalues(const System<T>& system, int steps, double margin) {
  const RowLayout& layout = system.b.layout();
  Device& device = device_of(layout);
  const Event event(device, "KSPEstEig", Event::whole_scope);
  Arnoldi<T> arnoldi(system, steps);
  const int stride = steps + 1;
  std::vector<Wide> h(static_cast<std::size_t>(stride) * steps);

  const double bound = margin > 0 ? bound_on_eigenvalues(system, arnoldi.work()) : unknown;
  Spectrum found{};
  for (int order = 1; order <= steps && layout.size() > 0; ++order) {
    Wide* column = h.data() + ((order - 1) * stride);
    arnoldi.get_column(order, column);
    const double rest = column[order].real();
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
