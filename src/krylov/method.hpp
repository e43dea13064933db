#pragma once

#include <cstdint>
#include <string_view>

#include <krait/options.hpp>

#include "core/section.hpp"
#include "krylov/convergence_control.hpp"
#include "krylov/method_defaults.hpp"
#include "krylov/panel_tests.hpp"
#include "krylov/system.hpp"

namespace krait::detail {

/// Whether a method can iterate on a panel, and whether it then makes more passes over each vector
/// than it does for a single one.
enum class PanelForm : std::uint8_t { none, same_passes, more_passes };

/// A Krylov method, with a workspace that lasts from one solve to the next.
template <class T>
class Method {
 public:
  virtual ~Method() = default;

  /// Makes the workspace. Called before the first solve.
  virtual void set_up(const RowLayout& /*layout*/) {}

  /// Called before a solve whose matrix or preconditioner has changed.
  virtual void adapt_to(const System<T>& /*system*/) {}

  /// Called in place of adapt_to() after an update that is meant to be cheap.
  virtual void follow(const System<T>& system) { adapt_to(system); }

  /// Queues iterations until `stop` says that the solve has ended.
  virtual void iterate(const System<T>& system, ConvergenceControl& stop) = 0;

  /// Adds to `x` the progress that iterate() has made and has not put into system.x.
  virtual void add_pending(const System<T>& /*system*/, Vector<T>& /*x*/) {}

  /// Whether iterate() takes any x for zero in a solve from zero, and leaves a guess as it is until
  /// the first iteration. After a solve from zero with no iteration, the caller clears x.
  virtual bool sets_x_itself() const { return false; }

  /// Whether single precision may take the tested residual far from b - A x. If so, a converged
  /// solve is restarted from x, until a restart converges without an iteration.
  virtual bool may_drift(const System<T>& /*system*/) const { return false; }

  /// Whether a new start from x may get past a breakdown.
  virtual bool restarts_after_breakdown() const { return false; }

  /// Whether the method is iterative refinement, given a direct solve in single precision.
  virtual bool can_refine() const { return false; }

  /// Whether take_steps() can stand in for iterate() in a solve that tests no norm.
  virtual bool has_fixed_steps() const { return false; }

  /// Queues `count` iterations, at least 1. A solve that starts at zero does not read x.
  virtual void take_steps(const System<T>& /*system*/, int /*count*/) {}

  /// take_steps() for a panel, with a diagonal B. Overwrites `work`, or swaps it with x.
  virtual void take_steps_on_panel(const PanelSystem<T>& /*system*/, int /*count*/,
                                   Panel<T>& /*work*/) {}

  /// iterate() for a panel, unless the form is `none`.
  virtual PanelForm panel_form() const { return PanelForm::none; }
  virtual void iterate_on_panel(const PanelSystem<T>& /*system*/, PanelTests& /*tests*/) const {}

  /// Whether iterate() only queues kernels, so that the host can run ahead of the device.
  virtual bool is_asynchronous() const { return true; }

  /// Whether the method only applies the preconditioner once.
  virtual bool only_preconditions() const { return false; }

  /// Whether the method concludes each test that is left open: see residual_tests.hpp.
  virtual bool tests_any_norm() const { return true; }

  /// Whether A or B must be definite.
  virtual bool needs_definiteness() const { return false; }

  /// Whether the method applies the transposes of both A and B.
  virtual bool needs_transposes() const { return false; }

  /// Whether the method minimises |b - A x|. A may then have any shape, its transpose is needed,
  /// and B is for the normal equations.
  virtual bool solves_least_squares() const { return false; }

  /// The number of vectors in the workspace.
  virtual int vectors() const { return 0; }

  /// Its parameters, which -ksp_view prints under the type's name.
  virtual void describe(Section& /*section*/) const {}
};

std::string_view name_of(Norm norm);

}  // namespace krait::detail
