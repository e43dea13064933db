#pragma once

// A KSP's method and convergence test, in Krait's terms.

#include <petscksp.h>

#include <string>
#include <string_view>
#include <vector>

#include <krait/convergence.hpp>

#include "earlier_method.hpp"
#include "given_options.hpp"

namespace krait::petsc {

bool is_method_of_krait(std::string_view type);

/// Whether it has a test that Krait's options can't express, and which must therefore be called.
bool has_own_test(KSP ksp);

Tolerances tolerances_of(KSP ksp);

/// The side and norm that the program has chosen, and the settings of PETSc's convergence tests.
Settings norm_and_test_of(KSP ksp);

struct MethodChoice {
  Settings options;
  std::vector<std::string> warnings;
};

/// For a KSP of the type krait. The program has made the `later` settings since it got that type.
MethodChoice choose_method(KSP ksp, const EarlierMethod& earlier, const Settings& later,
                           const GivenOptions& given);

}  // namespace krait::petsc
