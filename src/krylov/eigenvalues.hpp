#pragma once

#include "krylov/system.hpp"

namespace krait::detail {

/// The ends of the real parts of some eigenvalues.
struct Spectrum {
  double least;
  double greatest;
  double imaginary = 0;  // the largest such part
};

/// Those of the preconditioned operator, as far as some Arnoldi steps from a fixed, noisy vector
/// show them. NaN if the operator gives that.
///
/// It stops early once `margin` times the greatest is known to lie above all eigenvalues.
template <class T>
Spectrum estimate_eigenvalues(const System<T>& system, int steps, double margin);

}  // namespace krait::detail
