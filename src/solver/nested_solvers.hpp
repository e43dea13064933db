#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <krait/linear_solver.hpp>

#include "precond/arguments.hpp"
#include "solver/settings.hpp"

namespace krait::detail {

template <class T>
class KrylovSolver;

/// The solvers inside one solver's preconditioner, by name. The preconditioner only borrows them,
/// so that a program's reference to one stays valid when the preconditioner is rebuilt.
template <class T>
class NestedSolvers {
 public:
  /// `depth` solvers are around each nested one.
  NestedSolvers(std::shared_ptr<Overrides> outer, int depth);

  /// For a new preconditioner, which must not outlive the nested solvers. Its forerunner must be
  /// gone.
  SolverFactory<T> factory_for_new_preconditioner();

  /// Null if the preconditioner has none of that name.
  LinearSolver<T>* find(std::string name);

  /// The names of the solvers that the preconditioner holds, or will hold once it is set up.
  std::vector<std::string> names() const;

  /// Sets up again the solvers that the program may have changed, but to no greater depth than
  /// `most`, or than the preconditioner has asked of each. All ranks must call it.
  void refresh(Communicator& communicator, Update most);

  /// For the solver of a transpose: takes the matrices and fields that the program has given
  /// `plain`.
  void take_transposes_from(const NestedSolvers& plain);

  /// Names a level that the program has asked for, and that the hierarchy turned out not to have.
  std::string warning() const;

  /// Names a smoother that makes a random error grow, if there is one. All ranks must call it.
  std::string diverging_smoother();

 private:
  struct Entry {
    /// Gives the handle the solver's present shape.
    void update_handle();

    std::shared_ptr<KrylovSolver<T>> solver;
    std::optional<LinearSolver<T>> handle;  // once the program has asked for it
    bool is_known = false;                  // to the present preconditioner
    bool is_borrowed = false;
    Update depth = Update::set_up;  // of the last update that the preconditioner asked for
  };

  class Borrower;

  Entry& reset(const std::string& name, const Options& options, const SolverDefaults& defaults,
               const RowLayout& layout);
  bool is_known(const std::string& name) const;
  bool may_have_level(const std::string& name) const;

  std::shared_ptr<Overrides> outer_;
  int depth_;
  std::map<std::string, Entry> entries_;
};

/// The nested solvers of one solver, in its own precision and in single.
template <class T>
struct Nest {
  Nest(const std::shared_ptr<Overrides>& overrides, int depth)
      : outer(overrides), same(overrides, depth), single(overrides, depth) {}

  /// Returns false, and does nothing, unless the program has asked for a nested solver.
  bool refresh(Communicator& communicator, Update most) {
    if (!outer->reaches_inside) return false;
    same.refresh(communicator, most);
    single.refresh(communicator, most);
    return true;
  }

  std::vector<std::string> names() const {
    return same.names().empty() ? single.names() : same.names();
  }
  std::string warning() const { return same.warning() + single.warning(); }
  std::string diverging_smoother() {
    return same.diverging_smoother() + single.diverging_smoother();
  }

  std::shared_ptr<Overrides> outer;
  NestedSolvers<T> same;
  NestedSolvers<Single<T>> single;
};

}  // namespace krait::detail
