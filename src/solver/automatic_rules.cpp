// The rules of -pc_type auto. docs/choosing.md states them in words.

#include "solver/automatic_rules.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

namespace krait::detail {
namespace {

/// Up to here a direct solve takes about as long as setting up multigrid.
constexpr GlobalIndex small_system = 2000;

/// Couplings with a lower skewness are diffusion, and with a higher one, transport.
constexpr double diffusive = 0.05;
constexpr double one_way = 0.5;

// The iterations that a digit may take. Those of conjugate gradients are cheap, and need no
// restart.
constexpr int patience_of_cg = 200;
constexpr int patience_of_gmres = 60;
constexpr int patience_of_direct = 10;

bool is_definite_looking(const Survey& a) {
  return a.is_hermitian && a.diagonal.zero == 0 && a.diagonal.sign() != 0;
}

/// As in elasticity with linear elements, where the coarse levels limit convergence. With more
/// neighbours to a node it is the smoother that does.
bool has_low_order_blocks(const Survey& a) {
  constexpr int most_neighbours = 20;
  const GlobalIndex fields = std::ssize(a.skewness);
  return fields > 1 && a.entries < most_neighbours * fields * a.rows;
}

/// As with anisotropy that a plane mesh does not follow, where couplings have both signs. Classical
/// interpolation suits that better than aggregates do, and costs little with so few of them.
bool has_short_rows_of_both_signs(const Survey& a) {
  constexpr int most_entries = 10;
  return a.skewness.size() == 1 && a.entries < most_entries * a.rows &&
         2 * a.diagonal.outweighed > a.rows;
}

/// Its constraints are the rows with a zero on the diagonal, and involve only the other unknowns.
bool is_saddle_point(const Survey& a) {
  return a.diagonal.zero > 0 && a.diagonal.coupled_zero == 0 && 2 * a.diagonal.zero <= a.rows;
}

double greatest_skewness(const Survey& a) {
  return a.skewness.empty() ? 0 : std::ranges::max(a.skewness);
}

/// The one field that diffuses, if all others are transported.
std::optional<int> pressure_field(const Survey& a) {
  const auto is_transported = [](double skewness) { return skewness > one_way; };
  const bool has_hollow_field = 2 * a.diagonal.zero * std::ssize(a.skewness) > a.rows;
  if (a.skewness.size() < 2 || has_hollow_field ||
      std::ranges::count_if(a.skewness, is_transported) + 1 != std::ssize(a.skewness))
    return std::nullopt;
  return static_cast<int>(std::ranges::find_if_not(a.skewness, is_transported) -
                          a.skewness.begin());
}

std::vector<Recipe> for_saddle_point(const Facts& facts) {
  const Survey& a = facts.system;
  const auto recipe = [&](const std::string& like, const std::string& source,
                          const std::string& for_complement) {
    return Recipe{
        .reason = fmt::format("{} rows are constraints, with zeros on the diagonal, {}",
                              a.diagonal.zero, like),
        .method = "gmres",
        .type = "fieldsplit",
        .options = fmt::format("-ksp_gmres_restart 100 -pc_fieldsplit_detect_saddle_point "
                               "-pc_fieldsplit_schur_fact_type {} "
                               "-pc_fieldsplit_schur_precondition {} -fieldsplit_0_ksp_type "
                               "preonly -fieldsplit_0_pc_type {} "
                               "-fieldsplit_1_ksp_type preonly -fieldsplit_1_pc_type {}",
                               facts.method == "minres" ? "diag" : "upper", source,
                               greatest_skewness(a) < diffusive ? "gamg" : "air", for_complement),
        .patience = patience_of_gmres};
  };
  const std::string from_system = facts.second ? "selfp -pc_ignore_pmat" : "selfp";
  std::vector<Recipe> recipes{recipe("as in viscous flow", from_system, "jacobi")};
  if (facts.second && facts.second->diagonal.zero == 0)
    recipes.push_back(recipe("and a matrix was given for them", "a11", "jacobi"));
  recipes.push_back(recipe("as in porous flow", from_system, "gamg"));
  return recipes;
}

Recipe under_gmres(std::string reason, std::string type, std::string options = {}) {
  return {std::move(reason), "gmres", std::move(type), std::move(options), patience_of_gmres};
}

/// A plain sum is best if a cell's equations are in the same units, and weights if they are not.
std::vector<Recipe> for_reservoir(int pressure) {
  const std::string reason =
      fmt::format("field {} diffuses, and the others are transported", pressure);
  const std::string field = fmt::format("-pc_cpr_pressure_field {}", pressure);
  return {under_gmres(reason, "cpr", field + " -pc_cpr_weights sum -cpr_pressure_pc_gamg_type agg"),
          under_gmres(reason, "cpr", field)};
}

std::vector<Recipe> for_unsymmetric(const Survey& p) {
  const Recipe incomplete = under_gmres("it makes no assumption of the matrix", "bjacobi");
  if (p.skewness.size() > 1) {
    return {under_gmres("each node has several coupled fields", "gamg", "-pc_gamg_type classical"),
            incomplete};
  }
  const Recipe thorough = under_gmres("it is the multigrid that best withstands convection", "air");
  if (greatest_skewness(p) < diffusive)
    return {under_gmres("the matrix is nearly symmetric", "gamg"), thorough};
  return {under_gmres("the couplings are far from symmetric, as in convection", "air",
                      "-pc_air_coarsen_type pmis -pc_air_r_max 8 -pc_air_a_drop 0.01"),
          thorough};
}

/// None if a direct solve is the first choice.
std::vector<Recipe> iterative_recipes(const Facts& facts) {
  const Survey& a = facts.system;
  const Survey& p = facts.second ? *facts.second : a;
  const bool suits_cg = is_definite_looking(p) && (a.is_hermitian && a.diagonal.zero == 0);
  const std::string method = suits_cg ? "cg" : "gmres";
  const int patience = suits_cg ? patience_of_cg : patience_of_gmres;

  if (const auto pressure = pressure_field(p)) return for_reservoir(*pressure);
  if (is_saddle_point(a)) return for_saddle_point(facts);
  if (p.diagonal.zero > 0) return {};
  if (p.diagonal.dominant == p.rows)
    return {{"the diagonal dominates each row", method, "jacobi", "", patience}};
  if (is_definite_looking(p)) {
    const Recipe aggregation{"the matrix is symmetric, and its diagonal has one sign", method,
                             "gamg", has_low_order_blocks(p) ? "-pc_mg_cycle_type w" : "",
                             patience};
    if (!has_short_rows_of_both_signs(p)) return {aggregation};
    return {{"the matrix is symmetric, and its few couplings outweigh the diagonal", method, "gamg",
             "-pc_gamg_type classical -mg_levels_ksp_max_it 1", patience},
            aggregation};
  }
  if (p.is_hermitian) return {};
  if (p.is_complex_symmetric && p.skewness.size() == 1)
    return {under_gmres("the matrix is complex symmetric, and may be diffusion", "gamg")};
  return for_unsymmetric(p);
}

/// With those for a matrix that turns out not to be symmetric after all, or to be singular.
std::vector<Recipe> direct_recipes(const Facts& facts, const std::string& reason) {
  const bool uses_system = facts.second && is_whole(facts.system.storage) && !facts.is_inner;
  const Survey& factored = facts.second && !uses_system ? *facts.second : facts.system;
  const bool is_exact = !facts.second || uses_system;
  const auto recipe = [&](std::string why, std::string type, const std::string& options,
                          std::vector<Setback> only_after) {
    return Recipe{std::move(why),
                  "fgmres",
                  std::move(type),
                  options + (uses_system ? " -pc_ignore_pmat" : "") +
                      (is_exact ? " -ksp_gmres_restart 10" : ""),
                  is_exact ? patience_of_direct : 0,
                  std::move(only_after)};
  };
  std::vector<Recipe> recipes;
  const bool is_symmetric = factored.is_hermitian || factored.is_complex_symmetric;
  if (is_symmetric) recipes.push_back(recipe(reason, "cholesky", "", {}));
  recipes.push_back(
      recipe(reason, "lu", "",
             is_symmetric ? std::vector{Setback::stall, Setback::breakdown, Setback::other_error}
                          : std::vector<Setback>()));
  recipes.push_back(recipe("the matrix is singular", "lu", "-pc_factor_shift_type nonzero",
                           {Setback::zero_pivot}));
  return recipes;
}

/// Solvers that need little memory, and run on to the limit: the first choice again, then those
/// that no indefinite matrix breaks.
std::vector<Recipe> last_resorts(const Facts& facts, const std::vector<Recipe>& iterative) {
  std::vector<Recipe> recipes;
  if (!iterative.empty()) recipes.push_back(iterative.front());
  if (facts.system.is_hermitian && facts.system.diagonal.zero == 0)
    recipes.push_back({"", "minres", "jacobi", "-pc_jacobi_abs"});
  recipes.push_back({"", "gmres", "ilu",
                     "-pc_factor_nonzeros_along_diagonal -pc_factor_levels 1 "
                     "-pc_factor_shift_type nonzero"});
  if (facts.system.is_hermitian && facts.system.diagonal.zero > 0)
    recipes.push_back({"", "minres", "none"});
  for (Recipe& recipe : recipes) {
    recipe.reason = "no direct solve fits";
    recipe.patience = 0;
    recipe.only_after = {Setback::other_error};
    recipe.is_last_resort = true;
  }
  return recipes;
}

}  // namespace

std::vector<Recipe> recipes_for(const Facts& facts) {
  const Survey& p = facts.second ? *facts.second : facts.system;
  const bool is_least_squares = facts.system.rows != facts.system.columns || facts.method == "lsqr";
  if (p.storage == Storage::none)
    return {{"no matrix is stored", is_least_squares ? "lsqr" : "gmres", "none"}};
  if (p.storage == Storage::wide)
    return {{"the matrix has too many entries for any other", "gmres", "jacobi"}};
  if (is_least_squares) {
    return {{"it is a least-squares problem", "lsqr", p.rows >= p.columns ? "jacobi" : "none", "",
             p.rows >= p.columns ? 500 : 2000},
            {"it solves the normal equations directly", "lsqr", "cholesky",
             "-pc_factor_shift_type nonzero"},
            {"no direct solve fits", "lsqr", "jacobi", "", 0, {Setback::other_error}}};
  }
  if (p.storage == Storage::dense) return direct_recipes(facts, "the matrix is dense");
  if (facts.method == "preonly" && !facts.is_inner)
    return direct_recipes(facts, "preonly needs a direct solve");

  const std::vector<Recipe> iterative = iterative_recipes(facts);
  std::vector<Recipe> recipes = p.rows > small_system ? iterative : std::vector<Recipe>();
  std::string why_direct = "it is the strongest choice";
  if (iterative.empty())
    why_direct = "the diagonal has zeros or both signs, which no multigrid suits";
  if (p.rows <= small_system) why_direct = "the matrix is small";
  for (Recipe& recipe : direct_recipes(facts, why_direct)) recipes.push_back(std::move(recipe));

  for (Recipe& recipe : last_resorts(facts, iterative)) recipes.push_back(std::move(recipe));
  return recipes;
}

}  // namespace krait::detail
