// The rules of -pc_type auto for a matrix [A B'; B -C] with constraints. Each solver is a field
// split, and differs in what stands in for the Schur complement S = C + B inverse(A) B'.

#include <fmt/core.h>

#include "solver/policy/choice_rules.hpp"

namespace krait::detail {
namespace {

using SaddlePoint = PreconditionerDefaults::SaddlePoint;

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

}  // namespace

std::vector<Recipe> for_saddle_point(const Facts& facts, const Constraints& constraints) {
  std::vector<Recipe> recipes;
  const auto add = [&](const char* because, SaddlePoint split) {
    split.constraints = constraints.rule;
    if (facts.method == "minres") split.factors = "diag";
    recipes.push_back(under_gmres(fmt::format("{}, {}", kind_of(constraints), because),
                                  {.type = "fieldsplit",
                                   .ignores_second_matrix = facts.second && split.source != "a11",
                                   .saddle_point = split}));
    recipes.back().solver.method.restart = 100;
  };
  const bool has_convection = has_convective_couplings(facts.system);
  const char* const multigrid = has_convection ? "air" : "gamg";
  const bool has_zero_block = constraints.rule == ConstraintRule();

  // If A is a stiffness matrix, S is like a mass matrix, and its diagonal will do.
  const auto add_viscous = [&] {
    add("as in viscous flow", {.for_primal = multigrid, .for_complement = "jacobi"});
    if (!facts.second || facts.second->diagonal.zero > 0) return;
    add("and a matrix was given for them",
        {.source = "a11", .for_primal = multigrid, .for_complement = "jacobi"});
  };

  if (are_at_an_interface(constraints, facts.system) && facts.method != "minres")
    add("and involve few unknowns, as in contact", {.is_augmented = true});

  if (has_convection) {
    // Convection, like mass, makes S a diffusion. Smoothed interpolation would be unstable.
    add("as in flow with convection",
        {.for_primal = "gamg", .is_primal_plain = true, .for_complement = "gamg"});
    if (has_zero_block) add_viscous();
    return recipes;
  }

  // Stiffness matrices had at most 3% massive rows, and mass matrices at most 3% diffusive ones.
  const bool is_viscous = has_zero_block && constraints.massive_share < 0.1;
  if (is_viscous) add_viscous();
  if (constraints.diffusive_share < 0.1 && !is_viscous) {
    add("and the other rows are like a mass matrix, as in porous flow",
        {.for_primal = "jacobi", .primal_steps = 2, .for_complement = "gamg"});
  } else {
    add("and may diffuse, as in consolidation", {.for_primal = "gamg", .for_complement = "gamg"});
  }
  if (has_zero_block && !is_viscous) add_viscous();
  return recipes;
}

}  // namespace krait::detail
