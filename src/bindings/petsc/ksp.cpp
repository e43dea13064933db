// -ksp_type krait: a whole linear solve in Krait.

#include <petsc/private/kspimpl.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "bridge.hpp"
#include "programs_pc.hpp"

namespace krait::petsc {
namespace {

/// PETSc's own PC, called on the host at each iteration.
std::shared_ptr<const Operator<PetscScalar>> calling_back(KSP ksp, const RowLayout& layout) {
  const auto through = [ksp](PetscErrorCode (*apply)(PC, Vec, Vec)) {
    return [ksp, apply](const Vector<PetscScalar>& x, Vector<PetscScalar>& y) {
      copy(x, ksp->work[0]);
      check(apply(ksp->pc, ksp->work[0], ksp->work[1]));
      copy(ksp->work[1], y);
    };
  };
  return make_operator<PetscScalar>(layout, through(PCApply), through(PCApplyTranspose));
}

/// Whether a KSP's type takes a preconditioner that varies. While PETSc changes the type to krait,
/// the KSP still has the name of the one that the program had set.
bool is_flexible(KSP ksp) {
  PetscBool found = PETSC_FALSE;
  check(PetscObjectTypeCompareAny(as_object(ksp), &found, KSPFGMRES, KSPPIPEFGMRES, KSPGCR,
                                  KSPPIPEGCR, KSPFCG, KSPPIPEFCG, KSPFBCGS, KSPFBCGSR, ""));
  return found == PETSC_TRUE;
}

/// PETSc looks a reason up in a table of its own.
KSPConvergedReason as_petsc_reason(LinearReason reason) {
  return reason == LinearReason::diverged_true_residual ? KSP_DIVERGED_BREAKDOWN
                                                        : static_cast<KSPConvergedReason>(reason);
}

class Ksp {
 public:
  explicit Ksp(KSP ksp) : ksp_(ksp), was_flexible_(is_flexible(ksp)) {}

  void set_up() {
    if (!bridge_) bridge_ = std::make_unique<Bridge>(as_object(ksp_));
    forget_failure();
    put_off_set_up(ksp_->pc, bridge_->has_option("-pc_type"));
  }

  void solve() {
    ksp_->its = 0;
    forget_failure();
    has_failed_ =
        meets_zero_pivot(as_object(ksp_), ksp_->errorifnotconverged, [&] { try_solve(); });
    if (!has_failed_) return;
    ksp_->reason = KSP_DIVERGED_PC_FAILED;
    check(PCSetFailedReason(ksp_->pc, PC_FACTOR_NUMERIC_ZEROPIVOT));
  }

  void view(PetscViewer viewer) {
    if (bridge_) bridge_->view(viewer);
  }

 private:
  void forget_failure() {
    if (std::exchange(has_failed_, false)) check(PCSetFailedReason(ksp_->pc, PC_NOERROR));
  }

  void try_solve() {
    Bridge::Solver& solver = updated_solver();
    PetscBool reuses = PETSC_FALSE;
    check(PCGetReusePreconditioner(ksp_->pc, &reuses));
    if (!bridge_->has_option("-ksp_reuse_preconditioner")) {
      solver.set_reuse_preconditioner(reuses == PETSC_TRUE);
    }
    solver.set_initial_guess_nonzero(ksp_->guess_zero == PETSC_FALSE);
    solver.set_tolerances(tolerances(solver.tolerances()));

    const Entries<const PetscScalar> b(ksp_->vec_rhs);
    const Entries<PetscScalar> x(ksp_->vec_sol);
    const SolveResult result = ksp_->transpose_solve == PETSC_TRUE
                                   ? solver.solve_transpose(b.span(), x.span())
                                   : solver.solve(b.span(), x.span());
    ksp_->its = result.iterations;
    ksp_->rnorm = static_cast<PetscReal>(result.residual_norm);
    ksp_->reason = as_petsc_reason(result.reason);
    bridge_->warn(result.reason == LinearReason::diverged_true_residual
                      ? "DIVERGED_TRUE_RESIDUAL: " + result.warning
                      : result.warning);
  }

  std::string side_and_norm() const {
    std::string options;
    if (ksp_->pc_side_set == PC_LEFT) options += " -ksp_pc_side left";
    if (ksp_->pc_side_set == PC_RIGHT) options += " -ksp_pc_side right";
    if (ksp_->normtype_set == KSP_NORM_NATURAL) options += " -ksp_type cg";  // GMRES has none
    const bool needs_left = ksp_->pc_side_set == PC_LEFT ||
                            ksp_->normtype_set == KSP_NORM_PRECONDITIONED ||
                            ksp_->normtype_set == KSP_NORM_NATURAL;
    if (was_flexible_ && calls_back_ && !needs_left) options += " -ksp_type fgmres";
    if (ksp_->normtype_set == KSP_NORM_DEFAULT) return options;
    return options + " -ksp_norm_type " + KSPNormTypes[ksp_->normtype_set];
  }

  std::string convergence_test() const {
    if (ksp_->converged == KSPConvergedSkip) return " -ksp_convergence_test skip";
    if (ksp_->converged != KSPConvergedDefault || ksp_->cnvP == nullptr) return {};
    const auto& test = *static_cast<const KSPConvergedDefaultCtx*>(ksp_->cnvP);
    std::string options;
    if (test.initialrtol == PETSC_TRUE) options += " -ksp_converged_use_initial_residual_norm";
    if (test.convmaxits == PETSC_TRUE) options += " -ksp_converged_maxits";
#if PETSC_VERSION_GE(3, 20, 0)
    options += " -ksp_min_it " + std::to_string(ksp_->min_it);
#endif
    return options;
  }

