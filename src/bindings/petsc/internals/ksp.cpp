// -ksp_type krait: a whole linear solve in Krait. As any type of KSP does, this one fills in the
// private `data` and `ops`, and reports in `its`, `rnorm` and `reason`.

#include <petsc/private/kspimpl.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <utility>

#include "../bridge.hpp"
#include "../later_settings.hpp"
#include "../log_events.hpp"
#include "../method.hpp"
#include "../near_null_space.hpp"
#include "../spectrum.hpp"
#include "../unlisted_settings.hpp"
#include "../warnings.hpp"
#include "members.hpp"
#include "sleeping_pc.hpp"
#include "watchers.hpp"

namespace krait::petsc {
namespace {

/// As PETSc's own methods leave x when the PC has failed.
void fill_with_infinity(Vec x) {
#if PETSC_VERSION_GE(3, 22, 0)
  check(VecFlag(x, 1));
#else
  check(VecSetInf(x));
#endif
}

class Ksp {
 public:
  explicit Ksp(KSP ksp)
      : ksp_(ksp), earlier_(method_before(ksp)), given_(as_object(ksp)), warnings_(as_object(ksp)) {
    take_settings(ksp, &later_);
    listen_for_pc_modifier(ksp);
  }

  /// Also opens the device, which is no part of a solve.
  void read_options() {
    given_.refresh();
    std::erase_if(later_, [&](const auto& setting) {
      return given_.take(prefix_of(ksp_), setting.first).contains(setting.first);
    });
    Bridge::renew(bridge_, as_object(ksp_), given_.for_krait());
    keep_coordinates(pc());
  }

  /// The value that one of the method's options has.
  std::string setting(const char* name, const char* otherwise) const {
    Settings options = given_.for_krait();
    options.merge(method().options);
    return options.try_emplace(name, otherwise).first->second;
  }

  void set_up() {
    if (std::exchange(has_failed_, false)) check(PCSetFailedReason(pc(), PC_NOERROR));
    given_.refresh();
    wake(pc());
    plan_ = plan_for(pc(), given_);
    if (refusal_ && refusal_->options == plan_.options)
      plan_ = Plan{.obstacle = refusal_->obstacle};
    if (plan_.obstacle.empty()) put_to_sleep(pc());
  }

  void solve() {
    ksp_->its = 0;
    ksp_->reason = KSP_CONVERGED_ITERATING;
    spectrum_.reset();
    set_up();  // the program may have changed its PC or its options
    Bridge::renew(bridge_, as_object(ksp_), given_.for_krait());
    has_failed_ = meets_zero_pivot(as_object(ksp_), get(KSPGetErrorIfNotConverged, ksp_), [&] {
      prepare_or_leave_pc_to_petsc();
      if (!has_petscs_pc_failed()) run();
    });
    if (has_failed_) check(PCSetFailedReason(pc(), PC_FACTOR_NUMERIC_ZEROPIVOT));
    if (has_failed_ || (ksp_->reason <= 0 && has_petscs_pc_failed())) {
      ksp_->reason = KSP_DIVERGED_PC_FAILED;
      fill_with_infinity(get(KSPGetSolution, ksp_));
    }
  }

  /// Returns the vector that holds the current iterate.
  Vec build_solution(Vec into) {
    if (!watchers_) {
      if (into == nullptr) return get(KSPGetSolution, ksp_);
      check(VecCopy(get(KSPGetSolution, ksp_), into));
      return into;
    }
    if (watchers_->iterate() == nullptr) {
      throw Error(Error::Kind::bad_input,
                  "during a solve, only a monitor or a convergence test can ask for the iterate");
    }
    if (into == nullptr && ksp_->work == nullptr) check(KSPSetWorkVecs(ksp_, 1));
    if (into == nullptr) into = ksp_->work[0];  // work vectors have no getter
    copy(bridge_->context(), *watchers_->iterate(), into);
    return into;
  }

  const Spectrum& spectrum() {
    if (watchers_) {
      warnings_.print_once("singular values and eigenvalues are estimated only after a solve");
      static const Spectrum unknown{-1, -1, {}, {}};  // as from a method of PETSc's that has none
      return unknown;
    }
    if (ksp_->reason == KSP_CONVERGED_ITERATING) {
      throw Error(Error::Kind::bad_input,
                  "singular values and eigenvalues can be estimated only after a solve");
    }
    if (!spectrum_) {
      set_up();
      take_side_and_norm(ksp_, bridge_->solver());
      spectrum_ = estimate_spectrum(task(), given_.for_krait());
    }
    return *spectrum_;
  }

  void view(PetscViewer viewer) {
    if (bridge_) bridge_->view(viewer);
    if (plan_.obstacle.empty() || type_of(viewer) != PETSCVIEWERASCII) return;
    check(PetscViewerASCIIPrintf(viewer, "  The shell is PETSc's own PC, since %s\n",
                                 plan_.obstacle.c_str()));
  }

 private:
  PC pc() const { return get(KSPGetPC, ksp_); }
  bool has_option(std::string_view name) const { return given_.for_krait().contains(name); }

