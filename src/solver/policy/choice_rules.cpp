// The rules of -pc_type auto. docs/choosing.md states them in words.

#include "solver/policy/choice_rules.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <fmt/core.h>

#include "core/errors.hpp"

namespace krait::detail {
namespace {

/// Up to this many rows, a direct solve takes about as long as setting up multigrid.
constexpr GlobalIndex small_system = 2000;

/// Up to this many, a GPU's triangular solves are all latency. A product with the inverse takes one
/// launch, and the method refines what that loses in accuracy.
constexpr GlobalIndex tiny_system = 64;

// The iterations that a digit may take. The iterations of CG are cheap, and need no
// restart.
constexpr int patience_of_cg = 200;
constexpr int patience_of_gmres = 60;
constexpr int patience_for_waves = 500;  // nine wavelengths across a cube take about 220
constexpr int patience_of_direct = 10;
constexpr int patience_of_single = 15;  // for light multigrid, which takes from 2 to 5

bool is_definite_looking(const Survey& a) {
  return a.is_hermitian && a.diagonal.zero == 0 && a.diagonal.sign() != 0;
}

/// As in elasticity with linear elements, where the coarse levels limit convergence. With more
/// neighbours to a node it is the smoother that does.
bool has_low_order_blocks(const Survey& a) {
  constexpr int most_neighbours = 20;
  const GlobalIndex of_modes = a.modes == 6 ? 3 : 1;  // those of a rigid body in space
  const GlobalIndex fields = a.skewness.size() > 1 ? std::ssize(a.skewness) : of_modes;
  return fields > 1 && a.entries < most_neighbours * fields * a.rows;
}

/// As with anisotropy that a plane mesh does not follow, where couplings have both signs. Classical
/// interpolation suits such a matrix better than aggregates do, and costs little in short rows.
bool has_short_rows_of_both_signs(const Survey& a) {
  constexpr int most_entries = 10;
  return a.skewness.size() == 1 && a.entries < most_entries * a.rows &&
         2 * a.diagonal.outweighed > a.rows;
}

/// A scalar equation of low order, as finite volumes give, and a tolerance that takes few cycles.
/// Light multigrid has fewer levels and estimates no eigenvalues, which saves more than its few
/// extra iterations cost. At tighter tolerances those grow with the mesh.
bool suits_light_multigrid(const Survey& a, double tolerance) {
  constexpr int most_entries = 16;
  return tolerance >= 1e-6 && a.skewness.size() == 1 && a.entries < most_entries * a.rows &&
         10 * a.diagonal.outweighed < a.rows;
}

/// On a CPU, a cycle in single precision saves about a fifth where the matrix comes from memory, as
/// from 18 MB on, and nothing where it stays in a cache.
bool suits_single_precision(const Survey& a) {
  constexpr GlobalIndex least_entries = 1'500'000;
  return a.bears_single_precision && a.entries >= least_entries;
}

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

/// ILU's rows form a chain, which on a GPU makes its factorisation cost more than a loose solve. On
/// six reservoir models, three steps of block Jacobi took from 1 to 2 times ILU's iterations.
std::vector<Recipe> for_reservoir(const Facts& facts, const Survey& p, int pressure) {
  const auto recipe = [&](PreconditionerDefaults::Cpr cpr) {
    cpr.pressure_field = pressure;
    return under_gmres(
        fmt::format("field {} diffuses, and the others hardly do", pressure),
        {.type = "cpr", .cpr = cpr, .block_size = static_cast<int>(p.fields.size())});
  };
  std::vector<Recipe> recipes{recipe({}), recipe({.is_thorough = true})};
  if (facts.is_on_gpu && facts.tolerance >= 1e-4)
    recipes.insert(recipes.begin(), recipe({.relaxations = 3}));
  return recipes;
}

/// Multigrid's work, in products of a Krylov method with Jacobi.
struct MultigridWork {
  double set_up;
  double digit;
};

// Measured on diffusion and convection with dominant diagonals, in two and three dimensions.
constexpr MultigridWork work_of_aggregation{.set_up = 250, .digit = 10};
constexpr MultigridWork work_of_air{.set_up = 850, .digit = 15};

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
  const double digits =
      -std::log10(std::clamp(facts.tolerance, std::numeric_limits<double>::epsilon(), 0.1));
  const MultigridWork multigrid = suits_cg ? work_of_aggregation : work_of_air;
  const double excess = (per_digit - multigrid.digit) * digits;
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

std::vector<Recipe> for_unsymmetric(const Survey& p) {
  if (p.skewness.size() > 1) {
    return {under_gmres("each node has several coupled fields",
                        {.type = "gamg", .multigrid = {.is_classical = true}}),
            under_gmres("it makes no assumption of the matrix", {.type = "bjacobi"})};
  }
  const Recipe thorough =
      under_gmres("it is the multigrid that best withstands convection", {.type = "air"});
  if (!has_convective_couplings(p))
    return {under_gmres("the matrix is nearly symmetric", {.type = "gamg"}), thorough};
  return {under_gmres("the couplings are far from symmetric, as in convection",
                      {.type = "air", .multigrid = {.is_light_air = true}}),
          thorough};
}

/// Waves defeat multigrid. CG's residual for them is erratic, but its iterations are cheap.
SolverDefaults solver_for_waves() {
  return {{.type = "cg", .is_complex_symmetric = true}, {.type = "jacobi"}};
}

/// In a plane, a direct solve is the better one for waves.
std::vector<Recipe> for_complex_symmetric(const Facts& facts) {
  const Recipe diffusion =
      under_gmres("the matrix is complex symmetric, and may be diffusion", {.type = "gamg"});
  if (!facts.system.is_complex_symmetric || facts.system.has_small_separators) return {diffusion};
  return {diffusion,
          {"the matrix is complex symmetric, and may be waves in space", solver_for_waves(),
           patience_for_waves}};
}

/// For a matrix with no zeros on its diagonal. Empty if no multigrid suits it.
std::vector<Recipe> multigrid_recipes(const Facts& facts, const Survey& p, bool suits_cg) {
  const double tolerance = facts.is_inner ? 0 : facts.tolerance;
  const auto recipe = [&](const char* reason, const PreconditionerDefaults& preconditioner) {
    return suits_cg ? Recipe{reason, {{.type = "cg"}, preconditioner}, patience_of_cg}
                    : under_gmres(reason, preconditioner);
  };

  if (is_definite_looking(p)) {
    const Recipe aggregation =
        recipe("the matrix is symmetric, and its diagonal has one sign",
               {.type = "gamg", .multigrid = {.cycle = has_low_order_blocks(p) ? 'w' : 'v'}});
    if (suits_light_multigrid(p, tolerance)) {
      // On a GPU, a second step of smoothing seldom pays for the first three digits. On a CPU it
      // saves a third of the iterations, each of which also has its transfers and sums.
      const int steps = facts.is_on_gpu && tolerance >= 1e-3 ? 1 : 2;
      const Recipe light =
          recipe("the matrix is symmetric and of low order, and the tolerance is loose",
                 {.type = "gamg", .multigrid = {.smoothing_steps = steps, .is_light = true}});
      if (!suits_single_precision(p)) return {light, aggregation};
      Recipe rounded = light;
      rounded.solver.preconditioner.is_single = true;
      rounded.patience = patience_of_single;
      return {rounded, light, aggregation};
    }
    if (!has_short_rows_of_both_signs(p)) return {aggregation};
    return {recipe("the matrix is symmetric, and its few couplings outweigh the diagonal",
                   {.type = "gamg", .multigrid = {.is_classical = true, .smoothing_steps = 1}}),
            aggregation};
  }
  if (p.is_hermitian) return {};
  if (p.is_complex_symmetric && p.skewness.size() == 1) return for_complex_symmetric(facts);
  return for_unsymmetric(p);
}

/// The derivative of edge or face elements takes a whole space of rough fields to zero, which no
/// other multigrid keeps. A positive diagonal does not rule out waves, so GMRES follows CG.
std::vector<Recipe> for_edges_or_faces(const Facts& facts, const Survey& p) {
  const bool has_edges = facts.elements == Elements::edges;
  const std::string reason =
      fmt::format("the mesh's operators put the unknowns on {}", has_edges ? "edges" : "faces");
  const PreconditionerDefaults auxiliary{.type = has_edges ? "ams" : "ads"};
  Recipe general = under_gmres(reason, auxiliary);
  general.solver.method.restart = 100;
  if (!is_definite_looking(facts.system) || !is_definite_looking(p)) return {general};
  return {{reason, {{.type = "cg"}, auxiliary}, patience_of_gmres}, general};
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
        std::move(only_after)};
  };
  const Recipe singular = recipe("the matrix is singular", "lu", true, {zero_pivot});
  if (!factored.is_hermitian && !factored.is_complex_symmetric)
    return {recipe(reason, "lu", false, {}), singular};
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
          {"no direct solve fits", lsqr({.type = "jacobi"}), 0, {Setback::other_error}}};
}

