// SPDX-License-Identifier: GPL-3.0-or-later

#pragma once

// OpenFOAM makes a new solver for each solve. So Krait's contexts are kept with the run's Time, and
// its systems with the mesh.

#include "controls.hpp"
#include "system.hpp"

namespace krait::foam {

/// A context has the user's options, so that those may also choose a device or ask for a profile.
const Context& context_for(const Equation& equation, const Controls& controls);

struct FoundSystem {
  System& system;
  bool is_new;
};

/// A system with the equation's present matrix. The components of a field share one, and so do its
/// entries in fvSolution, such as p and pFinal, if they differ only in their tolerances.
FoundSystem system_for(const Equation& equation, const Controls& controls);

}  // namespace krait::foam
