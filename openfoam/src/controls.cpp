// SPDX-License-Identifier: GPL-3.0-or-later

#include "controls.hpp"

#include <map>
#include <stdexcept>

namespace krait::foam {

// The limit on divergence is the one that `auto` gives CG, whose residual may rise before it falls.
Controls::Controls(const Foam::dictionary& entry, Foam::label min_iterations)
    : options(entry.getOrDefault<Foam::string>("options", "")),
      defaults("-pc_type auto -ksp_residual_norm 1 -ksp_divtol 1e10 -ksp_min_it " +
               std::to_string(min_iterations)),
      writes_system(entry.getOrDefault("writeSystem", false)) {}

void require_own_test(const std::vector<std::string>& given_options) {
  static const std::map<std::string, std::string> remedies{
      {"-ksp_rtol", "set relTol"},
      {"-ksp_atol", "set tolerance"},
      {"-ksp_min_it", "set minIter"},
      {"-ksp_max_it", "set maxIter"},
      {"-ksp_residual_norm", "OpenFOAM tests the 1-norm of the residual"},
      {"-ksp_norm_type", "OpenFOAM tests the 1-norm of the residual"},
      {"-ksp_initial_guess_nonzero", "each solve starts from the field"}};
  for (const std::string& option : given_options) {
    if (const auto found = remedies.find(option); found != remedies.end())
      throw std::runtime_error("leave out the option " + option + ": " + found->second);
  }
}

}  // namespace krait::foam
