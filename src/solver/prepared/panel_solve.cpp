#include "solver/prepared/panel_solve.hpp"

#include <cmath>
#include <utility>

namespace krait::detail {
namespace {

/// On a GPU, launches are the main cost of a system with fewer rows.
constexpr Index most_rows_bound_by_launches = 1 << 17;

/// Whether a solver needs nothing that only vectors have: ranks, null spaces, scaling or monitors.
template <class T>
bool is_plain(const Iteration<T>& iteration) {
  const LinearProblem<T>& problem = iteration.problem();
  return runtime_of(problem.matrix->shape().rows).communicator->size() == 1 &&
         problem.matrix->fusable() != nullptr && problem.null_space == nullptr &&
         problem.transpose_null_space == nullptr && problem.scaling == nullptr &&
         !iteration.is_observed();
}

template <class T>
bool has_diagonal_preconditioner(const LinearProblem<T>& problem) {
  return problem.traits.is_identity || problem.preconditioner->as_diagonal() != nullptr;
}

/// A panel's norms are plain sums of squares, which only a moderate size suits.
template <class T>
bool is_moderate(double norm) {
  return std::isnormal(norm) && range_factor<T>(norm) == 1;
}

/// Whether a solve is expected to end after one application of A's own factors, and to report the
/// plain residual.
template <class T>
bool ends_at_once(const Iteration<T>& iteration) {
  const StoppingCriteria& criteria = iteration.criteria();
  return iteration.problem().has_own_factors && !iteration.problem().traits.has_lower_precision &&
         iteration.choice().norm == Norm::unpreconditioned && criteria.min_iterations <= 1 &&
         criteria.max_iterations > 1;
}

/// x = B b, with a result for each column that meets the tolerance.
template <class T>
PerColumn<std::optional<SolveResult>> apply_factors(const Iteration<T>& iteration,
                                                    const PanelMap<T>& factors, const Panel<T>& b,
                                                    std::span<Vector<T>> x) {
  Panel<T> solutions = b.another();
  Panel<T> residuals = b.another();
  factors(b, solutions);
  iteration.problem().matrix->as_sparse().apply_to_panel(solutions, residuals, {.b = b.data()});
  const PerColumn<T> squares = b.dot(b);
  const PerColumn<T> left = residuals.dot(residuals);
  PerColumn<std::optional<SolveResult>> results;
  PerColumn<T*> wanted{};
  for (std::size_t j = 0; j < x.size(); ++j) {
    const double first = std::sqrt(real_part(squares[j]));
    const double norm = std::sqrt(real_part(left[j]));
    const double target = iteration.criteria().target(first);
    if (!is_moderate<T>(first) || first <= target || !(norm <= target)) continue;
    results[j] =
        SolveResult{.reason = norm < iteration.criteria().absolute ? LinearReason::converged_atol
                                                                   : LinearReason::converged_rtol,
                    .iterations = 1,
                    .residual_norm = norm,
                    .first_residual_norm = first};
    wanted[j] = writing(x[j]);
  }
  solutions.scatter(wanted);
  return results;
}

template <class T>
Panel<T> panel_of(const RowLayout& layout, std::span<const Vector<T>> vectors) {
  PerColumn<const T*> entries{};
  for (std::size_t j = 0; j < vectors.size(); ++j) entries[j] = reading(vectors[j]);
  Panel<T> panel(device_of(layout), layout.local_size());
  panel.gather(entries);
  panel.wanted_columns = static_cast<int>(vectors.size());
  return panel;
}

}  // namespace

template <class T>
bool suits_panel(const Iteration<T>& iteration, std::size_t columns, bool needs_each_solve) {
  const LinearProblem<T>& problem = iteration.problem();
  const StoppingCriteria& criteria = iteration.criteria();
  const PanelForm form = iteration.method().panel_form();
  if ((form == PanelForm::none && !ends_at_once(iteration)) ||
      std::cmp_less(columns, fewest_panel_columns) || needs_each_solve || !is_plain(iteration) ||
      !criteria.tests_norm || criteria.is_relative_to_first ||
      criteria.norm_kind != NormKind::two || iteration.residual_scale() != 1 ||
      problem.matrix->fusable()->product_form().longest_row() > longest_panel_row)
    return false;
  if (!has_diagonal_preconditioner(problem)) return !problem.traits.has_lower_precision;

  // With no costly preconditioner to share, more passes gain only where launches are the cost.
  const RowLayout& layout = problem.matrix->shape().rows;
  return form == PanelForm::same_passes ||
         (device_of(layout).is_cuda() && layout.size() < most_rows_bound_by_launches);
}

template <class T>
PerColumn<std::optional<SolveResult>> run_panel(const Iteration<T>& iteration,
                                                std::span<const Vector<T>> b,
                                                std::span<Vector<T>> x, bool from_zero,
                                                int patience) try {
  const bool is_diagonal = has_diagonal_preconditioner(iteration.problem());
  const PanelMap<T> map = is_diagonal ? nullptr : iteration.problem().preconditioner->on_panels();
  if (!is_diagonal && !map) return {};
  const RowLayout& layout = b.front().layout();
  const Panel<T> right_sides = panel_of(layout, b);
  if (from_zero && ends_at_once(iteration)) return apply_factors(iteration, map, right_sides, x);
  if (iteration.method().panel_form() == PanelForm::none) return {};
  Panel<T> solutions = panel_of<T>(layout, x.first(from_zero ? 0 : x.size()));
  solutions.wanted_columns = right_sides.wanted_columns;

  const PerColumn<T> squares = right_sides.dot(right_sides);
  const auto is_taken = [&](int j) { return is_moderate<T>(std::sqrt(real_part(squares[j]))); };
  StoppingCriteria criteria = iteration.criteria();
  criteria.patience = patience;
  PanelTests tests(device_of(layout), criteria);
  for (int j = 0; j < panel_width; ++j) {
    if (!is_taken(j)) tests.leave_out(j);
  }
  PanelSystem<T> system = iteration.system_for(right_sides, solutions, from_zero);
  if (map) system.panel_preconditioner = &map;
  iteration.method().iterate_on_panel(system, tests);

  PerColumn<std::optional<SolveResult>> results;
  PerColumn<T*> wanted{};
  for (int j = 0; j < panel_width; ++j) {
    const SolveResult result = tests.result(j);
    const bool is_final = (result.converged() && is_moderate<T>(tests.reference(j))) ||
                          result.iterations >= iteration.criteria().max_iterations;
    if (!is_taken(j) || !is_final) continue;
    results[j] = result;
    wanted[j] = writing(x[j]);
  }
  solutions.scatter(wanted);
  return results;
} catch (const Error& error) {
  if (error.kind() != Error::Kind::out_of_memory) throw;
  return {};  // one column at a time needs a sixteenth of the memory
}

template <class T>
PanelSmoother<T> panel_smoother(const Iteration<T>& iteration) {
  if (!is_plain(iteration) || !iteration.needs_no_test() ||
      iteration.problem().preconditioner->as_diagonal() == nullptr)
    return {};
  return [&iteration](const Panel<T>& b, Panel<T>& x, bool from_zero, Panel<T>& work) {
    iteration.choice().method->take_steps_on_panel(iteration.system_for(b, x, from_zero),
                                                   iteration.criteria().max_iterations, work);
  };
}

template <class T>
PanelMap<T> panel_preconditioner(const Iteration<T>& iteration) {
  if (!is_plain(iteration) || !iteration.method().only_preconditions() ||
      iteration.problem().matrix->fusable()->pattern().longest_row > longest_panel_row)
    return {};
  return iteration.problem().preconditioner->on_panels();
}

KRAIT_INSTANTIATE_FUNCTION(panel_preconditioner)
KRAIT_INSTANTIATE_FUNCTION(suits_panel)
KRAIT_INSTANTIATE_FUNCTION(panel_smoother)
KRAIT_INSTANTIATE_FUNCTION(run_panel)

}  // namespace krait::detail
