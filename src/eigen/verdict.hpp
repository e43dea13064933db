#pragma once

#include <functional>
#include <vector>

#include <krait/eigen_solver.hpp>

#include "eigen/pencil.hpp"
#include "eigen/settings.hpp"

namespace krait::detail {

/// When a pair counts as converged: see docs/eigenvalues.md. All ranks must call each function
/// together.
template <class T>
class PairTest {
 public:
  /// The 2-norms that belong to an approximate pair.
  struct Lengths {
    double residual;
    double x;
    double b_x;
  };

  /// Both must outlive it.
  PairTest(const Pencil<T>& pencil, const EigenSettings& settings)
      : pencil_(&pencil), settings_(&settings) {}

  /// What the tolerance is compared with.
  double error(Eigenvalue value, Lengths lengths) const;

  /// The residual over the largest that would pass. x is asked for only if the value is tiny.
  double excess(Eigenvalue value, Lengths lengths,
                const std::function<const Vector<T>&()>& x) const;

  /// Makes the most wanted of the `pairs`, whose vectors are weights for `basis`, and returns those
  /// whose residual passes. The reason is a breakdown unless all that are wanted do.
  EigenResult<T> confirm(Block<T> basis, SmallPairs pairs, bool is_hermitian) const;

  /// The same for the pairs of the problem within the span of `basis`, by Rayleigh-Ritz.
  EigenResult<T> confirm_within(Block<T> basis) const;

 private:
  double excess_at(double tolerance, Eigenvalue value, Lengths lengths,
                   const std::function<const Vector<T>&()>& x) const;
  void judge(Eigenvalue value, Block<T> x, bool normalizes, EigenResult<T>& result) const;

  const Pencil<T>* pencil_;
  const EigenSettings* settings_;
};

}  // namespace krait::detail
