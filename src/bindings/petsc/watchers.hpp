#pragma once

#include <petscksp.h>

#include <optional>

#include <krait/linear_solver.hpp>

#include "vectors.hpp"

namespace krait::petsc {

/// Has a solver call a KSP's monitors and its convergence test, for the length of one solve.
class Watchers {
 public:
  Watchers(KSP ksp, LinearSolver<Scalar>& solver);
  Watchers(const Watchers&) = delete;
  Watchers& operator=(const Watchers&) = delete;

  /// Null unless the KSP has a monitor or a test that might ask for it.
  const Vector<Scalar>* iterate() const { return iterate_ ? &*iterate_ : nullptr; }

  /// What to tell PETSc of a solve that Krait has ended with `reason`.
  KSPConvergedReason verdict(LinearReason reason) const;

 private:
  void show(int iteration, double norm);
  std::optional<LinearReason> test(int iteration, double norm);

  KSP ksp_;
  std::optional<Vector<Scalar>> iterate_;
  KSPConvergedReason programs_reason_ = KSP_CONVERGED_ITERATING;
};

/// Tells a KSP the side and the norm of the solver's method, which monitors and tests look at.
void take_side_and_norm(KSP ksp, LinearSolver<Scalar>& solver);

}  // namespace krait::petsc
