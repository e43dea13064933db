#pragma once

// Conjugate gradients (Hestenes and Stiefel, 1952), for A and B Hermitian and definite.
//
// The coefficients, of type S, are then real. With a complex S, no inner product takes conjugates,
// which suits complex symmetric matrices (van der Vorst and Melissen, 1990).

#include "krylov/panel_tests.hpp"
#include "krylov/short_recurrence.hpp"

namespace krait::detail {

/// The recurrence. `cg` has the kernels, for a vector (cg.cpp) or for a panel (panel_cg.cpp).
template <class Kernels, class T, class V, class Stop>
void conjugate_gradients(Kernels& cg, const System<T, V>& system, Stop& stop) {
  // A test that needs no z = B r comes before B, so that no solve ends with a B that it never uses.
  const bool defers_z = !cg.fuses_preconditioner() && !system.tests_preconditioned();
  const auto test_afresh = [&](const V& residual, const auto& test) {
    defers_z ? cg.test_residual(residual, test) : cg.precondition_and_test(residual, test);
  };
  if (!system.starts_at_zero && stop.needs_reference())
    test_afresh(system.b, stop.reference_test());
  test_afresh(cg.first_residual(), stop.repeated_test());
  while (stop.keep_going()) {
    if (defers_z) cg.precondition(stop.repeated_test(ConvergenceControl::Shown::never));
    const auto test = stop.next_test();
    cg.update_direction(test);  // p = z + beta p
    cg.find_step_length(test);  // q = A p, alpha = (r, z) / (p, q)
    if (defers_z || cg.fuses_preconditioner()) {
      cg.step_and_test(test);  // in one pass
    } else {
      cg.step(test);                         // x += alpha p, r -= alpha q
      cg.precondition_and_test(cg.r, test);  // z = B r, beta = (r, z) / the previous (r, z)
    }
  }
}

/// The coefficients for one right-hand side: a vector, a column of a panel or a system of a batch.
template <class S>
struct CgScalars {
  S rho;        // (r, z)
  S curvature;  // (p, A p)
  S alpha;
  S beta;

  KRAIT_HOST_DEVICE void find_beta(S new_rho, bool is_first) {
    beta = is_first ? S{} : new_rho / rho;
    rho = new_rho;
  }

  /// Whether the latest rho forbids another step, and why.
  KRAIT_HOST_DEVICE bool has_broken_down() const { return rho == S{} || changes_sign(beta); }
  KRAIT_HOST_DEVICE LinearReason breakdown_reason() const {
    return rho == S{} ? LinearReason::diverged_breakdown : LinearReason::diverged_indefinite_pc;
  }

  /// Finds beta, and tests convergence. `two_norm` is |z| for the preconditioned norm, or else |r|.
  KRAIT_HOST_DEVICE void test_residual(S new_rho, Norm norm, double two_norm,
                                       const ConvergenceTest& test) {
    find_beta(new_rho, test.iteration <= 0);
    test.check(tested_norm(norm, rho, two_norm), has_broken_down(), breakdown_reason());
  }

  /// Finds beta for a residual that has been tested already.
  KRAIT_HOST_DEVICE void test_rho(S new_rho, const ConvergenceTest& test) {
    find_beta(new_rho, test.iteration <= 0);
    has_broken_down() ? test.end(breakdown_reason()) : test.count();
  }

  /// Whether find_alpha() will let the solve go on.
  KRAIT_HOST_DEVICE bool can_step(S new_curvature, bool is_first) const {
    return !is_indefinite(new_curvature, is_first) && std::isfinite(magnitude(new_curvature)) &&
           std::isfinite(magnitude(rho / new_curvature));
  }

  KRAIT_HOST_DEVICE void find_alpha(S new_curvature, bool is_first, const ConvergenceTest& test) {
    if (is_indefinite(new_curvature, is_first)) {
      test.end(is_complex<S> ? LinearReason::diverged_breakdown
                             : LinearReason::diverged_indefinite_mat);
    }
    curvature = new_curvature;
    alpha = test.quotient(rho, curvature);
  }

 private:
  /// As in PETSc, the curvature may be negative as long as its sign never changes.
  KRAIT_HOST_DEVICE bool is_indefinite(S new_curvature, bool is_first) const {
    return new_curvature == S{} || (!is_first && changes_sign(new_curvature / curvature));
  }

  /// Whether the ratio of two successive inner products shows that an operator is indefinite.
  KRAIT_HOST_DEVICE static bool changes_sign(S ratio) {
    return !is_complex<S> && real_part(ratio) < 0;
  }
};

template <class T>
void cg_on_panel(const PanelSystem<T>& system, PanelTests& tests);

template <class T, class S>
struct CgState {
  Sums<T> sums;  // whose `dot` is (p, q)
  CgScalars<S> scalars;
};

template <class T, class S, template <class, class> class VectorKernels>
class Cg final : public ShortRecurrence<T, CgState<T, S>, 3> {
 public:
  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    auto& [r, p, q] = this->workspace();
    VectorKernels<T, S> kernels{system, r, p, q, this->work(), this->scalars()};
    conjugate_gradients(kernels, system, stop);
  }

  PanelForm panel_form() const override {
    return is_complex<S> ? PanelForm::none : PanelForm::same_passes;
  }
  void iterate_on_panel(const PanelSystem<T>& system, PanelTests& tests) const override {
    cg_on_panel(system, tests);
  }

  bool sets_x_itself() const override { return true; }
  bool needs_definiteness() const override { return true; }
  void describe(Section& section) const override {
    section.say_if(is_complex<S>, "is_symmetric", "variant SYMMETRIC\n");
  }
};

}  // namespace krait::detail
