#include "solver/settings.hpp"

#include "core/errors.hpp"
#include "core/option_layers.hpp"

namespace krait::detail {
namespace {

bool asks_for_dense(const Options& options) {
  return options
             .choice("-mat_type", "aij", "dense has the solver work on a dense copy",
                     {"aij", "seqaij", "mpiaij", "aijcusparse", "seqaijcusparse", "mpiaijcusparse",
                      "dense", "seqdense", "densecuda", "seqdensecuda"})
             .find("dense") != std::string::npos;
}

}  // namespace

Tolerances read_tolerances(const Options& options) {
  const Tolerances usual;
  return {
      .relative =
          options.real("-ksp_rtol", usual.relative,
                       "Converged at this fraction of the first residual", {.least = 0, .most = 1}),
      .absolute =
          options.real("-ksp_atol", usual.absolute, "Converged at this residual", {.least = 0}),
      .divergence = options.real("-ksp_divtol", usual.divergence,
                                 "Diverged at this multiple of the first residual", {.least = 1}),
      .max_iterations = options.integer("-ksp_max_it", usual.max_iterations,
                                        "The most iterations of a linear solve", {.least = 0})};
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

Settings::Settings(const Options& options)
    : reuses_preconditioner(
          options.flag("-ksp_reuse_preconditioner", false,
                       "Keep the preconditioner when the matrix's values change")),
      has_constant_null_space(options.flag("-ksp_constant_null_space", false,
                                           "A constant vector is in the matrix's null space")),
      multiplies_densely(asks_for_dense(options)),
      shows_view(options.flag("-ksp_view", false, "Describe the linear solver after each solve")),
      uses_guess(options.flag("-ksp_initial_guess_nonzero", false, "Start from x, not from 0")) {}

Options Overrides::apply_to(Options base) const {
  for (const std::string& layer : options) base = OptionLayers::with_overrides(base, layer);
  return base;
}

}  // namespace krait::detail
