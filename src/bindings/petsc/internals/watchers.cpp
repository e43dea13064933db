#include "watchers.hpp"

// PETSc has no getter for the monitors, for the default test's settings, or for whether the program
// chose the side and the norm. A method reports its progress by writing into the KSP.
#include <petsc/private/kspimpl.h>

#include <algorithm>
#include <span>
#include <string>

namespace krait::petsc {
namespace {

struct Test {
  explicit Test(KSP ksp) { check(KSPGetConvergenceTest(ksp, &function, &context, nullptr)); }

  /// Null unless the test is PETSc's default.
  const KSPConvergedDefaultCtx* settings() const {
    return function == KSPConvergedDefault ? static_cast<KSPConvergedDefaultCtx*>(context)
                                           : nullptr;
  }

  decltype(&KSPConvergedDefault) function = nullptr;
  void* context = nullptr;
};

/// -ksp_monitor needs no iterates, and so lets the host run ahead of the GPU.
bool may_need_iterates(KSP ksp) {
  const auto prints_only_norms = [](auto* monitor) {
    return reinterpret_cast<void*>(monitor) == reinterpret_cast<void*>(KSPMonitorResidual);
  };
  return has_own_test(ksp) ||
         !std::ranges::all_of(std::span(ksp->monitor, ksp->numbermonitors), prints_only_norms);
}

/// Krait has fewer reasons than PETSc, and checks the true residual after these two.
LinearReason stand_in_for(KSPConvergedReason reason) {
  if (reason == KSP_CONVERGED_ITS) return LinearReason::converged_its;
  return reason > 0 ? LinearReason::converged_rtol : LinearReason::diverged_its;
}

}  // namespace

Watchers::Watchers(KSP ksp, LinearSolver<Scalar>& solver) : ksp_(ksp) {
  solver.set_monitor([this](int iteration, double norm) { show(iteration, norm); });
  solver.set_iterate_monitor({});
  solver.set_convergence_test({});
  if (!may_need_iterates(ksp)) return;
  take_side_and_norm(ksp, solver);
  solver.set_iterate_monitor([this](int /*iteration*/, const Vector<Scalar>& x) { iterate_ = x; });
  if (has_own_test(ksp)) {
    solver.set_convergence_test(
        [this](int iteration, double norm) { return test(iteration, norm); });
  }
}

void Watchers::show(int iteration, double norm) {
  ksp_->its = iteration;
  ksp_->rnorm = static_cast<PetscReal>(norm);
  check(KSPLogResidualHistory(ksp_, ksp_->rnorm));
  check(KSPMonitor(ksp_, iteration, ksp_->rnorm));
}

std::optional<LinearReason> Watchers::test(int iteration, double norm) {
  const Test own(ksp_);
  check(
      own.function(ksp_, iteration, static_cast<PetscReal>(norm), &programs_reason_, own.context));
  if (programs_reason_ == KSP_CONVERGED_ITERATING) return std::nullopt;
  return stand_in_for(programs_reason_);
}

KSPConvergedReason Watchers::verdict(LinearReason reason) const {
  const bool is_converged = static_cast<int>(reason) > 0;
  if (programs_reason_ < 0 || (programs_reason_ > 0 && is_converged)) return programs_reason_;
  // PETSc looks a reason up in a table of its own.
  return reason == LinearReason::diverged_true_residual ? KSP_DIVERGED_BREAKDOWN
                                                        : static_cast<KSPConvergedReason>(reason);
}

bool has_own_test(KSP ksp) {
  const Test test(ksp);
  if (test.function == KSPConvergedSkip || test.function == KSPLSQRConvergedDefault) return false;
  const KSPConvergedDefaultCtx* usual = test.settings();
  return usual == nullptr || usual->mininitialrtol == PETSC_TRUE || ksp->chknorm >= 0;
}

Settings norm_and_test_of(KSP ksp) {
  Settings options;
  const Test test(ksp);
  if (ksp->pc_side_set != PC_SIDE_DEFAULT)
    options["ksp_pc_side"] = lower_case(PCSides[ksp->pc_side_set]);
  if (ksp->normtype_set != KSP_NORM_DEFAULT)
    options["ksp_norm_type"] = lower_case(KSPNormTypes[ksp->normtype_set]);
  if (test.function == KSPConvergedSkip) options["ksp_convergence_test"] = "skip";
  if (const KSPConvergedDefaultCtx* usual = test.settings()) {
    if (usual->initialrtol == PETSC_TRUE) options["ksp_converged_use_initial_residual_norm"];
    if (usual->convmaxits == PETSC_TRUE) options["ksp_converged_maxits"];
#if PETSC_VERSION_GE(3, 20, 0)
    if (const PetscInt least = get(KSPGetMinimumIterations, ksp); least > 0)
      options["ksp_min_it"] = std::to_string(least);
#endif
  }
  return options;
}

// The public setters would make the side and the norm pass for the program's choice.
void take_side_and_norm(KSP ksp, LinearSolver<Scalar>& solver) {
  const Description description = solver.describe();
  ksp->pc_side = description.at("ksp/side") == "right" ? PC_RIGHT : PC_LEFT;
  const std::string norm = description.at("ksp/norm");
  PetscInt number = 0;
  PetscBool is_known = PETSC_FALSE;
  check(PetscEListFind(KSP_NORM_NATURAL + 1, KSPNormTypes, norm.c_str(), &number, &is_known));
  if (is_known != 0) ksp->normtype = static_cast<KSPNormType>(number);
}

}  // namespace krait::petsc
