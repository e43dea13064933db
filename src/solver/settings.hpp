#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <krait/convergence.hpp>
#include <krait/options.hpp>

#include "io/viewer.hpp"
#include "krylov/convergence_test.hpp"

namespace krait::detail {

Tolerances read_tolerances(const Options& options);
StoppingCriteria read_criteria(const Options& options);
void require_sound(const Tolerances& tolerances);

/// The options of a linear solver that belong to neither its method nor its preconditioner.
struct Settings {
  Settings(const Runtime& runtime, const Options& options);

  bool reuses_preconditioner;
  bool has_constant_null_space;
  bool ignores_second_matrix;
  bool multiplies_densely;  // by a copy of a sparse matrix
  bool uses_guess;
  int recent_solutions;  // to take the first guess from
  bool checks_true_residual;
  bool scales_diagonally;
  bool throws_unless_converged;
  Viewer view;
};

/// What a program has set in code, for a solver and for those nested in it. It outlasts rebuilds,
/// and is shared with the solvers that stand in for that one: for the transpose, or on coarser
/// grids.
struct Overrides {
  /// `base`, under each call of LinearSolver::configure().
  Options apply_to(Options base) const;

  std::vector<std::string> options;
  std::optional<Tolerances> tolerances;
  std::optional<bool> uses_guess;
  std::optional<bool> reuses_preconditioner;
  std::function<void(int iteration, double norm)> monitor;
  ConvergenceFunction convergence_test;

  bool reaches_inside = false;  // whether the program has asked for a nested solver
  std::map<std::string, std::shared_ptr<Overrides>> nested;
};

}  // namespace krait::detail
