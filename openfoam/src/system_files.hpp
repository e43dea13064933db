// SPDX-License-Identifier: GPL-3.0-or-later

#pragma once

#include "controls.hpp"
#include "system.hpp"

namespace krait::foam {

/// Writes the folder krait/TIME/FIELD.N of the case, for the Nth solve of a field in a time step.
/// `krait-solve -options_file FOLDER/options` repeats the solve. All ranks must call this together.
void write_system(const Equation& equation, const Controls& controls, System& system,
                  const Foam::scalarField& residual, const Foam::scalarField& guess);

}  // namespace krait::foam