  /// The program's, but for those that a -krait_ option gives.
  Tolerances tolerances(Tolerances own) const {
    if (!bridge_->has_option("-ksp_rtol")) own.relative = ksp_->rtol;
    if (!bridge_->has_option("-ksp_atol")) own.absolute = ksp_->abstol;
    if (!bridge_->has_option("-ksp_divtol")) own.divergence = ksp_->divtol;
    if (!bridge_->has_option("-ksp_max_it")) {
      own.max_iterations =
          static_cast<int>(std::min<PetscInt>(ksp_->max_it, std::numeric_limits<int>::max()));
    }
    return own;
  }

  Bridge::Solver& updated_solver() {
    Mat system = nullptr;
    Mat to_precondition = nullptr;
    check(KSPGetOperators(ksp_, &system, &to_precondition));
    const std::optional<std::string> pc_options =
        bridge_->has_option("-pc_type") ? "" : options_like(ksp_->pc);
    calls_back_ = !pc_options;
    if (bridge_->update(
            system, calls_back_ ? system : to_precondition,
            pc_options.value_or("-pc_type shell") + side_and_norm() + convergence_test())) {
      connect(bridge_->solver());
    }
    Bridge::Solver& solver = bridge_->solver();
    const RowLayout& layout = solver.shape().rows;
    MatNullSpace space = nullptr;
    check(MatGetNullSpace(system, &space));
    null_space_.update(space, layout, [&](const auto& vectors) { solver.set_null_space(vectors); });
    check(MatGetTransposeNullSpace(system, &space));
    transpose_null_space_.update(
        space, layout, [&](const auto& vectors) { solver.set_transpose_null_space(vectors); });
    if (calls_back_ && ksp_->work == nullptr) check(KSPSetWorkVecs(ksp_, 2));
    if (calls_back_) solver.set_up();  // the PC may have changed
    return solver;
  }

  void connect(Bridge::Solver& solver) {
    null_space_ = transpose_null_space_ = WatchedSpace();
    if (calls_back_) solver.set_preconditioner(calling_back(ksp_, solver.shape().rows));
    solver.set_monitor([ksp = ksp_](int iteration, double norm) {
      ksp->its = iteration;
      ksp->rnorm = static_cast<PetscReal>(norm);
      check(KSPLogResidualHistory(ksp, ksp->rnorm));
      check(KSPMonitor(ksp, iteration, ksp->rnorm));
    });
  }

  KSP ksp_;
  bool was_flexible_;
  std::unique_ptr<Bridge> bridge_;  // made late, when the KSP has its prefix
  bool calls_back_ = false;
  bool has_failed_ = false;
  WatchedSpace null_space_;
  WatchedSpace transpose_null_space_;
};

Ksp& held_by(KSP ksp) { return *static_cast<Ksp*>(ksp->data); }

PetscErrorCode set_up(KSP ksp) {
  return guarded("KSPSetUp_Krait", [&] { held_by(ksp).set_up(); });
}

PetscErrorCode solve(KSP ksp) {
  return guarded("KSPSolve_Krait", [&] { held_by(ksp).solve(); });
}

PetscErrorCode view(KSP ksp, PetscViewer viewer) {
  return guarded("KSPView_Krait", [&] { held_by(ksp).view(viewer); });
}

PetscErrorCode build_solution(KSP ksp, Vec into, Vec* built) {
  return guarded("KSPBuildSolution_Krait", [&] {
    if (ksp->reason == KSP_CONVERGED_ITERATING) {
      throw Error(
          Error::Kind::bad_input,
          "a monitor asked for the iterate, which PETSc gets only when the solve has ended. "
          "For true residuals, use -krait_ksp_monitor_true_residual");
    }
    if (into != nullptr) check(VecCopy(ksp->vec_sol, into));
    if (built != nullptr) *built = into != nullptr ? into : ksp->vec_sol;
  });
}

PetscErrorCode destroy(KSP ksp) {
  delete &held_by(ksp);
  ksp->data = nullptr;
  return {};
}

}  // namespace

PetscErrorCode create_ksp(KSP ksp) {
  return guarded("KSPCreate_Krait", [&] {
    // Krait refuses a pair that its method does not take.
    check(KSPSetSupportedNorm(ksp, KSP_NORM_PRECONDITIONED, PC_LEFT, 3));
    check(KSPSetSupportedNorm(ksp, KSP_NORM_UNPRECONDITIONED, PC_RIGHT, 2));
    check(KSPSetSupportedNorm(ksp, KSP_NORM_UNPRECONDITIONED, PC_LEFT, 1));
    check(KSPSetSupportedNorm(ksp, KSP_NORM_NATURAL, PC_LEFT, 1));
    check(KSPSetSupportedNorm(ksp, KSP_NORM_NONE, PC_LEFT, 1));
    check(KSPSetSupportedNorm(ksp, KSP_NORM_NONE, PC_RIGHT, 1));
    ksp->data = new Ksp(ksp);
    ksp->setupnewmatrix = PETSC_TRUE;
    ksp->ops->setup = set_up;
    ksp->ops->solve = solve;
    ksp->ops->view = view;
    ksp->ops->buildsolution = build_solution;
    ksp->ops->buildresidual = KSPBuildResidualDefault;
    ksp->ops->destroy = destroy;
  });
}

}  // namespace krait::petsc
