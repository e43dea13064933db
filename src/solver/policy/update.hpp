#pragma once

// How far to update a preconditioner when the matrix has new values.

#include "solver/request.hpp"
#include "solver/settings.hpp"

namespace krait::detail {

/// The caller's requirements outrank the program's calls, which outrank the options.
inline Update update_for(const Requirements& required, const Overrides& overrides,
                         const Settings& settings) {
  if (required.depth != Update::set_up) return required.depth;
  return overrides.reuses_preconditioner.value_or(settings.reuses_preconditioner) ? Update::keep
                                                                                  : settings.depth;
}

}  // namespace krait::detail
