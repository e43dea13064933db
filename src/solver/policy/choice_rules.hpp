#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "matrix/survey.hpp"
#include "precond/auxiliary/mesh.hpp"
#include "precond/defaults.hpp"
#include "solver/policy/forecast.hpp"

namespace krait::detail {

/// Up to this many rows, a direct solve takes about as long as setting up multigrid.
inline constexpr GlobalIndex small_system = 2000;

// The iterations that a digit may take. Those of CG are cheap, and need no restart.
inline constexpr int patience_of_cg = 200;
inline constexpr int patience_of_gmres = 60;

// The forecasts are from one CPU thread, at 20,000 to 200,000 rows. The first two are for diffusion
// and convection with dominant diagonals.
inline constexpr Forecast aggregation_work{
    .set_up = 250, .iteration = 7, .iterations_a_digit = 1.5};
inline constexpr Forecast air_work{.set_up = 850, .iteration = 10, .iterations_a_digit = 1.5};
inline constexpr Forecast coupled_work{.set_up = 300, .iteration = 8, .iterations_a_digit = 3};

/// Why a solver is given up for the next.
enum class Setback : std::uint8_t { stall, breakdown, zero_pivot, other_error };

/// One solver that -pc_type auto may try.
struct Recipe {
  std::string reason;
  SolverDefaults solver;
  int patience = 0;  // the iterations in which the solver must gain a digit; 0 for any
  Forecast forecast = {};
  std::vector<Setback> only_after = {};  // empty for any
  bool is_last_resort = false;           // for when no direct solve fits
  bool resumes_first = false;
};

inline bool is_direct(const Recipe& recipe) {
  const std::string& type = recipe.solver.preconditioner.type;
  return type == "lu" || type == "cholesky";
}

struct Facts {
  Survey system;
  std::optional<Survey> second;  // the matrix to precondition from, if there is one
  std::string method;            // the one that the user has named, or empty
  bool is_inner;                 // whether the solver is part of a preconditioner
  double tolerance;              // the relative one
  bool is_on_gpu;
  bool may_factor = true;                 // a matrix that is not small
  Elements elements = Elements::unknown;  // as the mesh's operators show
  bool has_other_fields = false;  // given ones, which are not the primal rows and the constraints
  Prices prices = {};

  /// That the tolerance asks for, and at least one.
  double digits() const;
};

inline bool is_definite_looking(const Survey& matrix) {
  return matrix.is_hermitian && matrix.diagonal.zero == 0 && matrix.diagonal.sign() != 0;
}

/// A mesh in space gives a row at least six neighbours. Circuits and linear programs have fewer,
/// and sparse factors though their graphs are not plane.
inline bool is_sparser_than_a_solid(const Survey& matrix) {
  return 2 * matrix.entries < 13 * matrix.rows;
}

/// Whether the matrix is like the Jacobian of a reservoir simulator.
bool has_pressure_field(const Survey& matrix);

/// Whether the couplings within some field are too far from symmetric to be diffusion.
bool has_convective_couplings(const Survey& matrix);

Recipe under_gmres(std::string reason, PreconditionerDefaults preconditioner, Forecast forecast);

/// Waves defeat multigrid. CG's residual for them is erratic, but its iterations are cheap.
inline SolverDefaults solver_for_waves() {
  return {{.type = "cg", .is_complex_symmetric = true}, {.type = "jacobi"}};
}

/// For a matrix `p` with no zeros on its diagonal. Empty if no multigrid suits it.
std::vector<Recipe> multigrid_recipes(const Facts& facts, const Survey& p, bool suits_cg);

/// The field splits that suit a matrix with constraints, in turn.
std::vector<Recipe> for_saddle_point(const Facts& facts, const Constraints& constraints);

/// Whether a direct solve is expected to take less work than an iterative recipe.
bool loses_to_factors(const Facts& facts, const Recipe& recipe);

/// The recipe's patience, or less where a direct solve would beat so slow a pace.
int patience_beside_factors(const Facts& facts, const Recipe& recipe);

/// The solvers to try, in turn. There is at least one.
std::vector<Recipe> recipes_for(const Facts& facts);

}  // namespace krait::detail
