#pragma once

#include <array>
#include <optional>
#include <string>

#include <krait/convergence.hpp>

#include "krylov/system.hpp"

namespace krait::detail {

/// What the -ksp_ options of a solver default to. Krait's own code sets these for the solvers that
/// it makes, and any option of the program or the user outranks them.
struct MethodDefaults {
  std::string type = {};  // empty for gmres
  std::optional<Norm> norm = {};
  Tolerances tolerances = {};
  int restart = 30;
  bool orthogonalizes_twice = false;  // for gmres
  bool is_complex_symmetric = false;  // for cg
  double damping = 1;                 // of richardson
  int recycle = 0;
  std::optional<std::array<double, 2>> eigenvalues = {};  // for chebyshev, in place of estimates

  bool operator==(const MethodDefaults&) const = default;
};

}  // namespace krait::detail
