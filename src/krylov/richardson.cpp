// x += scale B (b - A x). With a direct solve in single precision for B, this is iterative
// refinement.

#include "krylov/polynomial.hpp"
#include "krylov/types.hpp"

namespace krait::detail {
namespace {

/// Tests r as usual, and also reports convergence once r has stalled at the level of rounding.
template <class T>
void test_refined(const Vector<T>& r, const Vector<T>& x, Real<T> rounding, Real<T>* x_norm,
                  const ConvergenceTest& test) {
  norm_then(x, [=] KRAIT_HOST_DEVICE(const Sums<T>& total) { *x_norm = total.squares.root(); });
  norm_then(r, [=] KRAIT_HOST_DEVICE(const Sums<T>& total) {
    const Real<T> norm = total.squares.root();
    test.check(norm, norm <= rounding * *x_norm && norm > 0.9 * test.state->own_norm,
               LinearReason::converged_rtol);
  });
  conclude_test(r, test);
}

template <class T>
class Richardson final : public Polynomial<T> {
 public:
  Richardson(const Options& options, double damping)
      : scale_(options.real("-ksp_richardson_scale", damping, "The damping factor")) {}

  bool can_refine() const override { return scale_ == 1; }

  void adapt_to(const System<T>& system) override {
    if (!refines(system)) return;
    // LAPACK's bound, root n epsilon |A|. A product with noise gives the Frobenius norm of A,
    // divided by root n.
    auto& [noise, product] = this->workspace();
    fill_with_noise(noise);
    system.matrix.apply(noise, product);
    const auto n = static_cast<Real<T>>(noise.layout().size());
    rounding_ = n * epsilon<T> * product.norm() / noise.norm();
  }

  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    if (!refines(system)) {
      Polynomial<T>::iterate(system, stop);
      return;
    }
    auto& [r, correction] = this->workspace();
    if (!system.starts_at_zero && stop.needs_reference())
      test_norm(system.b, stop.reference_test());
    system.first_true_residual(r);
    test_norm(r, stop.repeated_test());
    while (stop.keep_going()) {
      system.precondition(r, correction);
      system.x.axpy(T{1}, correction);
      system.true_residual(system.x, r);
      test_refined(r, system.x, rounding_, this->scalars(), stop.next_test());
    }
  }

  void describe(Section& section) const override {
    section.say("damping factor={damping}\n", scale_);
  }

 protected:
  StepWeights weights(int /*k*/) override { return {.keep = 0, .take = scale_}; }

 private:
  bool refines(const System<T>& system) const {
    return can_refine() && suits_refinement(system.traits, system.norm);
  }

  double scale_;
  Real<T> rounding_ = 0;  // the rounding error of a residual, for an x of length 1
};

}  // namespace

KRAIT_DEFINE_METHOD(richardson, std::make_unique<Richardson<T>>(options, defaults.damping))

}  // namespace krait::detail
