#pragma once

#include <string>

#include <krait/convergence.hpp>
#include <krait/options.hpp>

#include "krylov/method.hpp"

namespace krait::detail {

/// Prints a linear solve's progress in PETSc's words, as far as the options ask for that.
class Monitor {
 public:
  /// `depth` counts the solvers around this one.
  Monitor(const Options& options, int depth);

  /// If so, it must see each iteration before the next is queued.
  bool needs_iterates() const { return shows_true_residual_; }

  bool shows_iterations() const { return prints_iterations() || listener; }

  /// Empty if there is nothing to print. It refers to its arguments.
  template <class T>
  ConvergenceControl::Observer observer(Method<T>& method, const System<T>& system,
                                        const Progress& progress) const;

  void report(const Runtime& runtime, const SolveResult& result) const;

  ConvergenceControl::Observer listener;  // the program's own

 private:
  bool prints_iterations() const { return shows_residual_ || shows_true_residual_; }

  std::string indent_;
  std::string prefix_;
  bool shows_residual_;
  bool shows_true_residual_;
  bool shows_reason_;
};

}  // namespace krait::detail
