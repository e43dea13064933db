// SPDX-License-Identifier: GPL-3.0-or-later

#pragma once

#include <string>

#include <dictionary.H>

namespace krait::foam {

/// What a field's entry in fvSolution asks of Krait, beside the tolerances.
struct Controls {
  /// Throws for an option that would change the meaning of OpenFOAM's own entries.
  Controls(const Foam::dictionary& entry, Foam::label min_iterations);

  std::string options;         // the user's, which outrank the defaults
  std::string defaults;        // the adapter's
  bool writes_system = false;  // for krait-solve
};

}  // namespace krait::foam
