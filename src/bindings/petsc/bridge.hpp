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

  /// The -krait_ options outrank these.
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

  /// Makes one, unless `held` still suits those options and PETSc's GPU.
  static void renew(std::unique_ptr<Bridge>& held, PetscObject owner, const Settings& own_options);

  /// Brings the solver up to date. It is another object after a new pattern or new options.
  void update(const Task& task);

  /// Builds the preconditioner, if it is out of date.
  void set_up();

  using Apply = void (Solver::*)(const Vector<Scalar>&, Vector<Scalar>&) const;

  /// Sets y to what `apply` makes of x.
  void precondition(Vec x, Vec y, Apply apply);

  Context& context() { return *context_; }
  Solver& solver() { return *solver_; }
  void view(PetscViewer viewer);

  /// Those of the task's options that the solver has not read. Each is told once, so ask when the
  /// solver has been set up.
  std::vector<std::string> take_unread_options();

 private:
  /// A solver lasts as long as these stay the same.
  struct Signature {
    Settings options;
    std::vector<PetscObjectId> objects;

    bool operator==(const Signature&) const = default;
  };

  bool update_mirror(std::optional<MirroredMatrix>& mirror, Mat source, bool may_borrow);
  void make_solver(const Task& task);

  Settings own_options_;
  std::unique_ptr<Context> context_;
  std::optional<MirroredMatrix> system_;           // unless it has no entries
  std::optional<MirroredMatrix> to_precondition_;  // if that is another matrix, and is needed
  Signature signature_;
  bool has_told_unread_ = false;
  std::unique_ptr<Solver> solver_;
  std::unique_ptr<Attachments> attachments_;
};

// PETSc calls these to make a KSP and a PC of the type "krait".
PetscErrorCode create_ksp(KSP ksp);
PetscErrorCode create_pc(PC pc);

}  // namespace krait::petsc
