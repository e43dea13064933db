#pragma once

// How the examples report the end of a solve.

#include <cmath>
#include <iostream>

#include <fmt/core.h>

#include <krait/krait.hpp>

/// Prints the root mean square of x - exact. All ranks must call it together.
inline void print_error(const krait::Context& context, const krait::Vector<double>& x,
                        krait::Vector<double> exact) {
  exact.axpy(-1, x);
  const krait::GlobalIndex size = x.layout().size();
  context.print_line(fmt::format("N: {} error L2 {:g}", size, exact.norm() / std::sqrt(size)));
}

/// Tells standard error of a warning or a failure, and returns the program's exit status.
inline int conclude(const krait::Context& context, const krait::SolveResult& result) {
  if (context.rank() == 0) {
    if (!result.warning.empty()) std::cerr << "warning: " << result.warning << '\n';
    if (!result.converged()) {
      std::cerr << "The solve did not converge: " << to_string(result.reason) << '\n';
    }
  }
  return result.converged() ? 0 : 1;
}

inline int conclude(const krait::Context& context, const krait::NonlinearResult& result) {
  if (context.rank() == 0) {
    // A small |F| speaks for itself, however inexact the steps to it were.
    const bool is_proven =
        result.converged() && result.reason != krait::NonlinearReason::converged_snorm_relative;
    if (!is_proven && !result.linear_solves.empty() &&
        !result.linear_solves.back().warning.empty()) {
      std::cerr << "warning: " << result.linear_solves.back().warning << '\n';
    }
    if (!result.converged()) {
      std::cerr << "The solve did not converge: " << to_string(result.reason);
      if (result.reason == krait::NonlinearReason::diverged_linear_solve) {
        const krait::SolveResult& last = result.linear_solves.back();
        std::cerr << " (" << to_string(last.reason) << " after " << last.iterations
                  << " iterations)";
      }
      if (result.reason == krait::NonlinearReason::diverged_stalled) {
        std::cerr
            << ". Newton's steps have become tiny while |F| is still "
            << result.residual_norms.back()
            << ". Check that -ksp_rtol, -ksp_atol and -snes_linesearch_maxstep let it take a step";
      }
      std::cerr << '\n';
    }
  }
  return result.converged() ? 0 : 1;
}
