#pragma once

// A KSP's monitors and convergence test.

#include <petscksp.h>

#include <optional>

#include <krait/linear_solver.hpp>

#include "../given_options.hpp"
#include "../vectors.hpp"

namespace krait::petsc {

/// Has a solver call a KSP's monitors and its convergence test, for the length of one solve.
class Watchers {
 public:
  Watchers(KSP ksp, LinearSolver<Scalar>& solver);
  Watchers(const Watchers&) = delete;
  Watchers& operator=(const Watchers&) = delete;

  /// Null unless the KSP has a monitor or a test that might ask for the iterate.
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

/// Whether the KSP has a test that Krait's options can't express, and which must be called.
bool has_own_test(KSP ksp);

/// The side and norm that the program has chosen, and the settings of PETSc's convergence tests.
Settings norm_and_test_of(KSP ksp);

/// Tells a KSP the side and the norm of the solver's method, which monitors and tests look at.
void take_side_and_norm(KSP ksp, LinearSolver<Scalar>& solver);

}  // namespace krait::petsc
