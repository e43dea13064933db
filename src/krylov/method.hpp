#pragma once

#include <memory>
#include <string>

#include <krait/options.hpp>

#include "krylov/stop_test.hpp"
#include "krylov/system.hpp"

namespace krait::detail {

/// A Krylov method. It keeps its workspace from one solve to the next.
template <class T>
class Method {
 public:
  virtual ~Method() = default;

  /// Makes the workspace. Called before the first solve.
  virtual void set_up(const RowLayout& layout) = 0;

  /// Queues iterations until `stop` says that the solve has ended.
  virtual void iterate(const System<T>& system, StopTest& stop) = 0;

  /// Adds to `x` the progress that iterate() has made and has not put into system.x.
  virtual void add_pending(const System<T>& /*system*/, Vector<T>& /*x*/) {}

  /// True if all it does is apply the preconditioner once.
  virtual bool only_preconditions() const { return false; }

  /// How many vectors its workspace has.
  virtual int vectors() const = 0;

  /// Lines for -ksp_view.
  virtual std::string view() const = 0;
};

/// The method that -ksp_type names.
template <class T>
std::unique_ptr<Method<T>> make_method(const Options& options, const Tolerances& tolerances);

// Each is in the file of its name.

template <class T>
std::unique_ptr<Method<T>> make_gmres(const Options& options, const Tolerances& tolerances);

template <class T>
std::unique_ptr<Method<T>> make_pgmres(const Options& options, const Tolerances& tolerances);

template <class T>
std::unique_ptr<Method<T>> make_preonly();

}  // namespace krait::detail
