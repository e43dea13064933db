#pragma once

#include <string>

#include <krait/convergence.hpp>
#include <krait/options.hpp>

#include "io/viewer.hpp"
#include "krylov/method.hpp"

namespace krait::detail {

/// Prints a linear solve's progress in PETSc's words, as far as the options ask.
class Monitor {
 public:
  struct Step {
    int iteration;
    Norm kind;
    double norm;
    double true_norm;  // |b - A x| and |b| are set only if needs_iterates()
    double b_norm;
  };

  /// `depth` counts the solvers around this one.
  Monitor(const Runtime& runtime, const Options& options, int depth);

  /// Whether the monitor must see each iterate before the next iteration is queued.
  bool needs_iterates() const { return static_cast<bool>(true_residuals_); }

  bool shows_iterations() const { return prints_iterations() || listener; }

  void show(const Runtime& runtime, const Progress& progress, const Step& step) const;
  void report(const Runtime& runtime, const SolveResult& result, const std::string& note) const;

  ConvergenceControl::Observer listener;  // the program's own

 private:
  bool prints_iterations() const { return residuals_ || true_residuals_; }

  std::string indent_;
  std::string prefix_;
  Viewer residuals_;
  Viewer true_residuals_;
  Viewer reasons_;
};

}  // namespace krait::detail