  /// Whether a PC or a SNES holds the KSP. PETSc indents the output of such solvers, and
  /// before 3.20 marks them in no other way.
  bool is_inner() const { return get(PetscObjectGetTabLevel, as_object(ksp_)) > 0; }

  MethodChoice method() const { return choose_method(ksp_, earlier_, later_, given_); }

  Task task() const {
    Task task{.ksp = ksp_,
              .pc = pc(),
              .options = plan_.options,
              .splits = plan_.splits,
              .applies_petscs_pc = !plan_.obstacle.empty()};
    task.options.merge(method().options);
    if (task.applies_petscs_pc) task.options["pc_type"] = "shell";
    // Earlier solutions must not change a preconditioner's result or a Newton step, nor shorten a
    // solve whose steps are to give a spectrum.
    if (setting("pc_type", "") == "auto" &&
        (is_inner() || get(KSPGetComputeSingularValues, ksp_) == PETSC_TRUE))
      task.options["ksp_guess_type"] = "none";
    return task;
  }

  /// Only Krait's own solver knows which values its options take, and which matrices its libraries.
  void prepare_or_leave_pc_to_petsc() {
    try {
      prepare();
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::bad_input || plan_.options.empty() || has_option("pc_type"))
        throw;
      bridge_->take_unread_options();
      Plan refused{.options = std::move(plan_.options),
                   .obstacle = std::string("Krait refuses it: ") + error.what()};
      plan_ = Plan{.obstacle = refused.obstacle};
      wake(pc());
      prepare();  // this throws again if the fault lay elsewhere
      plan_.warning = "PETSc's own PC runs, since " + refused.obstacle;
      refusal_ = std::move(refused);
    }
  }

  void prepare() {
    if (!plan_.obstacle.empty()) {
      check(PCSetUp(pc()));
      check(PCSetUpOnBlocks(pc()));
    }
    bridge_->update(task());
    Bridge::Solver& solver = bridge_->solver();
    // A program that has once asked for reuse, as a lagging SNES does, decides on all updates.
    const bool reuses = get(PCGetReusePreconditioner, pc()) == PETSC_TRUE;
    has_asked_for_reuse_ = has_asked_for_reuse_ || reuses;
    if (has_asked_for_reuse_ && !has_option("ksp_reuse_preconditioner"))
      solver.set_reuse_preconditioner(reuses);
    solver.set_initial_guess_nonzero(get(KSPGetInitialGuessNonzero, ksp_) == PETSC_TRUE);
    solver.set_tolerances(tolerances(solver.tolerances()));
    // Set-up also tells the solver that PETSc's functions may stand for other operators now.
    if (!solves_transpose(ksp_) || !plan_.obstacle.empty()) bridge_->set_up();
  }

  /// The program's tolerances, except where a -krait_ option gives one.
  Tolerances tolerances(Tolerances own) const {
    const Tolerances programs = tolerances_of(ksp_);
    if (!has_option("ksp_rtol")) own.relative = programs.relative;
    if (!has_option("ksp_atol")) own.absolute = programs.absolute;
    if (!has_option("ksp_divtol")) own.divergence = programs.divergence;
    if (!has_option("ksp_max_it")) own.max_iterations = programs.max_iterations;
    return own;
  }

  bool has_petscs_pc_failed() const {
    return !plan_.obstacle.empty() && on_any_rank(ksp_, get(PCGetFailedReason, pc()) != PC_NOERROR);
  }

  /// Whether the KSP only applies a preconditioner for a PC or a SNES, which judges the result.
  bool is_inner_preonly() const {
    if (!is_inner() || has_option("ksp_check_true_residual")) return false;
    Settings options = given_.for_krait();
    options.merge(task().options);
    const auto [system, to_precondition] = get_all(PCGetOperators, pc());
    const bool is_direct = (options["pc_type"] == PCLU || options["pc_type"] == PCCHOLESKY) &&
                           system == to_precondition &&
                           get(PCGetReusePreconditioner, pc()) == PETSC_FALSE;
    return options["ksp_type"] == KSPPREONLY && !is_direct;
  }

  SolveResult solve_or_apply(const Vector<Scalar>& b, Vector<Scalar>& x, bool is_transposed) {
    Bridge::Solver& solver = bridge_->solver();
    if (!is_inner_preonly())
      return is_transposed ? solver.solve_transpose(b, x) : solver.solve(b, x);
    is_transposed ? solver.apply_transpose(b, x) : solver.apply(b, x);
    return {.reason = LinearReason::converged_its, .iterations = 1, .warning = solver.warning()};
  }

