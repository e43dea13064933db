// -pc_type hypre: Krait's own classical multigrid, under the names of PETSc's BoomerAMG options.

#include <string>
#include <string_view>

#include <fmt/core.h>

#include "precond/multigrid/classical.hpp"
#include "precond/types.hpp"

namespace krait::detail {
namespace {

std::string boomer(std::string_view name) { return fmt::format("-pc_hypre_boomeramg_{}", name); }

SolverDefaults read_smoother(const Options& options) {
  const std::string kind = options.choice(
      boomer("relax_type_all"), "chebyshev", "The smoother; Gauss-Seidel always sweeps both ways",
      {"chebyshev", "jacobi", "l1scaled-jacobi", "l1-gauss-seidel"});
  const int sweeps =
      options.integer(boomer("grid_sweeps_all"), 1, "The smoother's sweeps, before and after alike",
                      {.least = 1, .most = 1000});
  if (kind == "chebyshev") return smoother("chebyshev", 2 * sweeps, {.type = "jacobi"});

  SolverDefaults steps = smoother("richardson", sweeps,
                                  {.type = kind.ends_with("jacobi") ? "jacobi" : "sor",
                                   .relaxation = {.is_l1 = kind != "jacobi"}});
  steps.method.damping = options.real(boomer("relax_weight_all"), 1, "The smoother's damping",
                                      {.least = 1e-3, .most = 1.999});
  return steps;
}

ClassicalSettings read_boomer(const Options& options) {
  const std::string coarsening = options.choice(
      boomer("coarsen_type"), "pmis",
      "HMIS means PMIS, and the others mean PMIS with a second pass", {"pmis", "falgout"});
  const Bounds<double> fraction{.least = 0, .most = 1};
  return {
      .dependence = {.threshold = options.real(boomer("strong_threshold"), 0.25,
                                               "As -pc_gamg_threshold", {.least = 0, .most = 0.99}),
                     .most_row_sum = options.real(boomer("max_row_sum"), 0.9,
                                                  "As -pc_gamg_classical_max_row_sum", fraction)},
      .coarsening = coarsening == "pmis" ? CoarseningKind::pmis : CoarseningKind::dense,
      .truncation = {.most_entries = options.integer(boomer("P_max"), 4,
                                                     "As -pc_gamg_classical_p_max", {.least = 0}),
                     .fraction = options.real(boomer("truncfactor"), 0,
                                              "As -pc_gamg_classical_truncation_factor", fraction)},
      .aggressive_levels =
          options.integer(boomer("agg_nl"), 0, "As -pc_gamg_aggressive_coarsening", {.least = 0}),
      .fields = options.integer(boomer("numfunctions"), 0,
                                "The interleaved fields; 0 for the block size", {.least = 0})};
}

}  // namespace

template <class T>
PreconditionerPointer<T> make_hypre(const PreconditionerArguments<T>& arguments) {
  PreconditionerArguments<T> own = arguments;
  const Options& options = arguments.options;
  own.defaults.multigrid.cycle =
      options.choice(boomer("cycle_type"), "v", "As -pc_mg_cycle_type", {"v", "w"}).front();
  own.defaults.multigrid.cycles =
      options.integer(boomer("max_iter"), 1, "As -pc_mg_multiplicative_cycles", {.least = 1});
  return make_classical<T>(
      own, read_boomer(options),
      {.type = "hypre",
       .most_levels = read_most_levels(
           options, options.integer(boomer("max_levels"), 0, "As -pc_mg_levels", {.least = 0})),
       .few_enough_rows =
           options.integer(boomer("max_coarse_size"), 256, "As -pc_gamg_coarse_eq_limit",
                           {.least = 1, .most = 8192}),
       .smoother = read_smoother(options),
       .note = "This is Krait's own classical multigrid, not the hypre library\n"});
}

KRAIT_INSTANTIATE_FUNCTION(make_hypre)

}  // namespace krait::detail
