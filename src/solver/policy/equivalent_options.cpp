#include "solver/policy/equivalent_options.hpp"

#include <string_view>

#include <fmt/core.h>

namespace krait::detail {
namespace {

/// Appends an option with its prefix and any value to a line, if the option applies.
struct OptionAdder {
  std::string* line;
  std::string prefix;

  void operator()(bool applies, std::string_view name, const auto&... value) const {
    if (applies)
      ((*line += fmt::format(" -{}{}", prefix, name)) += ... += fmt::format(" {}", value));
  }

  OptionAdder under(const std::string& more) const { return {line, prefix + more}; }
};

void add_method(const OptionAdder& add, const MethodDefaults& method) {
  add(true, "ksp_type", method.type);
  add(method.type == "cg" && method.is_complex_symmetric, "ksp_cg_type symmetric");
  add(method.norm == Norm::unpreconditioned, "ksp_norm_type unpreconditioned");
  add(method.tolerances.divergence != Tolerances().divergence, "ksp_divtol 1e10");
  if (!method.type.ends_with("gmres")) return;
  add(method.restart != MethodDefaults().restart, "ksp_gmres_restart", method.restart);
  add(method.orthogonalizes_twice, "ksp_gmres_cgs_refinement_type refine_always");
}

void add_multigrid(const OptionAdder& add, const PreconditionerDefaults::Multigrid& multigrid) {
  add(multigrid.is_classical, "pc_gamg_type classical");
  add(multigrid.is_plain, "pc_gamg_agg_nsmooths 0");
  add(multigrid.cycle != 'v', "pc_mg_cycle_type", multigrid.cycle);
  add(multigrid.smoothing_steps.has_value(), "mg_levels_ksp_max_it",
      multigrid.smoothing_steps.value_or(0));
  add(multigrid.smooths_by_nodes, "mg_levels_pc_type pbjacobi");
  if (multigrid.strength) add(true, "pc_gamg_relative_threshold", *multigrid.strength);
  if (multigrid.l1_floor) {
    add(true, "mg_levels_pc_jacobi_type rowl1");
    add(true, "mg_levels_ksp_chebyshev_eigenvalues", fmt::format("{},1", *multigrid.l1_floor));
  }
  add(multigrid.is_light_air, "pc_air_coarsen_type pmis");
  add(multigrid.is_light_air, "pc_air_r_max", light_air_reach);
  add(multigrid.is_light_air, "pc_air_a_drop", light_air_drop);
}

void add_cpr(const OptionAdder& add, const PreconditionerDefaults::Cpr& cpr) {
  add(cpr.pressure_field.has_value(), "pc_cpr_pressure_field", cpr.pressure_field.value_or(0));
  add(cpr.is_thorough, "pc_cpr_weights quasi_impes");
  add(cpr.is_thorough, "cpr_pressure_pc_gamg_type classical");
  add(cpr.relaxations > 0, "cpr_smoother_ksp_type richardson");
  add(cpr.relaxations > 0, "cpr_smoother_ksp_max_it", cpr.relaxations);
  add(cpr.relaxations > 0, "cpr_smoother_ksp_norm_type none");
  add(cpr.relaxations > 0, "cpr_smoother_pc_type jacobi");
}

void add_split(const OptionAdder& add, const PreconditionerDefaults::Split& split) {
  add(true, "ksp_type", split.steps > 0 ? "chebyshev" : "preonly");
  add(split.steps > 0, "ksp_max_it", split.steps);
  add(split.steps > 0, "ksp_norm_type none");
  add(true, "pc_type", split.type);
  add_multigrid(add, split.multigrid);
}

void add_saddle_point(const OptionAdder& add, const PreconditionerDefaults::SaddlePoint& saddle) {
  const auto [sign, field] = saddle.constraints;
  add(true, "pc_fieldsplit_detect_saddle_point");
  add(saddle.ignores_fields, "pc_fieldsplit_ignore_fields");
  add(sign != 0, "pc_fieldsplit_constraint_sign", sign);
  add(field >= 0, "pc_fieldsplit_constraint_field", field);
  add(saddle.is_augmented, "pc_fieldsplit_type augmented");
  if (saddle.is_augmented) return;
  add(true, "pc_fieldsplit_schur_fact_type", saddle.factors);
  add(true, "pc_fieldsplit_schur_precondition", saddle.source);
  add_split(add.under("fieldsplit_0_"), saddle.primal);
  add_split(add.under("fieldsplit_1_"), saddle.complement);
}

}  // namespace

std::string equivalent_options(const SolverDefaults& solver, const std::string& prefix) {
  const PreconditionerDefaults& pc = solver.preconditioner;
  std::string line;
  const OptionAdder add{&line, prefix};
  add_method(add, solver.method);
  add(true, "pc_type", pc.type);
  add(pc.is_single, "pc_precision single");
  add(pc.relaxation.drops_sign, "pc_jacobi_abs");
  add(pc.factors.matches, "pc_factor_nonzeros_along_diagonal");
  add(pc.factors.levels > 0, "pc_factor_levels", pc.factors.levels);
  add(pc.factors.shifts, "pc_factor_shift_type nonzero");
  add(pc.factors.inverts, "pc_factor_invert");
  add(pc.ignores_second_matrix, "pc_ignore_pmat");
  add_multigrid(add, pc.multigrid);
  add(pc.block_size > 0, "mat_block_size", pc.block_size);
  add_cpr(add, pc.cpr);
  if (pc.saddle_point) add_saddle_point(add, *pc.saddle_point);
  return line.substr(1);
}

}  // namespace krait::detail