  void run() {
    Bridge::Solver& solver = bridge_->solver();
    const bool is_transposed = solves_transpose(ksp_);
    const auto& [of_x, of_b] = solver.shape();  // a solver maps b to x
    Wrapped b(bridge_->context(), is_transposed ? of_x : of_b, get(KSPGetRhs, ksp_), Access::read);
    Wrapped x(bridge_->context(), is_transposed ? of_b : of_x, get(KSPGetSolution, ksp_),
              Access::update);

    const auto stop_watching = [](std::optional<Watchers>* watchers) { watchers->reset(); };
    const std::unique_ptr<std::optional<Watchers>, decltype(stop_watching)> scope(&watchers_);
    const Watchers& watchers = watchers_.emplace(ksp_, solver);
    const Logged logged(log_events.solve);
    const SolveResult result = solve_or_apply(*b, *x, is_transposed);
    x.finish();
    ksp_->its = result.iterations;
    ksp_->rnorm = static_cast<PetscReal>(result.residual_norm);
    ksp_->reason = watchers.verdict(result.reason);

    warn_of_settings();
    warnings_.pass_on(result.reason == LinearReason::diverged_true_residual
                          ? "DIVERGED_TRUE_RESIDUAL: " + result.warning
                          : result.warning);
  }

  void warn_of_settings() {
    for (const std::string& warning : method().warnings) warnings_.print_once(warning);
    if (std::ranges::any_of(foreign_data_, [](std::byte each) { return each != std::byte{}; })) {
      warnings_.print_once(
          "calls such as KSPFCGSetMmax() and KSPBCGSLSetEll() have no effect in Krait after "
          "KSPSetFromOptions(). Make them before it, or give their options");
    }
    warnings_.print_once(plan_.warning);
    std::string unread;
    for (const std::string& name : bridge_->take_unread_options()) unread += ' ' + name;
    if (!unread.empty()) warnings_.print_once("these settings have no effect in Krait:" + unread);
  }

  // Some of PETSc's setters write straight into what they take for their own method's data.
  std::array<std::byte, 1024> foreign_data_{};
  KSP ksp_;
  EarlierMethod earlier_;
  Settings later_;
  GivenOptions given_;
  Plan plan_;
  std::optional<Plan> refusal_;       // the last plan that Krait's solver would not take
  std::unique_ptr<Bridge> bridge_;    // made late, when the KSP has its prefix
  std::optional<Watchers> watchers_;  // during a solve
  std::optional<Spectrum> spectrum_;
  bool has_failed_ = false;
  bool has_asked_for_reuse_ = false;
  Warnings warnings_;
};

Ksp& held_by(KSP ksp) { return *static_cast<Ksp*>(ksp->data); }

template <class Items>
PetscErrorCode read_options(KSP ksp, Items /*items*/) {
  return guarded("KSPSetFromOptions_Krait", [&] { held_by(ksp).read_options(); });
}

PetscErrorCode get_restart(KSP ksp, PetscInt* length) {
  return guarded("KSPGetRestart_Krait", [&] {
    const bool is_gcr = held_by(ksp).setting("ksp_type", "") == KSPGCR;
    *length =
        std::stoi(held_by(ksp).setting(is_gcr ? "ksp_gcr_restart" : "ksp_gmres_restart", "30"));
  });
}

constexpr std::array restart_getters{"KSPGMRESGetRestart_C", "KSPGCRGetRestart_C"};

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
    Vec solution = held_by(ksp).build_solution(into);
    if (built != nullptr) *built = solution;
  });
}

PetscErrorCode singular_values(KSP ksp, PetscReal* largest, PetscReal* smallest) {
  return guarded("KSPComputeExtremeSingularValues_Krait", [&] {
    *largest = held_by(ksp).spectrum().largest_singular_value;
    *smallest = held_by(ksp).spectrum().smallest_singular_value;
  });
}

PetscErrorCode eigenvalues(KSP ksp, PetscInt room, PetscReal* real_parts,
                           PetscReal* imaginary_parts, PetscInt* count) {
  return guarded("KSPComputeEigenvalues_Krait", [&] {
    const Spectrum& spectrum = held_by(ksp).spectrum();
    *count = std::min(room, static_cast<PetscInt>(spectrum.real_parts.size()));
    std::copy_n(spectrum.real_parts.begin(), *count, real_parts);
    std::copy_n(spectrum.imaginary_parts.begin(), *count, imaginary_parts);
  });
}

PetscErrorCode destroy(KSP ksp) {
  delete &held_by(ksp);
  ksp->data = nullptr;
  return guarded("KSPDestroy_Krait", [&] {
    take_settings(ksp, nullptr);
    for (const char* name : restart_getters)
      check(PetscObjectComposeFunction(as_object(ksp), name, nullptr));
    // The PC may go on to serve another type. KSPGetPC() would create one where there is none.
    if (ksp->pc != nullptr) wake(ksp->pc);
  });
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
    ksp->setupnewmatrix = PETSC_TRUE;  // for a call of set_up() with each new matrix
    ksp->ops->setfromoptions = read_options;
    ksp->ops->setup = set_up;
    ksp->ops->solve = solve;
    ksp->ops->view = view;
    ksp->ops->buildsolution = build_solution;
    ksp->ops->buildresidual = KSPBuildResidualDefault;
    ksp->ops->computeextremesingularvalues = singular_values;
    ksp->ops->computeeigenvalues = eigenvalues;
    ksp->ops->destroy = destroy;
    for (const char* name : restart_getters)
      check(PetscObjectComposeFunction(as_object(ksp), name, get_restart));
  });
}

}  // namespace krait::petsc
