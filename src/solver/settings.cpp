#include "solver/settings.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/errors.hpp"
#include "core/option_layers.hpp"

namespace krait::detail {
namespace {

constexpr std::array<std::string_view, 3> norm_kind_names{"1", "2", "max"};

bool asks_for_dense(const Options& options) {
  return options.choice("-mat_type", "aij", "dense has the solver work on a dense copy",
                        {"aij", "dense"}) == "dense";
}

/// -ksp_reuse_preconditioner outranks -ksp_update_depth, unless it is off.
UpdateRule read_update_rule(const Options& options, bool is_auto_by_default) {
  constexpr const char* reuse = "-ksp_reuse_preconditioner";
  constexpr const char* help =
      "Keep the preconditioner when the matrix's values change. With auto, the default of "
      "-pc_type auto and cpr, update it as far as pays";
  const std::string depth = options.choice("-ksp_update_depth", "set_up",
                                           "How far the preconditioner takes in new values",
                                           {update_names.begin(), update_names.end()});
  UpdateRule rule{
      .depth = static_cast<Update>(std::ranges::find(update_names, depth) - update_names.begin()),
      .interval = options.integer("-ksp_update_interval", 0,
                                  "Set up afresh at every Nth change of values; 0 for never",
                                  {.least = 0})};
  const auto given = OptionLayers::peek(options, reuse);
  // PETSc has no cpr, whose behaviour a program could count on.
  is_auto_by_default = is_auto_by_default || OptionLayers::peek(options, "-pc_type") == "cpr";
  const bool is_left_open =
      is_auto_by_default && !given && !OptionLayers::peek(options, "-ksp_update_depth");
  if (given == "auto" || is_left_open) {
    options.text(reuse, "auto", help);
    rule.depth.reset();
  } else if (options.flag(reuse, false, help)) {
    rule.depth = Update::keep;
  }
  return rule;
}

int read_recent_solutions(const Options& options) {
  if (options.choice("-ksp_guess_type", "none",
                     "fischer starts from the best mix of recent solutions",
                     {"none", "fischer"}) == "none")
    return 0;
  const std::vector<double> given = read_reals(options, "-ksp_guess_fischer_model", 2, "2,10",
                                               "model,size: how many solutions to keep")
                                        .value_or(std::vector{2.0, 10.0});
  const double model = given.front();
  const double size = given.back();
  if ((model != 1 && model != 2 && model != 3) || size < 1 || size > 1000 ||
      size != std::floor(size)) {
    reject("-{}ksp_guess_fischer_model takes a model of 1, 2 or 3, and a size from 1 to 1000",
           options.prefix());
  }
  return static_cast<int>(size);
}

}  // namespace

Tolerances read_tolerances(const Options& options, const Tolerances& usual) {
  return {.relative = options.real("-ksp_rtol", usual.relative,
                                   "Converged at this fraction of the first residual",
                                   {.least = 0, .most = 1}),
          .absolute =
              options.real("-ksp_atol", usual.absolute, "Converged at this residual", {.least = 0}),
          .divergence = read_limit(options, "-ksp_divtol", usual.divergence,
                                   "Diverged at this multiple of the first residual", 1.0),
          .max_iterations = read_limit(options, "-ksp_max_it", usual.max_iterations,
                                       "The most iterations of a linear solve", 0)};
}

StoppingCriteria read_criteria(const Options& options, const Tolerances& usual) {
  StoppingCriteria criteria{read_tolerances(options, usual)};
  criteria.min_iterations =
      options.integer("-ksp_min_it", 0, "The fewest iterations of a linear solve", {.least = 0});
  criteria.tests_norm = options.choice("-ksp_convergence_test", "default",
                                       "skip takes all iterations", {"default", "skip"}) != "skip";
  criteria.converges_at_limit =
      options.flag("-ksp_converged_maxits", false, "Call the last iteration allowed converged");
  criteria.is_relative_to_first =
      options.flag("-ksp_converged_use_initial_residual_norm", false,
                   "Take -ksp_rtol of the first guess's residual, not of b");
  return criteria;
}

std::optional<NormKind> read_norm_kind(const Options& options) {
  const std::string name =
      options.choice("-ksp_residual_norm", "default", "Test this norm of b - A x itself",
                     {"default", "1", "2", "max"});
  if (name == "default") return std::nullopt;
  return static_cast<NormKind>(std::ranges::find(norm_kind_names, name) - norm_kind_names.begin());
}

std::string_view name_of(NormKind kind) {
  return norm_kind_names.at(static_cast<std::size_t>(kind));
}

void require_sound_scale(double residual_scale) {
  if (!std::isnormal(residual_scale) || residual_scale < 0)
    reject("the scale of the residual must be positive and finite, but is {}", residual_scale);
}

bool read_ignores_second_matrix(const Options& options, const SolverDefaults& defaults) {
  return options.flag("-pc_ignore_pmat", defaults.preconditioner.ignores_second_matrix,
                      "Precondition from A, though another matrix was given for that");
}

void require_sound(const Tolerances& tolerances) {
  const auto [relative, absolute, divergence, max_iterations] = tolerances;
  const bool is_sound =
      relative >= 0 && relative <= 1 && absolute >= 0 && divergence >= 1 && max_iterations >= 0;
  if (is_sound) return;
  reject(
      "the tolerances must be a relative one from 0 to 1, an absolute one from 0, a divergence "
      "from 1 and iterations from 0, but are {}, {}, {} and {}",
      relative, absolute, divergence, max_iterations);
}

Settings::Settings(const Runtime& runtime, Options given, SolverDefaults given_defaults)
    : options(std::move(given)),
      defaults(std::move(given_defaults)),
      update(read_update_rule(options, defaults.updates_as_pays)),
      has_constant_null_space(options.flag("-ksp_constant_null_space", false,
                                           "A constant vector is in the matrix's null space")),
      ignores_second_matrix(read_ignores_second_matrix(options, defaults)),
      multiplies_densely(asks_for_dense(options)),
      uses_guess(options.flag("-ksp_initial_guess_nonzero", false, "Start from x, not from 0")),
      recent_solutions(read_recent_solutions(options)),
      checks_true_residual(options.flag("-ksp_check_true_residual", true,
                                        "Go on, or fail, if b - A x is far above the tolerance")),
      scales_diagonally(options.flag("-ksp_diagonal_scale", false,
                                     "Solve with a copy of A that has a unit diagonal")),
      throws_unless_converged(options.flag("-ksp_error_if_not_converged", false,
                                           "Make a failed linear solve an error")),
      view(runtime, options, "-ksp_view", "Describe the linear solver after each solve; or :FILE") {
}

Options Overrides::apply_to(Options base) const {
  for (const std::string& layer : options) base = OptionLayers::with_overrides(base, layer);
  return base;
}

}  // namespace krait::detail
