// Deflated CG (Saad, Yeung, Erhel and Guyomarc'h, 2000). A space W of approximate eigenvectors of
// B A takes the smallest eigenvalues out of the iteration.
//
// Plain CG runs with the balancing form of the preconditioner (Tang, Nabben, Vuik and Erlangga,
// 2009), which needs no special start, and stays definite however poor W is. Between solves, W
// becomes the harmonic Ritz vectors from W and from sums of the last solve's search directions.
// Those sums cover the whole solve, since CG finds the smallest eigenvalues last.

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "krylov/recycling.hpp"
#include "krylov/subspace.hpp"
#include "vector/passes.hpp"

namespace krait::detail {
namespace {

/// With s the sign of A, Y = s A W and W' Y = I.
template <class T>
struct DeflationSpace {
  Basis<T> vectors;  // W, and after it the samples of x
  Basis<T> images;   // Y, and after it those of the samples
  Basis<T> spare;
  Buffer<T> parts;
  int count = 0;
  Real<T> shift = 1;  // s times the eigenvalue that W is moved to
};

template <class T>
struct BalanceParts {
  T* of_r;
  const T* of_z;
  Real<T> shift;

  KRAIT_HOST_DEVICE void operator()(IndexRange range) const {
    for (const Index j : range) of_r[j] = (shift * of_r[j]) - of_z[j];
  }
};

/// (I - W Y') B (I - Y W') + shift W W', which moves four times as many vectors as W has.
template <class T>
class Balancing final : public Preconditioner<T> {
 public:
  Balancing(const Preconditioner<T>& plain, DeflationSpace<T>& space)
      : Preconditioner<T>(plain.shape()), plain_(&plain), space_(&space) {}

  void set_up(const Matrix<T>& /*matrix*/) override {}

  void apply(const Vector<T>& r, Vector<T>& z) const override {
    auto& [w, y, spare, parts, count, shift] = *space_;
    T* of_r = parts.data();
    T* of_z = of_r + count;
    w.dot({0, count}, r, of_r);
    y.subtract_from(spare[0] = r, {0, count}, of_r, nullptr);
    plain_->apply(spare[0], z);
    y.dot({0, count}, z, of_z);
    for_each(device_of(r.layout()), count, BalanceParts<T>{of_r, of_z, shift});
    w.add_to(z, {0, count}, of_r);
  }

 private:
  const Preconditioner<T>* plain_;
  DeflationSpace<T>* space_;
};

/// A copy by a kernel, which can be skipped.
template <class T>
void copy_sample(const Vector<T>& x, Vector<T>& sample) {
  const T* from = reading(x);
  T* to = updating(sample);
  pass(x, {"VecCopy", 0, 2}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index i : rows) to[i] = from[i];
  });
}

template <class T>
class DeflatedCg final : public Method<T> {
 public:
  DeflatedCg(std::unique_ptr<Method<T>> cg, int size) : cg_(std::move(cg)), size_(size) {}

  void set_up(const RowLayout& layout) override {
    cg_->set_up(layout);
    const int all = size_ + slots();
    space_ = std::make_unique<DeflationSpace<T>>(
        DeflationSpace<T>{.vectors = Basis<T>(layout, all),
                          .images = Basis<T>(layout, all),
                          .spare = Basis<T>(layout, std::max(size_, 3)),
                          .parts = Buffer<T>(device_of(layout), std::size_t{2} * size_)});
  }

  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    Device& device = device_of(system.x.layout());
    refresh(system);
    const int first = stop.iteration();
    const std::function<void()> after_test = stop.after_test;
    stop.after_test = [&] {
      if (after_test) after_test();
      const SkipWhen ended(device, stop.flag());
      if (const int slot = slot_of(stop.iteration() - first); slot >= 0)
        copy_sample(system.x, space_->vectors[space_->count + slot]);
    };
    space_->count > 0 ? iterate_deflated(system, stop) : cg_->iterate(system, stop);
    stop.after_test = after_test;

