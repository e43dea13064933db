#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <krait/options.hpp>

#include "krylov/convergence_control.hpp"
#include "krylov/panel_methods.hpp"
#include "krylov/system.hpp"
#include "core/section.hpp"
#include "krylov/method_defaults.hpp"

namespace krait::detail {

/// A Krylov method. It keeps its workspace from one solve to the next.
template <class T>
class Method {
 public:
  virtual ~Method() = default;

  /// Makes the workspace. Called before the first solve.
  virtual void set_up(const RowLayout& layout) = 0;

  /// Called before a solve whose matrix or preconditioner is not that of the one before.
  virtual void adapt_to(const System<T>& /*system*/) {}

  /// Queues iterations until `stop` says that the solve has ended.
  virtual void iterate(const System<T>& system, ConvergenceControl& stop) = 0;

  /// Adds to `x` the progress that iterate() has made and has not put into system.x.
  virtual void add_pending(const System<T>& /*system*/, Vector<T>& /*x*/) {}

  /// Whether single precision may take the residual that it tests far from that of x. If so,
  /// iterate() is called again once it has converged, until it does so without an iteration.
  virtual bool may_drift(const System<T>& /*system*/) const { return false; }

  /// Whether a new start from x may get past a breakdown.
  virtual bool restarts_after_breakdown() const { return false; }

  /// Whether it is iterative refinement, given a direct solve in single precision.
  virtual bool can_refine() const { return false; }

  /// If so, take_steps() can stand in for iterate() where no one asks how the solve went.
  virtual bool has_fixed_steps() const { return false; }

  /// Queues that many iterations, at least 1. It ignores what x holds if the solve starts at zero.
  virtual void take_steps(const System<T>& /*system*/, int /*count*/) {}

  /// iterate() and take_steps() for a panel. Empty where it has no such form, or that would not
  /// gain.
  virtual PanelMethod<T> on_panels(const System<T>& /*system*/) const { return {}; }
  virtual PanelSmoother<T> steps_on_panels(const System<T>& /*system*/, int /*count*/) {
    return {};
  }

  /// Whether iterate() only queues kernels, so that it can run ahead of the device.
  virtual bool is_asynchronous() const { return true; }

  /// True if all it does is apply the preconditioner once.
  virtual bool only_preconditions() const { return false; }

  /// Whether A or B must be definite.
  virtual bool needs_definiteness() const { return false; }

  /// Whether it applies the transposes of both A and B.
  virtual bool needs_transposes() const { return false; }

  /// If so, A may have any shape, its transpose is needed, and B is for the normal equations.
  virtual bool solves_least_squares() const { return false; }

  /// How many vectors its workspace has.
  virtual int vectors() const = 0;

  /// Its parameters, which -ksp_view prints under the type's name.
  virtual void describe(Section& /*section*/) const {}
};

std::string_view name_of(Norm norm);

}  // namespace krait::detail
