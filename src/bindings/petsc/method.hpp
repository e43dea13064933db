#pragma once

// A KSP's method and tolerances, in Krait's terms.

#include <petscksp.h>

#include <string>
#include <string_view>
#include <vector>

#include <krait/convergence.hpp>

#include "unlisted_settings.hpp"

namespace krait::petsc {

bool is_method_of_krait(std::string_view type);

Tolerances tolerances_of(KSP ksp);

/// A setting that has no option: GMRES is to call a function of the program's.
constexpr const char* own_orthogonalization = "ksp_gmres_own_orthogonalization";

/// The settings of GMRES's orthogonalisation that its function for options does not list.
Settings orthogonalization_of(KSP ksp);

struct MethodChoice {
  Settings options;
  std::vector<std::string> warnings;
};

/// For a KSP of the type krait. The program has made the `later` settings since it got that type.
MethodChoice choose_method(KSP ksp, const EarlierMethod& earlier, const Settings& later,
                           const GivenOptions& given);

}  // namespace krait::petsc
