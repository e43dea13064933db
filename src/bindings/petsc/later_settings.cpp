#include "later_settings.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "method.hpp"
#include "objects.hpp"

namespace krait::petsc {
namespace {

Settings*& settings_for(KSP ksp) { return kept_on<Settings*>(ksp, "krait_later_settings"); }

std::string text_of(PetscInt number) { return std::to_string(number); }
std::string text_of(PetscReal number) { return as_text(number); }
std::string text_of(PetscBool flag) { return flag == PETSC_TRUE ? "true" : "false"; }
std::string text_of(KSPCGType type) { return lower_case(KSPCGTypes[type]); }
#if PETSC_VERSION_LT(3, 26, 0)
std::string text_of(KSPGMRESCGSRefinementType type) {
  return lower_case(KSPGMRESCGSRefinementTypes[type]);
}
#endif

/// A string as a template's argument.
template <std::size_t Size>
struct Name {
  // NOLINTNEXTLINE(*-avoid-c-arrays)
  constexpr Name(const char (&given)[Size]) { std::copy_n(given, Size, letters.begin()); }

  std::array<char, Size> letters{};
};

template <Name Option, class Value>
PetscErrorCode set(KSP ksp, Value value) {
  return guarded("KSPSet_Krait",
                 [&] { (*settings_for(ksp))[Option.letters.data()] = text_of(value); });
}

template <Name Option>
PetscErrorCode turn_on(KSP ksp) {
  return set<Option>(ksp, PETSC_TRUE);
}

#if PETSC_VERSION_LT(3, 26, 0)  // later versions keep the orthogonalisation in the KSP itself
PetscErrorCode set_orthogonalization(KSP ksp, PetscErrorCode (*process)(KSP, PetscInt)) {
  return guarded("KSPGMRESSetOrthogonalization_Krait", [&] {
    Settings& settings = *settings_for(ksp);
    const bool is_modified = process == KSPGMRESModifiedGramSchmidtOrthogonalization;
    settings["ksp_gmres_modifiedgramschmidt"] = is_modified ? "true" : "false";
    if (!is_modified && process != KSPGMRESClassicalGramSchmidtOrthogonalization)
      settings[own_orthogonalization];
  });
}
#endif

}  // namespace

void take_settings(KSP ksp, Settings* settings) {
  settings_for(ksp) = settings;
  const auto compose = [&](const char* name, auto* setter) {
    check(PetscObjectComposeFunction(as_object(ksp), name, settings != nullptr ? setter : nullptr));
  };
  compose("KSPGMRESSetRestart_C", set<"ksp_gmres_restart", PetscInt>);
  compose("KSPGMRESSetHapTol_C", set<"ksp_gmres_haptol", PetscReal>);
  compose("KSPGMRESSetBreakdownTolerance_C", set<"ksp_gmres_breakdown_tolerance", PetscReal>);
#if PETSC_VERSION_LT(3, 26, 0)
  compose("KSPGMRESSetCGSRefinementType_C",
          set<"ksp_gmres_cgs_refinement_type", KSPGMRESCGSRefinementType>);
  compose("KSPGMRESSetOrthogonalization_C", set_orthogonalization);
#endif
  compose("KSPLGMRESSetAugDim_C", set<"ksp_lgmres_augment", PetscInt>);
  compose("KSPLGMRESSetConstant_C", turn_on<"ksp_lgmres_constant">);
  compose("KSPGCRSetRestart_C", set<"ksp_gcr_restart", PetscInt>);
  compose("KSPCGSetType_C", set<"ksp_cg_type", KSPCGType>);
  compose("KSPCGUseSingleReduction_C", set<"ksp_cg_single_reduction", PetscBool>);
  compose("KSPMINRESSetUseQLP_C", set<"ksp_minres_qlp", PetscBool>);
  compose("KSPRichardsonSetScale_C", set<"ksp_richardson_scale", PetscReal>);
  compose("KSPRichardsonSetSelfScale_C", set<"ksp_richardson_self_scale", PetscBool>);
}

}  // namespace krait::petsc
