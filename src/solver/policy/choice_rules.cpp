// The rules of -pc_type auto. docs/choosing.md states them in words.

#include "solver/policy/choice_rules.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "core/errors.hpp"

namespace krait::detail {
namespace {

/// Up to this many rows, a GPU's triangular solves are all latency. A product with the inverse
/// takes one launch, and the method refines what that loses in accuracy.
constexpr GlobalIndex tiny_system = 64;

constexpr int patience_of_direct = 10;

/// The one field that diffuses, if the others are carried along or stay in their cells. In seven
/// reservoir models, capillarity and heat gave another field at most 0.08 of the pressure's
/// diffusion. In stabilised flow at a Reynolds number of 500, the velocities had 0.38 of it.
std::optional<int> pressure_field(const Survey& a) {
  constexpr double weaker = 0.15;
  constexpr double most_diffusion = 2;  // which only blocks that are all but singular exceed
  if (a.fields.empty()) return std::nullopt;
  const int pressure = most_diffusive(a.fields);
  const double diffusion = a.fields[pressure].diffusion;
  const auto is_rival = [&](const FieldCoupling& field) {
    return field.diffusion >= weaker * diffusion;
  };
  if (diffusion > most_diffusion || std::ranges::count_if(a.fields, is_rival) > 1)
    return std::nullopt;
  return pressure;
}

/// ILU's rows form a chain, which on a GPU makes its factorisation cost about as much as a tight
/// solve. On six reservoir models, three steps of block Jacobi took from 1 to 2 times ILU's
/// iterations.
std::vector<Recipe> for_reservoir(const Facts& facts, const Survey& p, int pressure) {
  const auto recipe = [&](PreconditionerDefaults::Cpr cpr) {
    cpr.pressure_field = pressure;
    return under_gmres(fmt::format("field {} diffuses, and the others hardly do", pressure),
                       {.type = "cpr", .cpr = cpr, .block_size = static_cast<int>(p.fields.size())},
                       coupled_work);
  };
  std::vector<Recipe> recipes{recipe({}), recipe({.is_thorough = true})};
  if (facts.is_on_gpu) recipes.insert(recipes.begin(), recipe({.relaxations = 3}));
  return recipes;
}

/// Jacobi, if the diagonal dominates so well that even the bound on its work is below multigrid's.
///
/// The eigenvalues of the scaled matrix lie within q, the Jacobi bound, of 1. So a product shrinks
/// the error by q, or under CG by Chebyshev's q / (1 + sqrt(1 - q^2)).
std::optional<Recipe> for_dominant_diagonal(const Facts& facts, const Survey& p, bool suits_cg) {
  // Nothing tells whether one solve will use a set-up or hundreds will. With four in mind, a
  // wrong guess costs about the same either way.
  constexpr double solves_per_set_up = 4;
  // Where Jacobi stands for an inverse, or for another matrix, the tolerance bounds nothing. The
  // condition number that it leaves is then kept below 20.
  constexpr double most_as_inverse = 19.0 / 21;

  const double q = p.diagonal.jacobi_bound;
  if (q >= 1) return std::nullopt;
  const double per_digit = -1 / std::log10(suits_cg ? q / (1 + std::sqrt(1 - (q * q))) : q);
  const Forecast multigrid = suits_cg ? aggregation_work : air_work;
  const double excess = (per_digit - multigrid.digit()) * facts.digits();
  const bool pays = facts.is_inner || facts.second ? q <= most_as_inverse
                                                   : excess <= multigrid.set_up / solves_per_set_up;
  if (!pays) return std::nullopt;
  // CG that falls far behind its bound has met other values, as when a flow that was at rest has
  // begun to move, and its matrix is no longer symmetric.
  const bool is_bounded = suits_cg && facts.method.empty() && !facts.second;
  const int bound = static_cast<int>(per_digit);
  return Recipe{fmt::format("no row's other entries add up to more than {:.3g} of its diagonal", q),
                {{.type = suits_cg ? "cg" : "bcgs"}, {.type = "jacobi"}},
                is_bounded ? 20 + (2 * bound)
                           : std::max(suits_cg ? patience_of_cg : patience_of_gmres, bound)};
}

/// The derivative of edge or face elements takes a whole space of rough fields to zero, which no
/// other multigrid keeps. A positive diagonal does not rule out waves, so GMRES follows CG.
std::vector<Recipe> for_edges_or_faces(const Facts& facts, const Survey& p) {
  const bool has_edges = facts.elements == Elements::edges;
  const std::string reason =
      fmt::format("the mesh's operators put the unknowns on {}", has_edges ? "edges" : "faces");
  const PreconditionerDefaults auxiliary{.type = has_edges ? "ams" : "ads"};
  Recipe general = under_gmres(reason, auxiliary, coupled_work);
  general.solver.method.restart = 100;
  if (!is_definite_looking(facts.system) || !is_definite_looking(p)) return {general};
  return {{reason, {{.type = "cg"}, auxiliary}, patience_of_gmres, coupled_work}, general};
}

/// Empty if a direct solve is the first choice.
std::vector<Recipe> iterative_recipes(const Facts& facts) {
  const Survey& a = facts.system;
  const Survey& p = facts.second ? *facts.second : a;
  if (facts.elements != Elements::unknown) return for_edges_or_faces(facts, p);
  if (const auto pressure = pressure_field(p)) return for_reservoir(facts, p, *pressure);
  std::vector<Recipe> splits =
      a.constraints ? for_saddle_point(facts, *a.constraints) : std::vector<Recipe>();
  if (p.diagonal.zero > 0 || (a.constraints && a.diagonal.zero > 0)) return splits;

  const bool suits_cg = is_definite_looking(p) && (a.is_hermitian && a.diagonal.zero == 0);
  std::vector<Recipe> recipes = multigrid_recipes(facts, p, suits_cg);
  recipes.insert(recipes.begin(), splits.begin(), splits.end());
  if (const auto cheap = for_dominant_diagonal(facts, p, suits_cg))
    recipes.insert(recipes.begin(), *cheap);
  return recipes;
}

/// A direct solve, then those for a matrix that is not symmetric after all, or is singular.
std::vector<Recipe> direct_recipes(const Facts& facts, const std::string& reason) {
  using enum Setback;
  const bool uses_system = facts.second && is_whole(facts.system.storage) && !facts.is_inner;
  const Survey& factored = facts.second && !uses_system ? *facts.second : facts.system;
  const bool is_exact = !facts.second || uses_system;
  const auto recipe = [&](std::string why, const char* type, bool shifts,
                          std::vector<Setback> only_after) {
    return Recipe{
        std::move(why),
        {{.type = "fgmres", .restart = is_exact ? 10 : MethodDefaults().restart},
         {.type = type, .ignores_second_matrix = uses_system, .factors = {.shifts = shifts}}},
        is_exact ? patience_of_direct : 0,
        {},
        std::move(only_after)};
  };
  const Recipe singular = recipe("the matrix is singular", "lu", true, {zero_pivot});
  if (!is_symmetric(factored)) return {recipe(reason, "lu", false, {}), singular};
  return {recipe(reason, "cholesky", false, {}),
          recipe(reason, "lu", false, {stall, breakdown, other_error}), singular};
}

std::vector<Recipe> for_least_squares(const Survey& p) {
  const auto lsqr = [](const PreconditionerDefaults& pc) {
    return SolverDefaults{{.type = "lsqr"}, pc};
  };
  const bool is_tall = p.rows >= p.columns;
  return {{"it is a least-squares problem", lsqr({.type = is_tall ? "jacobi" : "none"}),
           is_tall ? 500 : 2000},
          {"it solves the normal equations directly",
           lsqr({.type = "cholesky", .factors = {.shifts = true}})},
          {"no direct solve fits", lsqr({.type = "jacobi"}), 0, {}, {Setback::other_error}}};
}

/// Adds solvers that need little memory, and run on to the limit: the first iterative choice, then
/// those that no indefinite matrix breaks.
void add_last_resorts(const Facts& facts, const std::vector<Recipe>& iterative, bool were_tried,
                      std::vector<Recipe>& recipes) {
  const auto add = [&](const SolverDefaults& solver, bool resumes_first = false) {
    recipes.push_back(
        {"no direct solve fits", solver, 0, {}, {Setback::other_error}, true, resumes_first});
  };
  const Survey& a = facts.system;
  if (a.is_complex_symmetric && a.diagonal.zero == 0) add(solver_for_waves());
  const auto in_full = std::ranges::find(iterative, false, [](const Recipe& recipe) {
    return recipe.solver.preconditioner.is_single;
  });
  if (in_full != iterative.end()) add(in_full->solver, were_tried);
  if (a.is_hermitian && a.diagonal.zero == 0)
    add({{.type = "minres"}, {.type = "jacobi", .relaxation = {.drops_sign = true}}});
  add({{.type = "gmres"},
       {.type = "ilu", .factors = {.matches = true, .levels = 1, .shifts = true}}});
  if (a.is_hermitian && a.diagonal.zero > 0) add({{.type = "minres"}, {.type = "none"}});
}

std::vector<Recipe> candidates_for(const Facts& facts) {
  const Survey& p = facts.second ? *facts.second : facts.system;
  const bool is_least_squares = facts.system.rows != facts.system.columns || facts.method == "lsqr";
  const char* plain = is_least_squares ? "lsqr" : "gmres";
  if (p.storage == Storage::none) return {{"no matrix is stored", {{plain}, {.type = "none"}}}};
  if (p.storage == Storage::wide)
    return {{"the matrix has too many entries for any other", {{"gmres"}, {.type = "jacobi"}}}};
  if (is_least_squares) return for_least_squares(p);
  if (p.storage == Storage::dense) return direct_recipes(facts, "the matrix is dense");
  if (facts.method == "preonly" && !facts.is_inner)
    return direct_recipes(facts, "preonly needs a direct solve");

  std::vector<Recipe> iterative = iterative_recipes(facts);
  const bool has_rival = facts.may_factor && !facts.is_inner && p.rows > small_system;
  const bool is_cheap_to_factor =
      has_rival && !iterative.empty() && loses_to_factors(facts, iterative.front());
  if (has_rival && !is_cheap_to_factor) {
    for (Recipe& recipe : iterative) recipe.patience = patience_beside_factors(facts, recipe);
  }
  const bool iterates_first = p.rows > small_system && !is_cheap_to_factor;
  std::vector<Recipe> recipes = iterates_first ? iterative : std::vector<Recipe>();
  std::string why_direct = "it is the strongest choice";
  if (iterative.empty())
    why_direct = "the diagonal has zeros or both signs, which no multigrid suits";
  if (is_cheap_to_factor)
    why_direct = "its factors are expected to take less work than an iteration";
  if (p.rows <= small_system) why_direct = "the matrix is small";
  std::vector<Recipe> direct = direct_recipes(facts, why_direct);
  if (facts.is_on_gpu && p.rows <= tiny_system && !facts.is_inner) {
    recipes.push_back(direct.front());
    recipes.back().solver.preconditioner.factors.inverts = true;
  }
  for (Recipe& recipe : direct) recipes.push_back(std::move(recipe));

  add_last_resorts(facts, iterative, iterates_first, recipes);
  return recipes;
}

/// The last resorts then follow any setback.
void leave_out_direct_solves(const Facts& facts, std::vector<Recipe>& recipes) {
  std::erase_if(recipes, is_direct);
  for (Recipe& recipe : recipes) {
    if (recipe.only_after != std::vector{Setback::other_error}) continue;
    recipe.only_after.clear();
    recipe.reason = "direct solves are ruled out";
  }
  if (!recipes.empty()) return;
  if (facts.method == "preonly")
    reject("-ksp_type preonly needs a direct solve, which -pc_auto_direct off rules out");
  recipes.push_back({"direct solves are ruled out", {{.type = "gmres"}, {.type = "none"}}});
}

}  // namespace

Recipe under_gmres(std::string reason, PreconditionerDefaults preconditioner, Forecast forecast) {
  return {std::move(reason),
          {{.type = "gmres"}, std::move(preconditioner)},
          patience_of_gmres,
          forecast};
}

bool has_convective_couplings(const Survey& matrix) {
  if (matrix.is_complex_symmetric) return false;  // whose skew part is damping or mass
  return std::ranges::any_of(matrix.skewness, [](double skewness) { return skewness >= 0.05; });
}

bool has_pressure_field(const Survey& matrix) { return pressure_field(matrix).has_value(); }

std::vector<Recipe> recipes_for(const Facts& facts) {
  std::vector<Recipe> recipes = candidates_for(facts);
  if (!facts.may_factor && std::max(facts.system.rows, facts.system.columns) > small_system)
    leave_out_direct_solves(facts, recipes);
  // A small system gets an exact answer at each step.
  for (Recipe& recipe : recipes) recipe.solver.updates_as_pays = facts.system.rows > small_system;
  return recipes;
}

}  // namespace krait::detail
