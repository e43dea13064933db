#include "newton/newton_settings.hpp"

#include "core/errors.hpp"
#include "core/option_layers.hpp"

namespace krait::detail {
namespace {

NonlinearTolerances read_newton_tolerances(const Options& options, double relative) {
  const NonlinearTolerances usual;
  return {.relative =
              options.real("-snes_rtol", relative, "Converged at this fraction of the first |F|",
                           {.least = 0, .most = 1}),
          .absolute =
              options.real("-snes_atol", usual.absolute, "Converged below this |F|", {.least = 0}),
          .step = options.real("-snes_stol", relative,
                               "Converged when a step is below this fraction of |x|", {.least = 0}),
          .divergence = read_limit(options, "-snes_divergence_tolerance", usual.divergence,
                                   "Diverged above this many times the first |F|", 1.0),
          .max_iterations =
              read_limit(options, "-snes_max_it", usual.max_iterations, "The most Newton steps", 0),
          .max_evaluations = read_limit(options, "-snes_max_funcs", usual.max_evaluations,
                                        "The most evaluations of F", 1)};
}

}  // namespace

void require_sound(const NonlinearTolerances& tolerances) {
  const auto [relative, absolute, step, divergence, max_iterations, max_evaluations] = tolerances;
  const auto require = [](bool holds, std::string_view what, double value) {
    if (!holds) reject("Newton's {}, but is {}", what, value);
  };
  require(relative >= 0 && relative <= 1, "relative tolerance must be from 0 to 1", relative);
  require(absolute >= 0, "absolute tolerance must be at least 0", absolute);
  require(step >= 0, "step tolerance must be at least 0", step);
  require(divergence >= 1, "divergence tolerance must be at least 1", divergence);
  require(max_iterations >= 0, "limit on steps must be at least 0", max_iterations);
  require(max_evaluations >= 1, "limit on evaluations must be at least 1", max_evaluations);
}

Lag::Lag(const Options& options, const char* name, const char* what)
    : steps_(options.integer(
          name, 1, fmt::format("Make {} anew every so many steps; -2 for once only", what))) {
  if (steps_ < 1 && steps_ != once) {
    reject("-{}{} {}: must be at least 1, or -2 to make {} once only", options.prefix(), name + 1,
           steps_, what);
  }
}

NewtonSettings::NewtonSettings(const RowLayout& layout, const Options& options, double tolerance)
    : prefix(options.prefix()),
      tolerances(read_newton_tolerances(options, tolerance)),
      differentiation(options.choice("-snes_jacobian", "fd",
                                     "A grid's Jacobian, by finite differences or exactly",
                                     {"fd", "ad"}) == "ad"
                          ? Differentiation::automatic
                          : Differentiation::finite_differences),
      is_matrix_free(
          options.flag("-snes_mf_operator", false,
                       "Difference F for each product, and use the Jacobian only to precondition")),
      jacobian_lag(options, "-snes_lag_jacobian", "the Jacobian"),
      preconditioner_lag(options, "-snes_lag_preconditioner", "the preconditioner"),
      coarser_grids(options.integer("-snes_grid_sequence", 0,
                                    "First solve on this many coarser grids",
                                    {.least = 0, .most = 30})),
      throws_unless_converged(options.flag("-snes_error_if_not_converged", false,
                                           "Make a failed nonlinear solve an error")),
      residuals(runtime_of(layout), options, "-snes_monitor",
                "Print |F| after each Newton step; or :FILE"),
      reasons(runtime_of(layout), options, "-snes_converged_reason",
              "Print why Newton's method ends; or ::failed"),
      view(runtime_of(layout), options, "-snes_view",
           "Describe the solvers after the solve; or :FILE"),
      solution_file(read_destination(
          options, *runtime_of(layout).communicator, "-snes_view_solution",
          "Write the solution: binary:FILE for PETSc, or vtk:FILE.vts", {"binary", "vtk"})) {
  if (options.flag("-snes_ksp_ew", false, "Solve each linear system only as well as is of use")) {
    forcing.emplace(options);
  }
  if (!solution_file) return;
  if (solution_file->file.empty()) {
    reject("-{}snes_view_solution needs a file: write binary:FILE or vtk:FILE.vts", prefix);
  }
  if (solution_file->format != "vtk") return;
  if (state_of(layout).grid_size[0] == 0) {
    reject("-{}snes_view_solution vtk: needs a solution on a Grid. Use binary:FILE", prefix);
  }
  if (solution_file->file.extension() != ".vts") {
    reject("-{}snes_view_solution: VTK knows a structured grid by its name, which must end in .vts",
           prefix);
  }
}

}  // namespace krait::detail
