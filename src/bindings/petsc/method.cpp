#include "method.hpp"

#include <petsc/private/kspimpl.h>
#include <petsc/private/pcimpl.h>

#include <algorithm>
#include <initializer_list>
#include <limits>

#include "changed_settings.hpp"
#include "objects.hpp"
#include "unlisted_settings.hpp"

namespace krait::petsc {
namespace {

bool is_one_of(std::string_view type, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, type) > 0;
}

const KSPConvergedDefaultCtx* default_test_of(KSP ksp) {
  return ksp->converged == KSPConvergedDefault ? static_cast<KSPConvergedDefaultCtx*>(ksp->cnvP)
                                               : nullptr;
}

/// The method that the program had set, or the nearest that Krait has.
std::string method_like(KSP ksp, const std::string& before) {
  const bool needs_left = ksp->pc_side_set == PC_LEFT ||
                          ksp->normtype_set == KSP_NORM_PRECONDITIONED ||
                          ksp->normtype_set == KSP_NORM_NATURAL;
  if (is_one_of(before, {KSPFGMRES, KSPPIPEFGMRES, KSPPIPEGCR, KSPPIPEFCG, KSPFBCGS, KSPFBCGSR}) &&
      !needs_left) {
    return KSPFGMRES;
  }
  // PETSc itself gives these two to inner solvers, where -ksp_type krait asks for a whole solve.
  if (is_method_of_krait(before) &&
      !is_one_of(before, {KSPPREONLY, KSPCHEBYSHEV, KSPGMRES, KSPFGMRES}))
    return before;
  return ksp->normtype_set == KSP_NORM_NATURAL ? KSPCG : KSPGMRES;
}

}  // namespace

bool is_method_of_krait(std::string_view type) {
  return is_one_of(type, {KSPGMRES, KSPFGMRES, KSPLGMRES, KSPPGMRES, KSPGCR, KSPCG, KSPFCG,
                          KSPPIPECG, KSPMINRES, KSPBCGS, KSPBCGSL, KSPBICG, KSPTFQMR, KSPLSQR,
                          KSPRICHARDSON, KSPCHEBYSHEV, KSPPREONLY});
}

bool has_own_test(KSP ksp) {
  if (ksp->converged == KSPConvergedSkip || ksp->converged == KSPLSQRConvergedDefault) return false;
  const KSPConvergedDefaultCtx* test = default_test_of(ksp);
  return test == nullptr || test->mininitialrtol == PETSC_TRUE || ksp->chknorm >= 0;
}

Tolerances tolerances_of(KSP ksp) {
  return {.relative = ksp->rtol,
          .absolute = ksp->abstol,
          .divergence = ksp->divtol,
          .max_iterations =
              static_cast<int>(std::min<PetscInt>(ksp->max_it, std::numeric_limits<int>::max()))};
}

Settings norm_and_test_of(KSP ksp) {
  Settings options;
  if (ksp->pc_side_set != PC_SIDE_DEFAULT)
    options["ksp_pc_side"] = lower_case(PCSides[ksp->pc_side_set]);
  if (ksp->normtype_set != KSP_NORM_DEFAULT)
    options["ksp_norm_type"] = lower_case(KSPNormTypes[ksp->normtype_set]);
  if (ksp->converged == KSPConvergedSkip) options["ksp_convergence_test"] = "skip";
  if (const KSPConvergedDefaultCtx* test = default_test_of(ksp)) {
    if (test->initialrtol == PETSC_TRUE) options["ksp_converged_use_initial_residual_norm"];
    if (test->convmaxits == PETSC_TRUE) options["ksp_converged_maxits"];
#if PETSC_VERSION_GE(3, 20, 0)
    if (ksp->min_it > 0) options["ksp_min_it"] = std::to_string(ksp->min_it);
#endif
  }
  return options;
}

MethodChoice choose_method(KSP ksp, const EarlierMethod& earlier, const Settings& later,
                           const GivenOptions& given) {
  const std::string& before = earlier.type;
  MethodChoice choice{norm_and_test_of(ksp), {}};
  const auto chosen = given.for_krait().find("ksp_type");
  const bool is_chosen = chosen != given.for_krait().end();
  const std::string type = is_chosen ? chosen->second : method_like(ksp, before);
  if (!is_chosen && type != before && !is_one_of(before, {"", KSPPREONLY, KSPCHEBYSHEV, KSPGMRES}))
    choice.warnings.push_back(type + " runs in place of the program's " + before);
  choice.options["ksp_type"] = type;
  for (const auto& [name, value] : later) {  // as in PETSc, another method's setters do nothing
    if (name.starts_with("ksp_" + type + '_') ||
        (name.starts_with("ksp_gmres_") && type.ends_with(KSPGMRES)))
      choice.options[name] = value;
  }
  choice.options.merge(given.take(prefix_of(ksp), "ksp_" + type + '_'));
  if (type.ends_with(KSPGMRES)) {
    choice.options.merge(given.take(prefix_of(ksp), "ksp_gmres_"));
    choice.options.merge(orthogonalization_of(ksp));
  }
  if (!is_chosen || type == before) choice.options.merge(Settings(earlier.settings));
  if (choice.options.erase(own_orthogonalization) > 0) {
    choice.warnings.emplace_back(
        "Krait orthogonalises by Gram-Schmidt, not by the program's function");
  }
  if (modifies_pc(ksp))
    choice.warnings.emplace_back("Krait calls no function that modifies the PC");
  if (type == KSPCHEBYSHEV && before == KSPCHEBYSHEV)
    choice.warnings.emplace_back("Krait's chebyshev takes its bounds only from options");

  // Differences of F are too rough for that check, and SNES sees from F whether its step was good.
  if (Mat system = get(KSPGetPC, ksp)->mat; system != nullptr && type_of(system) == MATMFFD)
    choice.options["ksp_check_true_residual"] = "false";
  return choice;
}

}  // namespace krait::petsc