/// Adds solvers that need little memory, and run on to the limit: the first iterative choice, then
/// those that no indefinite matrix breaks.
void add_last_resorts(const Facts& facts, const std::vector<Recipe>& iterative, bool were_tried,
                      std::vector<Recipe>& recipes) {
  const auto add = [&](const SolverDefaults& solver, bool resumes_first = false) {
    recipes.push_back(
        {"no direct solve fits", solver, 0, {Setback::other_error}, true, resumes_first});
  };
  const Survey& a = facts.system;
  if (a.is_complex_symmetric && a.diagonal.zero == 0) add(solver_for_waves());
  if (!iterative.empty()) add(iterative.front().solver, were_tried);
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

  const std::vector<Recipe> iterative = iterative_recipes(facts);
  const bool is_cheap_to_factor = facts.may_factor && is_plane_flow(facts);
  const bool iterates_first = p.rows > small_system && !is_cheap_to_factor;
  std::vector<Recipe> recipes = iterates_first ? iterative : std::vector<Recipe>();
  std::string why_direct = "it is the strongest choice";
  if (iterative.empty())
    why_direct = "the diagonal has zeros or both signs, which no multigrid suits";
  if (is_cheap_to_factor)
    why_direct = "a flow with convection is hard to iterate, and the mesh is plane";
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
    if (std::exchange(recipe.only_after, {}).empty()) continue;
    recipe.reason = "direct solves are ruled out";
  }
  if (!recipes.empty()) return;
  if (facts.method == "preonly")
    reject("-ksp_type preonly needs a direct solve, which -pc_auto_direct off rules out");
  recipes.push_back({"direct solves are ruled out", {{.type = "gmres"}, {.type = "none"}}});
}

}  // namespace

Recipe under_gmres(std::string reason, PreconditionerDefaults preconditioner) {
  return {std::move(reason), {{.type = "gmres"}, std::move(preconditioner)}, patience_of_gmres};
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
