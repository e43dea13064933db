#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <krait/convergence.hpp>
#include <krait/options.hpp>

#include "io/viewer.hpp"
#include "krylov/convergence_test.hpp"
#include "precond/defaults.hpp"
#include "solver/request.hpp"

namespace krait::detail {

Tolerances read_tolerances(const Options& options, const Tolerances& usual = {});
StoppingCriteria read_criteria(const Options& options, const Tolerances& usual);
std::optional<NormKind> read_norm_kind(const Options& options);
std::string_view name_of(NormKind kind);
bool read_ignores_second_matrix(const Options& options, const SolverDefaults& defaults);
void require_sound(const Tolerances& tolerances);
void require_sound_scale(double residual_scale);

/// What a solver is prepared from. The method and the preconditioner read their own options, once.
struct Settings {
  Settings(const Runtime& runtime, Options given, SolverDefaults given_defaults);

  Options options;
  SolverDefaults defaults;

  UpdateRule update;
  bool has_constant_null_space;
  bool ignores_second_matrix;
  bool multiplies_densely;  // by a dense copy of a sparse matrix
  bool uses_guess;
  int recent_solutions;  // how many to take the first guess from
  bool checks_true_residual;
  bool scales_diagonally;
  bool throws_unless_converged;
  Viewer view;
};

/// What a program has set in code, for a solver and for the solvers nested in it. Overrides outlast
/// each prepared solver, and are shared with the solvers for the transpose and for coarser grids.
struct Overrides {
  /// `base`, under each call of LinearSolver::configure().
  Options apply_to(Options base) const;

  std::vector<std::string> options;
  std::optional<Tolerances> tolerances;
  double residual_scale = 1;
  std::optional<bool> uses_guess;
  std::optional<bool> reuses_preconditioner;
  std::function<void(int iteration, double norm)> monitor;
  ConvergenceFunction convergence_test;

  int handing_ranks = 0;        // that have handed their rows to this solver
  bool reaches_inside = false;  // whether the program has asked for a nested solver
  std::map<std::string, std::shared_ptr<Overrides>> nested;
};

}  // namespace krait::detail
