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

/// The next rho and beta. Also tests |z| if `tests_z`, and otherwise only whether rho is zero.
template <class T>
void find_beta(const Vector<T>& shadow, const Vector<T>& z, BicgScalars<T>* s, bool is_first,
               bool tests_z, const ConvergenceTest& test) {
  const auto then = [=] KRAIT_HOST_DEVICE(const Sums<T>& total) {
    s->beta = is_first ? T{} : total.dot / s->rho;
    s->rho = total.dot;
    if (tests_z) {
      test.check(total.squares.root(), total.dot == T{});
    } else {
      total.dot == T{} ? test.end(LinearReason::diverged_breakdown) : test.count();
    }
  };
  dot_and_norm_then<false>(shadow, z, z, then, {"VecTDot", 2, 2, {"VecNorm"}});
}

template <class T>
class Bicg final : public ShortRecurrence<T, BicgScalars<T>, 5> {
 public:
  // An iteration applies A, B and their transposes, moves 20 vectors more, and sums twice.
  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    auto& [r, shadow_r, p, shadow_p, z] = this->workspace();
    Vector<T>& q = this->work();
    BicgScalars<T>* s = this->scalars();
    const bool tests_z = system.tests_preconditioned();
    if (!system.starts_at_zero && stop.needs_reference())
      test_norm(system.tested_form_of(system.b, z), stop.reference_test());
    system.first_true_residual(r);
    shadow_r = r;
    if (system.null_space != nullptr) system.null_space->remove_from(shadow_r);
    take_conjugates(shadow_r);

    const int first = stop.iteration();
    const auto precondition = [&](const ConvergenceTest& test) {
      auto& [residual, shadow, unused_p, unused_shadow_p, preconditioned] = this->workspace();
      system.precondition(residual, preconditioned);
      find_beta(shadow, preconditioned, s, test.iteration == first, tests_z, test);
    };
    tests_z ? precondition(stop.repeated_test()) : test_norm(r, stop.repeated_test());
    while (stop.keep_going()) {
      if (!tests_z) precondition(stop.repeated_test(ConvergenceControl::Shown::never));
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

      tests_z ? precondition(test) : test_norm(r, test);
    }
  }

  bool needs_transposes() const override { return true; }
  bool restarts_after_breakdown() const override { return true; }  // with a new shadow residual
};

}  // namespace

KRAIT_DEFINE_METHOD(bicg, std::make_unique<Bicg<T>>())

}  // namespace krait::detail
