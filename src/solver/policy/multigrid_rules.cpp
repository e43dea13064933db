// The rules of -pc_type auto for a matrix with no zeros on its diagonal, and no special structure.

#include <cmath>
#include <utility>

#include "solver/policy/choice_rules.hpp"

namespace krait::detail {
namespace {

using Multigrid = PreconditionerDefaults::Multigrid;

constexpr int patience_for_waves = 500;  // nine wavelengths across a cube take about 220

// Those of single precision. Most matrices take up to 5 iterations a digit, and the slowest 45.
constexpr int short_patience_of_single = 20;
constexpr int long_patience_of_single = 60;

constexpr Forecast solid_work{.set_up = 250, .iteration = 10, .iterations_a_digit = 3};
constexpr Forecast high_order_work{.set_up = 250, .iteration = 7, .iterations_a_digit = 5};
constexpr Forecast bending_work{.set_up = 250, .iteration = 10, .iterations_a_digit = 15};

bool is_scalar(const Survey& a) { return a.skewness.size() == 1 && a.modes <= 1; }

bool has_rows_below(int entries, const Survey& a) { return a.entries < entries * a.rows; }

/// A scalar equation of low order, as finite volumes give.
bool is_plain_diffusion(const Survey& a) {
  return a.skewness.size() == 1 && has_rows_below(16, a) && 10 * a.diagonal.outweighed < a.rows;
}

/// As with anisotropy that a plane mesh does not follow, where couplings have both signs. Classical
/// interpolation suits such a matrix better than aggregates do, and costs little in short rows.
bool has_short_rows_of_both_signs(const Survey& a) {
  return a.skewness.size() == 1 && has_rows_below(10, a) && 2 * a.diagonal.outweighed > a.rows;
}

/// As in elasticity, where the coarse levels limit convergence. With no rigid body modes they help
/// less, and with many neighbours to a node it is then the smoother that limits it.
bool suits_w_cycles(const Survey& a) {
  const auto fields = static_cast<int>(a.skewness.size());
  return a.modes >= 6 || (fields > 1 && has_rows_below(20 * fields, a));
}

Forecast forecast_for_definite(const Survey& a) {
  if (a.skewness.size() > 3 || (a.is_constant_rough && a.modes == 0)) return bending_work;
  if (!is_scalar(a)) return solid_work;
  return 2 * a.diagonal.outweighed > a.rows ? high_order_work : aggregation_work;
}

/// On a GPU, set-up is over half of a tight solve. l1-Jacobi needs no estimate of eigenvalues, and
/// took at most one more iteration up to quadratic elements. Larger aggregates took at most two
/// more on a mesh, and a third more on a network with hubs.
Multigrid aggregation_for(const Facts& facts, const Survey& a) {
  Multigrid multigrid{.cycle = suits_w_cycles(a) ? 'w' : 'v'};
  if (!facts.is_on_gpu || !is_scalar(a) || a.is_constant_rough) return multigrid;
  if (has_rows_below(30, a)) multigrid.l1_floor = 0.12;
  if (is_plain_diffusion(a) && a.longest_row < 500) multigrid.strength = 0.15;
  return multigrid;
}

/// For a tolerance that takes few cycles. Fewer levels and no estimate of eigenvalues save more
/// than the few extra iterations cost. On five pressure and heat equations, any floor from 0.2 to
/// 0.35 took the same iterations.
Multigrid light_aggregation(const Facts& facts) {
  // On a GPU, a second step of smoothing seldom pays for the first three digits. On a CPU it saves
  // a third of the iterations, each of which also has its transfers and sums.
  const int steps = facts.is_on_gpu && facts.tolerance >= 1e-3 ? 1 : 2;
  return {.smoothing_steps = steps, .strength = 0.15, .l1_floor = 0.25};
}

/// A cycle in single precision saves about a fifth where the matrix comes from memory, and nothing
/// where it stays in a cache: of 18 MB on a CPU, and of 50 MB on a GPU.
bool gains_by_single_precision(const Facts& facts, const Survey& a) {
  const GlobalIndex least_entries = facts.is_on_gpu ? 4'000'000 : 1'500'000;
  return a.contrast > 0 && !facts.is_inner && a.entries >= least_entries;
}

/// Rounding hides the energy of a stiff region that floats in a soft one, and of a slender part
/// that bends. Islands of a contrast of 10^6 never converged, and nor did a beam 150 times as long
/// as it was thick. So only a matrix that may be slow in any precision gets long to show its pace.
int patience_of_single(const Survey& a) {
  constexpr int linear_hexahedra = 81;  // the entries of a row, which quadratic elements exceed
  const bool is_linear_solid =
      a.modes > 1 && a.skewness.size() <= 3 && a.longest_row <= linear_hexahedra;
  const bool is_quick = is_linear_solid || is_plain_diffusion(a);
  return is_quick || a.contrast > 1e4 ? short_patience_of_single : long_patience_of_single;
}

/// Puts the first recipe in single precision before the others, which take over if it fails.
void lead_with_single_precision(std::vector<Recipe>& recipes, const Survey& a) {
  Recipe rounded = recipes.front();
  rounded.solver.preconditioner.is_single = true;
  rounded.patience = patience_of_single(a);
  recipes.insert(recipes.begin(), std::move(rounded));
}

std::vector<Recipe> for_definite(const Facts& facts, const Survey& p, bool suits_cg) {
  std::vector<Recipe> recipes;
  const auto put_first = [&](const char* reason, const Multigrid& multigrid) {
    const PreconditionerDefaults gamg{.type = "gamg", .multigrid = multigrid};
    const Forecast forecast = forecast_for_definite(p);
    recipes.insert(recipes.begin(),
                   suits_cg ? Recipe{reason, {{.type = "cg"}, gamg}, patience_of_cg, forecast}
                            : under_gmres(reason, gamg, forecast));
  };
  Multigrid aggregation = aggregation_for(facts, p);
  put_first("the matrix is symmetric, and its diagonal has one sign", aggregation);

  const bool is_light = is_plain_diffusion(p) && !facts.is_inner && facts.tolerance >= 1e-6;
  if (is_light) {
    put_first("the matrix is symmetric and of low order, and the tolerance is loose",
              light_aggregation(facts));
  } else if (has_short_rows_of_both_signs(p)) {
    Multigrid classical{.is_classical = true, .smoothing_steps = 1};
    if (aggregation.l1_floor) classical.l1_floor = 0.2;
    put_first("the matrix is symmetric, and its few couplings outweigh the diagonal", classical);
  } else if (p.skewness.size() > 3) {
    // Rotations and displacements are coupled within a node. On a shell of a million rows, this
    // took 0.55 of the iterations. A node's block may be singular, though.
    recipes.front().only_after = {Setback::zero_pivot, Setback::breakdown};
    aggregation.smooths_by_nodes = true;
    put_first("the matrix is symmetric, and its nodes have many unknowns", aggregation);
  }
  // The few cycles of a loose solve could not make up for a second set-up.
  if (gains_by_single_precision(facts, p) && (!is_light || p.bears_single_precision))
    lead_with_single_precision(recipes, p);
  return recipes;
}

/// Multigrid was the faster up to about one wavelength. For waves, a digit took as many iterations
/// of CG as 2.3 times the rows along a side. In a plane a direct solve is the better one.
std::vector<Recipe> for_complex_symmetric(const Facts& facts) {
  const Survey& a = facts.system;
  const Recipe diffusion = under_gmres("the matrix is complex symmetric, and may be diffusion",
                                       {.type = "gamg"}, aggregation_work);
  if (!a.is_complex_symmetric) return {diffusion};
  const bool is_plane = facts.prices.is_plane();
  const double side = std::pow(static_cast<double>(a.rows), is_plane ? 1.0 / 2 : 1.0 / 3);
  Recipe waves{"the matrix is complex symmetric, and may be waves",
               solver_for_waves(),
               patience_for_waves,
               {.iteration = 1.5, .iterations_a_digit = 2.3 * side}};
  // A shifted Laplacian is meant for multigrid, and its diagonal took more iterations than A's.
  waves.solver.preconditioner.ignores_second_matrix = facts.second.has_value();
  if (a.inertia > 4) return {waves, diffusion};
  return is_plane ? std::vector{diffusion} : std::vector{diffusion, waves};
}

std::vector<Recipe> for_unsymmetric(const Facts& facts, const Survey& p) {
  if (p.skewness.size() > 1) {
    return {under_gmres("each node has several coupled fields",
                        {.type = "gamg", .multigrid = {.is_classical = true}}, coupled_work),
            under_gmres("it makes no assumption of the matrix", {.type = "bjacobi"}, {})};
  }
  std::vector recipes{
      has_convective_couplings(p)
          ? under_gmres("the couplings are far from symmetric, as in convection",
                        {.type = "air", .multigrid = {.is_light_air = true}}, air_work)
          : under_gmres("the matrix is nearly symmetric", {.type = "gamg"}, aggregation_work),
      under_gmres("it is the multigrid that best withstands convection", {.type = "air"},
                  air_work)};
  if (gains_by_single_precision(facts, p) && facts.tolerance < 1e-6)
    lead_with_single_precision(recipes, p);
  return recipes;
}

}  // namespace

std::vector<Recipe> multigrid_recipes(const Facts& facts, const Survey& p, bool suits_cg) {
  if (is_definite_looking(p)) return for_definite(facts, p, suits_cg);
  if (p.is_hermitian) return {};
  if (p.is_complex_symmetric && p.skewness.size() == 1) return for_complex_symmetric(facts);
  return for_unsymmetric(facts, p);
}

}  // namespace krait::detail
