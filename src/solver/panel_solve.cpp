#include "solver/panel_solve.hpp"

#include <cmath>
#include <utility>

namespace krait::detail {
namespace {

/// A panel's product leaves a row to a few threads.
constexpr Index longest_row = 4096;

template <class T>
Panel<T> panel_of(const RowLayout& layout, std::span<const Vector<T>> vectors) {
  PerColumn<const T*> entries{};
  for (std::size_t j = 0; j < vectors.size(); ++j) entries[j] = reading(vectors[j]);
  Panel<T> panel(device_of(layout), layout.local_size());
  panel.gather(entries);
  return panel;
}

/// Nothing if it has no form for panels.
template <class T>
std::optional<PanelMap<T>> map_of(const LinearProblem<T>& problem) {
  if (problem.traits.is_identity || problem.preconditioner->as_diagonal() != nullptr)
    return PanelMap<T>();
  const auto* able = dynamic_cast<const WorksOnPanels<T>*>(problem.preconditioner);
  if (able == nullptr || problem.traits.has_lower_precision) return std::nullopt;
  PanelMap<T> map = able->on_panels();
  return map ? std::optional(std::move(map)) : std::nullopt;
}

template <class T>
PerColumn<std::optional<SolveResult>> run_on_panel(const Iteration<T>& iteration,
                                                   const PanelMethod<T>& method,
                                                   std::span<const Vector<T>> b,
                                                   std::span<Vector<T>> x, bool from_zero) {
  const LinearProblem<T>& problem = iteration.problem();
  std::optional<PanelMap<T>> map = map_of(problem);
  if (!map) return {};
  const RowLayout& layout = b.front().layout();
  const Panel<T> right_sides = panel_of(layout, b);
  Panel<T> solutions = panel_of<T>(layout, x.first(from_zero ? 0 : x.size()));

  // A panel's norms are plain sums of squares, which only a moderate size suits.
  const auto is_moderate = [](double norm) {
    return std::isnormal(norm) && range_factor<T>(norm) == 1;
  };
  const PerColumn<T> squares = right_sides.dot(right_sides);
  const auto is_taken = [&](int j) { return is_moderate(std::sqrt(real_part(squares[j]))); };
  PanelTests tests(device_of(layout), iteration.criteria());
  for (int j = 0; j < panel_width; ++j) {
    if (!is_taken(j)) tests.leave_out(j);
  }
  const Vector<T>* diagonal = problem.preconditioner->as_diagonal();
  method({.matrix = *problem.matrix->fusable(),
          .diagonal = diagonal != nullptr ? reading(*diagonal) : nullptr,
          .map = std::move(*map),
          .side = iteration.choice().side,
          .norm = iteration.choice().norm,
          .b = right_sides,
          .x = solutions,
          .starts_at_zero = from_zero},
         tests);

  PerColumn<std::optional<SolveResult>> results;
  PerColumn<T*> wanted{};
  for (int j = 0; j < panel_width; ++j) {
    const SolveResult result = tests.result(j);
    const bool is_final = (result.converged() && is_moderate(tests.reference(j))) ||
                          result.iterations >= iteration.criteria().max_iterations;
    if (!is_taken(j) || !is_final) continue;
    results[j] = result;
    wanted[j] = writing(x[j]);
  }
  solutions.scatter(wanted);
  return results;
}

}  // namespace

template <class T>
PerColumn<std::optional<SolveResult>> run_together(const Iteration<T>& iteration,
                                                   std::span<const Vector<T>> b,
                                                   std::span<Vector<T>> x, bool from_zero) {
  const PanelMethod<T> method = iteration.run_on_panels();
  if (!method || iteration.problem().matrix->fusable()->product_form().longest_row() > longest_row)
    return {};
  try {
    return run_on_panel(iteration, method, b, x, from_zero);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::out_of_memory) throw;
    return {};  // one at a time takes a sixteenth
  }
}

#define KRAIT_INSTANTIATE(T)                                   \
  template PerColumn<std::optional<SolveResult>> run_together( \
      const Iteration<T>&, std::span<const Vector<T>>, std::span<Vector<T>>, bool);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
