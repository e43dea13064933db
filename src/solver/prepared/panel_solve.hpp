#pragma once

// Decides whether a solver works on panels, and runs it. Methods and preconditioners only say which
// panel forms they have.

#include <optional>
#include <span>

#include "solver/prepared/iteration.hpp"

namespace krait::detail {

/// A panel costs the same however few of its columns are used.
inline constexpr int fewest_panel_columns = 6;

/// In a panel's product few threads share a row, so longer rows are slow.
inline constexpr Index longest_panel_row = 4096;

/// Whether to solve for `columns` right-hand sides as one panel. Recycled solutions and a listener
/// each need the solves one by one.
template <class T>
bool suits_panel(const Iteration<T>& iteration, std::size_t columns, bool needs_each_solve);

/// Iterates on up to panel_width right-hand sides, if suits_panel(). The true residuals have yet to
/// be checked. A column with no result keeps its x, and needs a solve of its own, which also
/// diagnoses any failure.
template <class T>
PerColumn<std::optional<SolveResult>> run_panel(const Iteration<T>& iteration,
                                                std::span<const Vector<T>> b,
                                                std::span<Vector<T>> x, bool from_zero,
                                                int patience);

/// Iteration::apply() for panels. Empty unless the solver is polynomial smoothing with a diagonal
/// preconditioner. Keeps a reference to `iteration`.
template <class T>
PanelSmoother<T> panel_smoother(const Iteration<T>& iteration);

/// The same for preonly. Empty unless the preconditioner has a form for panels.
template <class T>
PanelMap<T> panel_preconditioner(const Iteration<T>& iteration);

}  // namespace krait::detail
