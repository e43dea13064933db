#pragma once

#include "krylov/system.hpp"

namespace krait::detail {

/// The ends of the real parts of some eigenvalues.
struct Spectrum {
  double least;
  double greatest;
};

/// Those of the preconditioned operator, as far as some Arnoldi steps from a fixed, noisy vector
/// show them. NaN if the operator gives that.
template <class T>
Spectrum estimate_eigenvalues(const System<T>& system, int steps);

}  // namespace krait::detail
