#pragma once

#include <petscksp.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <krait/linear_solver.hpp>

#include "mirrored_matrix.hpp"

namespace krait::petsc {

/// What a KSP or a PC of Krait's holds: a context, its matrices and a solver.
class Bridge {
 public:
  using Solver = LinearSolver<PetscScalar>;

  /// Takes the options that start with the owner's prefix and krait_.
  explicit Bridge(PetscObject owner);

  /// Whether it was given, as "-pc_type" is by -krait_pc_type.
  bool has_option(std::string_view name) const;

  /// Brings the matrices up to date. Returns whether solver() is another object now, as it is for
  /// a new pattern or new `defaults`.
  bool update(Mat system, Mat to_precondition, const std::string& defaults);

  Solver& solver() { return *solver_; }
  void view(PetscViewer viewer);

  /// Prints a warning to standard error, unless it is empty or was the last one too.
  void warn(const std::string& warning);

 private:
  std::vector<std::string> words_;
  Context context_;
  MirroredMatrix system_;
  MirroredMatrix to_precondition_;
  bool has_two_matrices_ = false;
  std::string defaults_;
  std::string last_warning_;
  std::unique_ptr<Solver> solver_;
};

// PETSc calls these to make a KSP and a PC of the type "krait".
PetscErrorCode create_ksp(KSP ksp);
PetscErrorCode create_pc(PC pc);

}  // namespace krait::petsc
