// SPDX-License-Identifier: GPL-3.0-or-later

#pragma once

#include <vector>

#include "equation.hpp"

namespace krait::foam {

/// The entries that coupled patches add to this rank's rows, with global indices.
struct Couplings {
  std::vector<label> rows;
  std::vector<label> columns;
  std::vector<double> values;
};

// All ranks must call these together. `numbers` has the global number of each of this rank's cells.

/// Throws for a patch that is not a processor, cyclic or AMI patch.
Couplings couplings_of(const Equation& equation, const Foam::labelList& numbers);

/// Throws unless the entries act on a test vector as the patches themselves do. A patch of another
/// library may derive from a known type, and yet couple its cells in another way.
void verify(const Couplings& couplings, const Equation& equation, const Foam::labelList& numbers);

}  // namespace krait::foam
