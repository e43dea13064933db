#pragma once

// How far to update a preconditioner when the matrix has new values.

#include <cstdint>

#include "solver/request.hpp"
#include "solver/settings.hpp"

namespace krait::detail {

enum class Update : std::uint8_t { keep, set_up_again };

/// The caller's requirements outrank the program's calls, which outrank the options.
inline Update update_for(const Requirements& required, const Overrides& overrides,
                         const Settings& settings) {
  const bool keeps = required.keeps_preconditioner ||
                     overrides.reuses_preconditioner.value_or(settings.reuses_preconditioner);
  return keeps ? Update::keep : Update::set_up_again;
}

}  // namespace krait::detail
