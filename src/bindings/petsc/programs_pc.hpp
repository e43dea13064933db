#pragma once

// The PC that the program has given its KSP. It stays as the program made it, since the program may
// go on to change it or apply it.

#include <petscksp.h>

#include <optional>
#include <string>

namespace krait::petsc {

/// The options that make Krait's preconditioner of the same kind, if it has one. Collective.
std::optional<std::string> options_like(PC pc);

/// For a KSP's own set-up to call. KSPSetUp() goes on to set the PC up, which is wasted work if
/// Krait will not apply it. This puts that off until someone does.
void put_off_set_up(PC pc, bool krait_has_its_own);

}  // namespace krait::petsc
