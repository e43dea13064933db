#include "later_settings.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "changed_settings.hpp"
#include "objects.hpp"

namespace krait::petsc {
namespace {

Settings*& settings_for(KSP ksp) { return kept_on<Settings*>(ksp, "krait_later_settings"); }

std::string text_of(PetscInt number) { return std::to_string(number); }
std::string text_of(PetscReal number) { return as_text(number); }
std::string text_of(PetscBool flag) { return flag == PETSC_TRUE ? "true" : "false"; }
std::string text_of(KSPCGType type) { return lower_case(KSPCGTypes[type]); }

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

#if PETSC_VERSION_LT(3, 26, 0)  // later versions keep these two in the KSP itself
PetscErrorCode set_refinement(KSP ksp, KSPGMRESCGSRefinementType type) {
  return guarded("KSPGMRESSetCGSRefinementType_Krait", [&] {
    (*settings_for(ksp))["ksp_gmres_cgs_refinement_type"] =
        lower_case(KSPGMRESCGSRefinementTypes[type]);
  });
}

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

template <class Visit>
void for_each_setter(const Visit& visit) {
  visit("KSPGMRESSetRestart_C", set<"ksp_gmres_restart", PetscInt>);
  visit("KSPGMRESSetHapTol_C", set<"ksp_gmres_haptol", PetscReal>);
  visit("KSPGMRESSetBreakdownTolerance_C", set<"ksp_gmres_breakdown_tolerance", PetscReal>);
#if PETSC_VERSION_LT(3, 26, 0)
  visit("KSPGMRESSetCGSRefinementType_C", set_refinement);
  visit("KSPGMRESSetOrthogonalization_C", set_orthogonalization);
#endif
  visit("KSPLGMRESSetAugDim_C", set<"ksp_lgmres_augment", PetscInt>);
  visit("KSPLGMRESSetConstant_C", turn_on<"ksp_lgmres_constant">);
  visit("KSPGCRSetRestart_C", set<"ksp_gcr_restart", PetscInt>);
  visit("KSPCGSetType_C", set<"ksp_cg_type", KSPCGType>);
  visit("KSPCGUseSingleReduction_C", set<"ksp_cg_single_reduction", PetscBool>);
  visit("KSPMINRESSetUseQLP_C", set<"ksp_minres_qlp", PetscBool>);
  visit("KSPRichardsonSetScale_C", set<"ksp_richardson_scale", PetscReal>);
  visit("KSPRichardsonSetSelfScale_C", set<"ksp_richardson_self_scale", PetscBool>);
}

}  // namespace

void start_taking_settings(KSP ksp, Settings& settings) {
  settings_for(ksp) = &settings;
  for_each_setter([&](const char* name, auto* setter) {
    check(PetscObjectComposeFunction(as_object(ksp), name, setter));
  });
}

void stop_taking_settings(KSP ksp) {
  for_each_setter([&](const char* name, auto* /*setter*/) {
    check(PetscObjectComposeFunction(as_object(ksp), name, nullptr));
  });
}

}  // namespace krait::petsc
