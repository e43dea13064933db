#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace krait::detail {

/// How far a preconditioner takes in a matrix's new values. Each depth includes those before it. A
/// preconditioner that lacks a depth goes to the next that it has.
enum class Update : std::uint8_t {
  keep,           ///< As little as leaves it usable
  smoothers,      ///< What acts on the finest level, such as a smoother or an incomplete factor
  coarse_values,  ///< The coarse matrices too, through the transfers as they are
  set_up,         ///< What PETSc would do: Preconditioner::set_up()
  afresh          ///< All of it, as if for the first time
};

inline constexpr std::array<std::string_view, 5> update_names{"keep", "smoothers", "coarse_values",
                                                              "set_up", "afresh"};

}  // namespace krait::detail
