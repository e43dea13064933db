#pragma once

#include <string>

#include "precond/defaults.hpp"

namespace krait::detail {

/// The options that give the same solver as a recipe of -pc_type auto, for -ksp_view.
std::string equivalent_options(const SolverDefaults& solver, const std::string& prefix);

}  // namespace krait::detail
