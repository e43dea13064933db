// SPDX-License-Identifier: GPL-3.0-or-later

#pragma once

#include <string>
#include <vector>

#include <dictionary.H>

namespace krait::foam {

/// What a field's entry in fvSolution asks of Krait, beside the tolerances.
struct Controls {
  Controls(const Foam::dictionary& entry, Foam::label min_iterations);

  std::string options;         // the user's, which outrank the defaults
  std::string defaults;        // the adapter's
  bool writes_system = false;  // for krait-solve
};

/// Throws for an option that would change the meaning of OpenFOAM's own entries.
void require_own_test(const std::vector<std::string>& given_options);

}  // namespace krait::foam
