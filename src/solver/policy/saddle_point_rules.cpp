// The rules of -pc_type auto for a matrix [A B'; B -C] with constraints. Each solver is a field
// split, and differs in what stands in for the Schur complement S = C + B inverse(A) B'.

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "solver/policy/choice_rules.hpp"

namespace krait::detail {
namespace {

using SaddlePoint = PreconditionerDefaults::SaddlePoint;
using Split = PreconditionerDefaults::Split;

/// Contact and tied meshes: few unknowns are constrained, and penalties would add few entries.
bool are_at_an_interface(const Constraints& constraints, const Survey& a) {
  return constraints.rule == ConstraintRule() && constraints.touched_share < 0.5 &&
         constraints.fill < 0.5 * static_cast<double>(a.entries);
}

std::string kind_of(const Constraints& constraints) {
  const auto [sign, field] = constraints.rule;
  if (field >= 0) return fmt::format("field {} is a constraint on the others", field);
  return fmt::format("{} rows are constraints, with {} on the diagonal", constraints.rows,
                     sign == 0 ? "zeros" : "the other sign");
}

/// A constraint that is a whole stencil, as in optimal control, makes S a fourth-order operator.
/// There classical multigrid took 0.7 of aggregation's iterations, in the same time.
Split multigrid_for_complement(const Constraints& constraints) {
  constexpr double longest_divergence = 16;  // the entries in a row of B
  if (constraints.fill <=
      longest_divergence * longest_divergence * static_cast<double>(constraints.rows))
    return {"gamg"};
  return {"gamg", {.is_classical = true, .smoothing_steps = 3}};
}

/// Each constraint is a stencil, and the unknowns that it involves are in several constraints. A
/// flux is in two, and the pressures of a flow are few beside its velocities.
bool are_state_equations(const Constraints& constraints, const Survey& a) {
  const auto count = static_cast<double>(constraints.rows);
  const double share = count / (static_cast<double>(a.rows) - count);
  return share > 0.45 && share * std::sqrt(constraints.fill / count) > 2.8;
}

/// With convection in a plane, the iterations grew with the rows along a side. A short time step
/// makes A a mass matrix, and the splits fast again.
Forecast forecast_for(const Facts& facts, const Constraints& constraints) {
  const Survey& a = facts.system;
  Forecast forecast{.set_up = 350, .iteration = 8, .iterations_a_digit = 4};
  // An unknown that is in very many constraints makes the complement dense.
  forecast.set_up *= 1 + (constraints.hub_fill / static_cast<double>(a.entries));
  // The splits seldom solved a circuit or an interior-point step in under 100 iterations.
  const bool is_no_flow = a.contrast > 1e6 || are_at_an_interface(constraints, a);
  if (is_sparser_than_a_solid(a) && (is_no_flow || !facts.prices.is_plane()))
    forecast.iterations_a_digit = 15;
  if (!has_convective_couplings(a) || constraints.massive_share >= 0.5) return forecast;
  const double in_plane =
      facts.prices.is_plane() ? 0.45 * std::sqrt(static_cast<double>(a.rows)) : 0;
  forecast.iterations_a_digit = std::max({forecast.iterations_a_digit, 10.0, in_plane});
  return forecast;
}

Recipe recipe_for(const Facts& facts, const Constraints& constraints, const char* because,
                  SaddlePoint split) {
  split.constraints = constraints.rule;
  split.ignores_fields = facts.has_other_fields;
  const bool ignores_second =
      facts.second && split.source != "a11" && facts.second->modes <= facts.system.modes;
  if (facts.method == "minres") split.factors = "diag";
  Recipe recipe = under_gmres(
      fmt::format("{}, {}", kind_of(constraints), because),
      {.type = "fieldsplit", .ignores_second_matrix = ignores_second, .saddle_point = split},
      forecast_for(facts, constraints));
  MethodDefaults& method = recipe.solver.method;
  method.restart = 100;
  // Plain GMRES needs a linear preconditioner. Penalties, and the singular coarsest level of an
  // enclosed flow, magnify rounding errors beyond that.
  if (split.is_augmented || split.complement.type != "jacobi") method.type = "fgmres";
  // Forces and gaps differ by the stiffness in any units, and so do a state's and a constraint's
  // equations. One pass then loses orthogonality.
  method.orthogonalizes_twice = split.is_augmented || split.complement.type == "pw";
  return recipe;
}

}  // namespace

std::vector<Recipe> for_saddle_point(const Facts& facts, const Constraints& constraints) {
  std::vector<Recipe> recipes;
  const auto add = [&](const char* because, const SaddlePoint& split) {
    recipes.push_back(recipe_for(facts, constraints, because, split));
  };
  const bool has_convection = has_convective_couplings(facts.system);
  const bool has_zero_block = constraints.rule == ConstraintRule();

  // If A is a stiffness matrix, S is like a mass matrix, and its diagonal will do.
  const auto add_viscous = [&] {
    const Split primal{has_convection ? "air" : "gamg"};
    add("as in viscous flow", {.primal = primal, .complement = {"jacobi"}});
    if (!facts.second || facts.second->diagonal.zero > 0) return;
    add("and a matrix was given for them",
        {.source = "a11", .primal = primal, .complement = {"jacobi"}});
  };

  if (are_at_an_interface(constraints, facts.system) && facts.method != "minres")
    add("and involve few unknowns, as in contact", {.is_augmented = true});

  // Stiffness matrices had at most 3% massive rows, and mass matrices at most 3% diffusive ones.
  // A C that is no more than a stabilisation or a compressibility leaves S like a mass matrix.
  const bool is_viscous =
      constraints.dominated_share < 0.01 && !has_convection && constraints.massive_share < 0.1;
  if (is_viscous) add_viscous();
  if (has_convection) {
    // Convection, like mass, makes S a diffusion. Smoothed interpolation would be unstable.
    add("as in flow with convection",
        {.primal = {"gamg", {.is_plain = true}}, .complement = {"gamg"}});
  } else if (constraints.diffusive_share < 0.1 && !is_viscous) {
    const Split for_mass{.type = "jacobi", .steps = 2};
    const bool is_flexible = facts.method.empty() || facts.method == "fgmres";
    if (is_flexible && are_state_equations(constraints, facts.system)) {
      add("and are equations for states, as in optimal control",
          {.factors = "full", .source = "self", .primal = for_mass, .complement = {"pw"}});
    }
    add("and the other rows are like a mass matrix, as in porous flow",
        {.primal = for_mass, .complement = multigrid_for_complement(constraints)});
  } else {
    add("and may diffuse, as in consolidation", {.primal = {"gamg"}, .complement = {"gamg"}});
  }
  if (has_zero_block && !is_viscous) add_viscous();
  return recipes;
}

}  // namespace krait::detail
