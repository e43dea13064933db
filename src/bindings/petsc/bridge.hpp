#pragma once

#include <petscksp.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <krait/linear_solver.hpp>

#include "attachments.hpp"
#include "given_options.hpp"
#include "mirrored_matrix.hpp"

namespace krait::petsc {

/// What a solver is to solve, and how.
struct Task {
  /// Null for a solver that only preconditions, with the PC's second matrix and no null space.
  KSP ksp = nullptr;
  PC pc = nullptr;

  /// The solver's defaults, which the -krait_ options outrank.
  Settings options = {};

  std::vector<Split> splits = {};
  bool applies_petscs_pc = false;
};

/// What a KSP or a PC of Krait's holds: a context, its matrices and a solver. Collective.
class Bridge {
 public:
  using Solver = LinearSolver<Scalar>;

  /// `own_options` are the -krait_ ones.
  Bridge(PetscObject owner, Settings own_options);

  /// Makes a new bridge, unless `held` still suits `own_options` and PETSc's GPU.
  static void renew(std::unique_ptr<Bridge>& held, PetscObject owner, const Settings& own_options);

  /// Brings the solver up to date. New layouts or new options replace the solver.
  void update(const Task& task);

  /// Builds the preconditioner, if it is out of date.
  void set_up();

  using Apply = void (Solver::*)(const Vector<Scalar>&, Vector<Scalar>&) const;

  /// Sets y to what `apply` makes of x.
  void precondition(Vec x, Vec y, Apply apply);

  Context& context() { return *context_; }
  Solver& solver() { return *solver_; }
  void view(PetscViewer viewer);

  /// The task's options that the solver has not read. Each is returned once, so set up first.
  std::vector<std::string> take_unread_options();

 private:
  /// A solver lasts as long as its signature stays the same.
  struct Signature {
    Settings options;
    std::vector<PetscObjectId> objects;

    bool operator==(const Signature&) const = default;
  };

  bool update_mirror(std::optional<MirroredMatrix>& mirror, Mat source, bool may_borrow);
  bool needs_grid() const;
  bool can_replace_matrix(const Task& task);
  void make_solver(const Task& task);

  Settings own_options_;
  std::unique_ptr<Context> context_;
  std::optional<MirroredMatrix> system_;           // empty for a matrix-free operator
  std::optional<MirroredMatrix> to_precondition_;  // empty unless it differs from the system's
  Signature signature_;
  bool has_told_unread_ = false;
  std::unique_ptr<Solver> solver_;
  std::unique_ptr<Attachments> attachments_;
};

// The constructors of a KSP and a PC of the type "krait".
PetscErrorCode create_ksp(KSP ksp);
PetscErrorCode create_pc(PC pc);

}  // namespace krait::petsc
