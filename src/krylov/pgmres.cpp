// Pipelined GMRES (Ghysels, Ashby, Meerbergen and Vanroose, 2013): one sum over the ranks an
// iteration, during which the next product runs. Here A stands for the preconditioned operator.
//
// Step j starts with v_0 ... v_(j-1), then u, which is v_j before it is scaled, then z = A u.
// The step sums |u| together with V' z, and meanwhile forms A z. Scaling all three by 1 / |u| and
// subtracting their projections on V then gives the next u, and the next z without another product.

#include "backend/for_each.hpp"
#include "krylov/restarted.hpp"
#include "krylov/types.hpp"
#include "vector/reductions.hpp"

namespace krait::detail {
namespace {

/// The scalars of a step, on the device.
template <class T>
struct Coefficients {
  using Squares = SumOfSquares<Real<T>>;
  static constexpr int squares_size = 3;

  T* sums;        // |u| squared, then V' z: adjacent, for one sum over the ranks
  T* hessenberg;  // by column, before the rotations
  T* az_coefficients;

  KRAIT_HOST_DEVICE Squares* squares() const { return reinterpret_cast<Squares*>(sums); }
  KRAIT_HOST_DEVICE T* dots() const { return sums + squares_size; }
  KRAIT_HOST_DEVICE static std::size_t size_before(std::size_t j) { return j * (j + 3) / 2; }
  KRAIT_HOST_DEVICE T* column(int j) const { return hessenberg + size_before(j); }
};

/// Scales z and A z as u was scaled, and sets column j of H but for its last entry.
template <class T>
void scale_ahead(Basis<T>& v, int j, bool has_az, const Coefficients<T>& c) {
  T* z = updating(v[j + 1]);
  T* az = has_az ? updating(v[j + 2]) : nullptr;
  Device& device = device_of(v[j].layout());
  const Index n = v[j].layout().local_size();
  const Event event(device, "VecScale", flops_of<T>(2.0 * n), bytes_of<T>(4.0 * n));
  for_each(device, n, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    const Real<T> norm = j > 0 ? c.squares()->root() : 1;
    const Real<T> scale = norm > 0 ? 1 / norm : 0;
    for (const Index i : rows) z[i] *= scale;
    if (has_az) {
      for (const Index i : rows) az[i] *= scale;
    }
    if (!rows.leads()) return;
    if (j > 0) c.column(j - 1)[j] = norm;
    for (int i = 0; i <= j; ++i) c.column(j)[i] = c.dots()[i] * scale;
    c.column(j)[j] *= scale;
  });
}

/// The coefficients of A V h: H h along V, and h_j along the next u.
template <class T>
void find_az_coefficients(Device& device, int j, const Coefficients<T>& c) {
  for_each(device, j + 2, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    const T* h = c.column(j);
    for (const Index i : range) {
      T sum = i > j ? h[j] : T{};
      for (int k = std::max(i - 1, 0); k <= j && i <= j; ++k) sum += c.column(k)[i] * h[k];
      c.az_coefficients[i] = sum;
    }
  });
}

template <class T>
class PipelinedGmres final : public Restarted<T> {
 public:
  using Restarted<T>::Restarted;

  void set_up(const RowLayout& layout) override {
    Restarted<T>::set_up(layout);
    Device& device = device_of(layout);
    sums_ = Buffer<T>(device, Coefficients<T>::squares_size + this->cycle());
    hessenberg_ = Buffer<T>(device, Coefficients<T>::size_before(this->cycle()));
    az_coefficients_ = Buffer<T>(device, this->cycle() + 1);
  }

  void describe(Section& section) const override {
    section.say("restart={restart}\n", this->restart());
  }

  void run_cycle(const System<T>& system, ConvergenceControl& stop) override {
    constexpr auto later = Over::this_rank;
    const Coefficients<T> c{sums_.data(), hessenberg_.data(), az_coefficients_.data()};
    Runtime& runtime = runtime_of(system.b.layout());
    Basis<T>& v = this->basis();
    const int last = this->cycle();
    if (!stop.keep_going()) return;
    system.apply(v[0], v[1], this->work());

    for (int j = 0; j <= last && stop.keep_going(); ++j) {
      const bool has_z = j < last;
      const bool has_az = j + 1 < last;
      if (has_z) v.dot({0, j + 1}, v[j + 1], c.dots(), later);
      sum_.start(runtime, as_reals(j > 0 ? c.sums : c.dots(), c.dots() + (has_z ? j + 1 : 0)));
      if (has_az) system.apply(v[j + 1], v[j + 2], this->work());
      sum_.finish(runtime);

      if (j > 0)
        this->normalize_and_test(j, c.column(j - 1), c.squares(), arnoldi_test(stop, j, last));
      if (!has_z) return;
      scale_ahead(v, j, has_az, c);
      v.subtract_from(v[j + 1], {0, j + 1}, c.column(j), c.squares(), later);  // u = z - V h
      if (!has_az) continue;
      find_az_coefficients(*runtime.device, j, c);
      v.subtract_from(v[j + 2], {0, j + 2}, c.az_coefficients, nullptr);  // z = A z - A V h
    }
  }

 protected:
  /// Each step magnifies the rounding in z about as much as it cuts the residual.
  Real<T> attainable_reduction() const override { return 1e-2F; }

 private:
  static std::span<Real<T>> as_reals(T* first, T* last) {
    return {reinterpret_cast<Real<T>*>(first), reinterpret_cast<Real<T>*>(last)};
  }

  Buffer<T> sums_;
  Buffer<T> hessenberg_;
  Buffer<T> az_coefficients_;
  OverlappedSum<Real<T>> sum_;
};

}  // namespace

KRAIT_DEFINE_METHOD(pgmres, std::make_unique<PipelinedGmres<T>>(options, defaults))

}  // namespace krait::detail
