#pragma once

// The program's PC, in Krait's terms.

#include <petscksp.h>

#include <string>
#include <vector>

#include "given_options.hpp"

namespace krait::petsc {

/// A split of a field split. The objects are PETSc's.
struct Split {       // NOLINT(misc-no-recursion): splits nest
  std::string name;  ///< Empty if the split goes by its number.
  IS rows = nullptr;
  PC pc = nullptr;
  Mat system = nullptr;      ///< For its null spaces; it may be null.
  Mat block = nullptr;       ///< For its block size and near-null space; it may be null.
  Mat own_matrix = nullptr;  ///< The program's own matrix to precondition from.
  std::vector<Split> splits = {};
};

struct Plan {
  Settings options = {};
  std::vector<Split> splits = {};

  /// Why PETSc's own PC has to run; empty if Krait's can.
  std::string obstacle = {};

  std::string warning = {};
};

/// For a PC that is awake. Sets the PC up far enough to have its inner solvers. Collective.
Plan plan_for(PC pc, const GivenOptions& given);

/// One for each row of blocks, if the PC's matrix is a `nest`.
std::vector<Split> splits_of_nest(PC pc);

}  // namespace krait::petsc
