#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/petsc_spellings.hpp"
#include "precond/arguments.hpp"

namespace krait::detail {

/// The level below a matrix, which must outlive it. All ranks must call each function together.
template <class T>
class CoarseLevel {
 public:
  virtual ~CoarseLevel() = default;

  /// Takes in the values of the matrix above. Called before anything else, and when they change.
  virtual void update() = 0;

  /// Whether update() would still give a good level, now that the matrix above has new values.
  virtual bool suits_new_values() const { return true; }

  /// Takes in the values of the matrix above, and leaves the transfers as they are.
  virtual void update_matrix(const SparseMatrix<T>& /*above*/) { update(); }

  /// Frees what only update_matrix() would need, which then has to make it again.
  virtual void forget_plan() {}

  /// Drops all that refers to the matrix above, or returns false. Only update_matrix() may follow,
  /// with any pattern, and matrix() is then another object.
  virtual bool let_go_of_matrix() { return false; }

  virtual const SparseMatrix<T>& matrix() const = 0;
  virtual const SparseMatrix<T>& interpolation() const = 0;
  virtual const SparseMatrix<T>& restriction() const = 0;

  /// Words for -ksp_view.
  virtual std::string origin() const = 0;

  /// The level below this one; null if there is none to be had.
  virtual std::unique_ptr<CoarseLevel> coarsen() const = 0;

  /// The smoother of the level above; null for that of the -mg_levels_ options.
  virtual std::unique_ptr<InnerSolver<T>> own_smoother() const { return nullptr; }
};

/// What sets one kind of multigrid apart.
template <class T>
struct Coarsening {
  std::string type;
  int most_levels;        // 0 for no limit
  int few_enough_rows;    // to coarsen no further
  bool is_reused = true;  // for new values

  /// The level below the finest; null if there is none to be had.
  std::function<std::unique_ptr<CoarseLevel<T>>(const SparseMatrix<T>&)> start = {};

  /// Throws if the finest matrix does not suit, however small it is.
  std::function<void(const SparseMatrix<T>&)> check = {};

  bool smooths_before = true;  // if not, the levels bring their own smoothers
  SolverDefaults smoother = detail::smoother("chebyshev", 2, {.type = "jacobi"});
  std::string note = {};  // lines for -ksp_view
};

inline int read_most_levels(const Options& options, int fallback) {
  return options.integer("-pc_mg_levels", fallback, "The most levels; 0 leaves it to Krait",
                         {.least = 0});
}

/// Cycles through such levels, under the -pc_mg_, -mg_levels_ and -mg_coarse_ options.
template <class T>
PreconditionerPointer<T> make_multigrid(const PreconditionerArguments<T>& arguments,
                                        Coarsening<T> coarsening);

/// Reads the options of smoothed aggregation. `coarsening` has all but its start.
template <class T>
PreconditionerPointer<T> make_aggregation(const PreconditionerArguments<T>& arguments,
                                          Coarsening<T> coarsening);

}  // namespace krait::detail
