#pragma once

#include <optional>
#include <span>

#include "solver/iteration.hpp"

namespace krait::detail {

/// A panel costs the same however few of its columns are used.
inline constexpr std::size_t fewest_columns = 6;

/// Runs the method for up to panel_width right-hand sides together, where that is possible and
/// gains. The results have yet to be checked. Where there is none, x is as it was, and needs a
/// solve of its own: that is also where a failure is looked into.
template <class T>
PerColumn<std::optional<SolveResult>> run_together(const Iteration<T>& iteration,
                                                   std::span<const Vector<T>> b,
                                                   std::span<Vector<T>> x, bool from_zero);

}  // namespace krait::detail
