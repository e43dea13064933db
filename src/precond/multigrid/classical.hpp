#pragma once

// Multigrid whose coarse unknowns are some of the fine ones: classical, and AIR.

#include <optional>
#include <string>

#include "precond/local_solves.hpp"
#include "precond/multigrid/dependence.hpp"
#include "precond/multigrid/gathering.hpp"
#include "precond/multigrid/multigrid.hpp"
#include "precond/multigrid/splitting.hpp"

namespace krait::detail {

struct AirSettings {
  Reach reach;
  double threshold;     // for the steps of that reach
  double drop;          // from the coarse matrices, as a fraction of the diagonal
  std::string relaxed;  // the points of each Jacobi step; empty for the -mg_levels_ smoother
};

struct ClassicalSettings {
  DependenceSettings dependence;
  CoarseningKind coarsening;
  bool interpolates_one_point = false;
  Truncation truncation = {};
  int aggressive_levels = 0;
  int fields = 0;  // 0 for the matrix's block size
  std::optional<AirSettings> air = {};
  Gathering gathering = {};  // make_classical() reads it
};

/// `coarsening` has all but its start.
template <class T>
PreconditionerPointer<T> make_classical(const PreconditionerArguments<T>& arguments,
                                        ClassicalSettings settings, Coarsening<T> coarsening);

}  // namespace krait::detail
