#pragma once

// What PETSc 3.25's ex19 gives.

#include <array>
#include <string>
#include <vector>

namespace krait::test {

struct CavityReference {
  std::string options;
  double first_norm;
  std::size_t steps;  // 0 if the counts need not match
  double first_iterations;
  std::array<double, 4> field_norms;
};

std::vector<CavityReference> cavity_references();
CavityReference multigrid_reference();

/// Runs `command` with the reference's options.
void expect_petscs_answer(const std::string& command, const CavityReference& petsc);

}  // namespace krait::test
