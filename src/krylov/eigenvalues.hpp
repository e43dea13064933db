#pragma once

#include "krylov/system.hpp"

namespace krait::detail {

/// The least and the greatest real part of some eigenvalues.
struct Spectrum {
  double least;
  double greatest;
  double imaginary = 0;  // the largest imaginary part
};

/// The spectrum of the preconditioned operator, from the Ritz values of Arnoldi steps that start at
/// a fixed, noisy vector. NaN if the operator's products are not finite.
///
/// Stops early once `margin` times the greatest Ritz value is known to lie above all eigenvalues.
template <class T>
Spectrum estimate_eigenvalues(const System<T>& system, int steps, double margin);

}  // namespace krait::detail
