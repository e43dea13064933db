// -pc_type hypre: Krait's own classical multigrid, under the names of PETSc's BoomerAMG options.

#include <string>
#include <string_view>
#include <vector>

#include <fmt/core.h>

#include "precond/multigrid/classical.hpp"
#include "precond/types.hpp"

namespace krait::detail {
namespace {

std::string boomer(std::string_view name) { return fmt::format("-pc_hypre_boomeramg_{}", name); }

SolverDefaults read_smoother(const Options& options) {
  const std::vector<std::string_view> kinds{"chebyshev",
                                            "jacobi",
                                            "l1scaled-jacobi",
                                            "fcf-jacobi",
                                            "symmetric-sor/jacobi",
                                            "l1scaled-sor/jacobi",
                                            "sor/jacobi",
                                            "backward-sor/jacobi",
                                            "l1-gauss-seidel",
                                            "backward-l1-gauss-seidel",
                                            "sequential-gauss-seidel",
                                            "seqboundary-gauss-seidel"};
  std::string kind = options.choice(boomer("relax_type_all"), "chebyshev",
                                    "The smoother; Gauss-Seidel always sweeps both ways", kinds);
  for (const char* twin : {"relax_type_down", "relax_type_up"})
    kind = options.choice(boomer(twin), kind, "The same as relax_type_all", kinds);
  int sweeps = 1;
  for (const char* name : {"grid_sweeps_all", "grid_sweeps_down", "grid_sweeps_up"}) {
    sweeps = options.integer(boomer(name), sweeps, "The smoother's sweeps, before and after alike",
                             {.least = 1, .most = 1000});
  }
  if (kind == "chebyshev") return smoother("chebyshev", 2 * sweeps, {.type = "jacobi"});

  SolverDefaults steps = smoother("richardson", sweeps, {.type = kind == "jacobi" || kind.ends_with("-jacobi") ? "jacobi" : "sor", .relaxation = {.is_l1 = kind != "jacobi"}});
  steps.method.damping = options.real(boomer("relax_weight_all"), 1, "The smoother's damping",
                                     {.least = 1e-3, .most = 1.999});
  return steps;
}

ClassicalSettings read_boomer(const Options& options) {
  const std::string coarsening =
      options.choice(boomer("coarsen_type"), "pmis",
                     "HMIS means PMIS, and the others mean PMIS with a second pass",
                     {"pmis", "hmis", "cljp", "ruge-stueben", "modifiedruge-stueben", "falgout"});
  options.choice(boomer("interp_type"), "ext+i", "The interpolation; each means extended+i",
                 {"ext+i", "ext+i-mm", "ext+i-cc", "ext", "ext+e-mm", "ext-mm", "classical",
                  "standard", "standard-wts", "direct", "multipass", "multipass-wts", "ff", "ff1"});
  options.integer(boomer("agg_num_paths"), 1, "Accepted for PETSc's sake", {.least = 1});
  options.flag(boomer("no_CF"), true,
               "Accepted for PETSc's sake: smoothers take all points in turn");
  options.real(boomer("tol"), 0, "Accepted for PETSc's sake: all cycles are taken", {.least = 0});
  for (const char* unused : {"relax_type_coarse", "grid_sweeps_coarse"})
    options.text(boomer(unused), "", "Accepted for PETSc's sake: see -mg_coarse_");
  const Bounds<double> fraction{.least = 0, .most = 1};
  return {
      .dependence = {.threshold = options.real(boomer("strong_threshold"), 0.25,
                                               "As -pc_gamg_threshold", {.least = 0, .most = 0.99}),
                     .most_row_sum = options.real(boomer("max_row_sum"), 0.9,
                                                  "As -pc_gamg_classical_max_row_sum", fraction)},
      .coarsening = coarsening.ends_with("mis") ? CoarseningKind::pmis : CoarseningKind::dense,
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
  options.choice("-pc_hypre_type", "boomeramg", "For the others, use -pc_type ilu or fsai",
                 {"boomeramg"});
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

#define KRAIT_INSTANTIATE(T) \
  template PreconditionerPointer<T> make_hypre(const PreconditionerArguments<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
