// Biconjugate gradients (Fletcher, 1976). The shadow vectors are kept as their conjugates, so that
// plain transposes serve, and no product takes conjugates.

#include "krylov/short_recurrence.hpp"
#include "krylov/steps.hpp"
#include "krylov/types.hpp"

namespace krait::detail {
namespace {

template <class T>
struct BicgScalars {
  T rho;  // (z, the shadow of r)
  T alpha;
  T beta;
};

/// The next rho and beta, and the convergence test
template <class T>
void find_beta(const Vector<T>& shadow, const Vector<T>& preconditioned, const Vector<T>& tested,
               BicgScalars<T>* s, bool is_first, const ConvergenceTest& test) {
  const auto then = [=] KRAIT_HOST_DEVICE(const Sums<T>& total) {
    s->beta = is_first ? T{} : total.dot / s->rho;
    s->rho = total.dot;
    test.check(total.squares.root(), total.dot == T{});
  };
  dot_and_norm_then<false>(shadow, preconditioned, tested, then, {"VecTDot", 2, 3, {"VecNorm"}});
}

template <class T>
class Bicg final : public ShortRecurrence<T, BicgScalars<T>, 5> {
 public:
  // An iteration applies A, B and their transposes, moves 20 vectors more, and sums twice.
  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    auto& [r, shadow_r, p, shadow_p, z] = this->workspace();
    Vector<T>& q = this->work();
    BicgScalars<T>* s = this->scalars();
    const Vector<T>& tested = system.norm == Norm::preconditioned ? z : r;
    if (!system.starts_at_zero)
      test_norm(system.tested_form_of(system.b, z), stop.reference_test());
    system.first_true_residual(r);
    shadow_r = r;
    if (system.null_space != nullptr) system.null_space->remove_from(shadow_r);
    take_conjugates(shadow_r);
    system.precondition(r, z);
    find_beta(shadow_r, z, tested, s, true, stop.repeated_test());

    while (stop.keep_going()) {
      const ConvergenceTest test = stop.next_test();
      extend_direction(p, z, &s->beta);
      system.transposed.preconditioner->apply(shadow_r, z);
      extend_direction(shadow_p, z, &s->beta);

      system.matrix.apply(p, q);
      tdot_then(shadow_p, q, FindAlpha<T>{&s->alpha, &s->rho, test});
      add_multiple(system.x, 1, &s->alpha, p, test);
      add_multiple(r, -1, &s->alpha, q, test);
      system.transposed.matrix->apply(shadow_p, q);
      add_multiple(shadow_r, -1, &s->alpha, q, test);

      system.precondition(r, z);
      find_beta(shadow_r, z, tested, s, false, test);
    }
  }

  bool needs_transposes() const override { return true; }
  bool restarts_after_breakdown() const override { return true; }  // with a new shadow residual
};

}  // namespace

KRAIT_DEFINE_METHOD(bicg, std::make_unique<Bicg<T>>())

}  // namespace krait::detail