    const SolveResult result = stop.finish();
    const SkipWhen never(device, nullptr);
    if (result.converged() || result.reason == LinearReason::diverged_its)
      take_samples(system.x, result.iterations - first);
  }

  bool needs_definiteness() const override { return true; }
  int vectors() const override { return cg_->vectors() + (3 * size_) + (2 * slots()); }

  void describe(Section& section) const override {
    describe_recycling(section, space_ ? space_->count : 0, size_);
  }

 private:
  /// With 9 small eigenvalues and a size of 10, 16 samples did as well as 32 after two solves.
  int slots() const { return std::max(2 * size_, 14) + 1; }

  /// Where x goes after an iteration, or -1. Whenever the slots are full, the samples get twice as
  /// far apart. As the number of slots is odd, each then replaces one that is no longer wanted.
  int slot_of(int iteration) const {
    int stride = 1;
    while ((iteration - 1) / stride >= slots()) stride *= 2;
    return iteration > 0 && iteration % stride == 0 ? (iteration - 1) % slots() : -1;
  }

  void iterate_deflated(const System<T>& plain, ConvergenceControl& stop) {
    const Balancing<T> balancing(plain.preconditioner, *space_);
    PreconditionerTraits traits = plain.traits;
    traits.is_identity = false;
    cg_->iterate({plain.matrix, balancing, traits, plain.null_space, plain.side, plain.norm,
                  plain.b, plain.x, plain.starts_at_zero},
                 stop);
  }

  /// Turns the samples of x into the steps between them. Each costs an iteration to learn from, so
  /// while the iterations stay within a tenth, only every fourth solve is learnt from.
  void take_samples(const Vector<T>& x, int iterations) {
    const bool has_settled = 10 * std::abs(iterations - taught_by_) <= taught_by_;
    if (iterations < 2 || (has_settled && ++passed_over_ < 4)) return;
    taught_by_ = iterations;
    passed_over_ = 0;
    std::vector<bool> is_taken(slots());
    std::vector<Vector<T>*> samples;  // the latest first
    for (int iteration = iterations - 1; iteration > 0; --iteration) {
      const int slot = slot_of(iteration);
      if (slot < 0 || is_taken[slot]) continue;
      is_taken[slot] = true;
      samples.push_back(&space_->vectors[space_->count + slot]);
    }
    steps_ = static_cast<int>(samples.size());
    for (int j = steps_ - 1; j >= 0; --j) samples[j]->axpy(T{-1}, j > 0 ? *samples[j - 1] : x);
  }

  /// Fits the space to the present A and B, and takes in the steps of the last solve.
  void refresh(const System<T>& system) {
    DeflationSpace<T>& space = *space_;
    const int all = space.count + std::exchange(steps_, 0);
    if (all == 0) return;
    const RowLayout& layout = system.x.layout();
    const SkipWhen never(device_of(layout), nullptr);
    const Event event(device_of(layout), "KSPRecycle", Event::whole_scope);
    const int old_count = std::exchange(space.count, 0);  // in case of an exception

    const Real<T> sign = find_shift(system);
    for (int j = 0; j < all; ++j) {
      system.multiply(space.vectors[j], space.images[j]);
      if (sign < 0) space.images[j].scale(sign);
    }
    const VectorList<T> vectors = list_of(space.vectors, all);
    const VectorList<T> images = list_of(space.images, all);
    SmallMatrix weights = orthonormalizer(layout, vectors, images);
    if (all > old_count) {
      const SmallMatrix ritz = weights.adjoint() * preconditioned_gram(system, all) * weights;
      weights = weights * eigenspace(*runtime_of(layout).communicator, ritz, Wanted::smallest,
                                     size_, !is_complex<T>);
    }
    combine(vectors, weights, space.vectors, space.spare);
    combine(images, weights, space.images, space.spare);
    if (std::isnormal(space.shift)) space.count = weights.width;
  }

  /// A Rayleigh quotient of noise lies among the other eigenvalues of B A. Returns the sign of A.
  Real<T> find_shift(const System<T>& system) {
    Basis<T>& v = space_->spare;
    fill_with_noise(v[0]);
    system.multiply(v[0], v[1]);
    system.precondition(v[1], v[2]);
    const SmallMatrix dots = inner_products(system.x.layout(), {reading(v[1])}, list_of(v, 3));
    space_->shift = static_cast<Real<T>>(dots(0, 2).real() / abs(dots(0, 0)));
    return dots(0, 0).real() < 0 ? -1 : 1;
  }

  /// Y' B Y, for `count` images.
  SmallMatrix preconditioned_gram(const System<T>& system, int count) {
    const Buffer<T> dots(device_of(system.x.layout()), std::size_t{1} * count * (count + 1) / 2);
    for (int j = 0; j < count; ++j) {
      system.precondition(space_->images[j], space_->spare[0]);
      space_->images.dot({0, j + 1}, space_->spare[0], dots.data() + (j * (j + 1) / 2));
    }
    const std::vector<T> triangle = dots.to_host();
    SmallMatrix gram(count, count);
    auto entry = triangle.begin();
    for (int j = 0; j < count; ++j) {
      for (int i = 0; i <= j; ++i) gram(j, i) = conj(gram(i, j) = *entry++);
    }
    return gram;
  }

  std::unique_ptr<Method<T>> cg_;
  int size_;
  std::unique_ptr<DeflationSpace<T>> space_;
  int steps_ = 0;      // of the last solve, which follow W
  int taught_by_ = 0;  // the iterations of the last solve that was learnt from
  int passed_over_ = 0;
};

}  // namespace

template <class T>
std::unique_ptr<Method<T>> make_deflated_cg(std::unique_ptr<Method<T>> cg, int size) {
  return std::make_unique<DeflatedCg<T>>(std::move(cg), size);
}

KRAIT_INSTANTIATE_FUNCTION(make_deflated_cg)

}  // namespace krait::detail
