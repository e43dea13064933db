#pragma once

#include <functional>
#include <memory>
#include <string>

#include <krait/preconditioner.hpp>

#include "matrix/sparse_matrix.hpp"

namespace krait::detail {

/// A whole solver, as part of a preconditioner. All ranks of its layout must call each function
/// together.
template <class T>
class InnerSolver {
 public:
  virtual ~InnerSolver() = default;

  /// Called before the first solve, and again whenever the matrix has new values.
  virtual void set_up(const MatrixBase<T>& matrix) = 0;

  /// Starts from x, unless `from_zero`.
  virtual void solve(const Vector<T>& b, Vector<T>& x, bool from_zero) = 0;

  /// Those that a preconditioner takes on by holding it.
  virtual PreconditionerTraits traits() const = 0;

  /// Its section of -ksp_view.
  virtual std::string view() const = 0;
};

/// Makes the solver that some options name, and that LinearSolver::sub_solver() then finds by
/// `name`. An earlier one of that name must be gone. With an empty layout it only reads its
/// options.
template <class T>
using SolverFactory = std::function<std::unique_ptr<InnerSolver<T>>(
    const std::string& name, const Options& options, const RowLayout& layout)>;

template <class T>
struct Linearization;

/// What Krait's own preconditioners are made from.
template <class T>
struct PreconditionerArguments {
  Shape shape;
  Options options;
  Storage storage = Storage::sparse;  // of the matrix that it will be built from
  std::shared_ptr<const Linearization<T>> linearization = {};  // if a grid's equations made that
  SolverFactory<T> make_solver = {};
  SolverFactory<Single<T>> make_single_solver = {};
};

template <class T>
using PreconditionerPointer = std::unique_ptr<Preconditioner<T>>;

}  // namespace krait::detail
