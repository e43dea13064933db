#include "method.hpp"

#include <algorithm>
#include <initializer_list>
#include <limits>

#include "internals/watchers.hpp"
#include "objects.hpp"

namespace krait::petsc {
namespace {

bool is_one_of(std::string_view type, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, type) > 0;
}

/// The method that the program had set, or the nearest that Krait has.
std::string method_like(const std::string& before, Settings chosen) {
  const std::string norm = chosen["ksp_norm_type"];
  const bool needs_left =
      chosen["ksp_pc_side"] == "left" || is_one_of(norm, {"preconditioned", "natural"});
  if (is_one_of(before, {KSPFGMRES, KSPPIPEFGMRES, KSPPIPEGCR, KSPPIPEFCG, KSPFBCGS, KSPFBCGSR}) &&
      !needs_left) {
    return KSPFGMRES;
  }
  // PETSc itself gives preonly and chebyshev to inner solvers, where -ksp_type krait asks for a
  // whole solve.
  if (is_method_of_krait(before) &&
      !is_one_of(before, {KSPPREONLY, KSPCHEBYSHEV, KSPGMRES, KSPFGMRES}))
    return before;
  return norm == "natural" ? KSPCG : KSPGMRES;
}

/// Whether a setting holds the solver to GMRES, since another method might refuse or ignore it.
bool needs_gmres(const Settings::value_type& setting) {
  const auto& [name, value] = setting;
  return name.starts_with("ksp_gmres_") || name == "ksp_pc_side" ||
         (name == "ksp_norm_type" && value != "unpreconditioned");
}

}  // namespace

bool is_method_of_krait(std::string_view type) {
  return is_one_of(type, {KSPGMRES, KSPFGMRES, KSPLGMRES, KSPPGMRES, KSPGCR, KSPCG, KSPFCG,
                          KSPPIPECG, KSPMINRES, KSPBCGS, KSPBCGSL, KSPBICG, KSPTFQMR, KSPLSQR,
                          KSPRICHARDSON, KSPCHEBYSHEV, KSPPREONLY});
}

Tolerances tolerances_of(KSP ksp) {
  const auto [relative, absolute, divergence, most] = get_all(KSPGetTolerances, ksp);
  return {relative, absolute, divergence,
          static_cast<int>(std::min<PetscInt>(most, std::numeric_limits<int>::max()))};
}

Settings orthogonalization_of(KSP ksp) {
  Settings settings;
#if PETSC_VERSION_GE(3, 26, 0)
  const auto process = get(KSPOrthogonalizationGet, ksp);
  const bool is_modified = process == KSPOrthogonalizationModifiedGramSchmidt;
  const bool is_classical = process == KSPOrthogonalizationClassicalGramSchmidt;
  if (const auto type = get(KSPOrthogonalizationGetCGSRefinementType, ksp);
      type != KSP_ORTHOGONALIZATION_CGS_REFINE_NEVER) {
    settings["ksp_gmres_cgs_refinement_type"] =
        lower_case(KSPOrthogonalizationCGSRefinementTypes[type]);
  }
#else
  using Process = PetscErrorCode (*)(KSP, PetscInt);
  const auto get_process =
      function_of<PetscErrorCode (*)(KSP, Process*)>(ksp, "KSPGMRESGetOrthogonalization_C");
  if (get_process == nullptr) return settings;
  const Process process = get(get_process, ksp);
  const bool is_modified = process == KSPGMRESModifiedGramSchmidtOrthogonalization;
  const bool is_classical = process == KSPGMRESClassicalGramSchmidtOrthogonalization;
#endif
  if (!is_classical)
    settings[is_modified ? "ksp_gmres_modifiedgramschmidt" : own_orthogonalization];
  return settings;
}

MethodChoice choose_method(KSP ksp, const EarlierMethod& earlier, const Settings& later,
                           const GivenOptions& given) {
  const std::string& before = earlier.type;
  MethodChoice choice{norm_and_test_of(ksp), {}};
  const auto chosen = given.for_krait().find("ksp_type");
  const bool is_chosen = chosen != given.for_krait().end();
  const std::string type = is_chosen ? chosen->second : method_like(before, choice.options);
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
  const auto pc = given.for_krait().find("pc_type");
  const bool is_automatic = pc != given.for_krait().end() && pc->second == "auto";
  if (is_automatic && before.empty() && std::ranges::none_of(choice.options, needs_gmres))
    choice.options.erase("ksp_type");
  if (modifies_pc(ksp))
    choice.warnings.emplace_back("Krait calls no function that modifies the PC");
  if (type == KSPCHEBYSHEV && before == KSPCHEBYSHEV)
    choice.warnings.emplace_back("Krait's chebyshev takes its bounds only from options");

  // Differences of F are too rough for a true residual, and SNES judges its step by F.
  const auto [has_system, has_second] = get_all(KSPGetOperatorsSet, ksp);
  Mat system = nullptr;
  if (has_system == PETSC_TRUE) check(KSPGetOperators(ksp, &system, nullptr));
  if (system != nullptr && type_of(system) == MATMFFD)
    choice.options["ksp_check_true_residual"] = "false";
  return choice;
}

}  // namespace krait::petsc
