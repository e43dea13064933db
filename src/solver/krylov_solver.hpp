#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "solver/automatic.hpp"
#include "solver/checked_solve.hpp"
#include "solver/iteration.hpp"
#include "solver/nested_solvers.hpp"
#include "solver/operators.hpp"
#include "solver/panel_solve.hpp"
#include "solver/recent_solutions.hpp"
#include "solver/set_up.hpp"
#include "solver/settings.hpp"

namespace krait::detail {

/// What a LinearSolver holds. It makes the parts that some options name, and keeps them in step
/// with its operators and with what the program has set.
template <class T>
class KrylovSolver {
 public:
  /// Reads all its options. `depth` solvers are around it. `storage` is that of the matrix to come.
  KrylovSolver(const Shape& shape, Options options, std::shared_ptr<Overrides> overrides, int depth,
               Storage storage = Storage::sparse);

  /// That of its matrix, and that of x.
  Shape shape() const { return {rows_, layout_}; }
  const RowLayout& layout() const { return layout_; }
  const Options& options() const { return options_; }
  const std::shared_ptr<Overrides>& overrides() const { return overrides_; }

  // For the program.

  const Operators<T>& operators() const { return operators_; }
  void set_operators(Operators<T> operators);
  void configure(std::string_view options);
  void set_uses_guess(bool uses_guess);
  void set_tolerances(const Tolerances& tolerances);
  Tolerances tolerances();

  /// Is shown each iterate of solve(), for which the host then waits.
  IterateListener<T> iterate_listener;

  /// The program's own operators have no version, so it has to say when they may have changed.
  void note_changed_functions();

  /// Null if there is none of that name and scalar.
  template <class S>
  LinearSolver<S>* find_nested(const std::string& name) {
    parts();
    if constexpr (std::is_same_v<S, T>) {
      return nested_.find(name);
    } else {
      return nested_in_single_.find(name);
    }
  }

  std::vector<std::string> nested_names();

  void set_up();
  SolveResult solve(const Vector<T>& b, Vector<T>& x, Accuracy accuracy = Accuracy::checked);
  SolveResult solve_transpose(const Vector<T>& b, Vector<T>& x,
                              Accuracy accuracy = Accuracy::checked);

  std::vector<SolveResult> solve_many(std::span<const Vector<T>> b, std::span<Vector<T>> x);

  /// What its preconditioners warn of on this rank, that of the transpose included.
  std::string warning();

  /// The text of -ksp_view.
  std::string view();

  // For a preconditioner that holds it.

  /// Starts afresh, but for what the program has set.
  void restart(const RowLayout& layout, const Options& options);
  void move_to(const RowLayout& layout);

  /// Lets go of its matrix and its memory.
  void release() noexcept;

  /// `jacobian` and `linearization` are Newton's.
  void set_matrix(std::shared_ptr<const MatrixBase<T>> system,
                  std::shared_ptr<const MatrixBase<T>> jacobian = {},
                  std::shared_ptr<const Linearization<T>> linearization = {});

  /// The same for the matrix to precondition from, and what the solver around this one passes on.
  void set_matrix(const MatrixBase<T>& matrix, const Surroundings<T>& surroundings);

  /// Does all that a solve would have to wait for the device for. Call it before apply().
  void set_up_to_apply();

  /// Solves, with no use for the result.
  void apply(const Vector<T>& b, Vector<T>& x, bool from_zero);

  /// The same for panels, if it can be had.
  PanelSmoother<T> apply_on_panels() {
    if (!parts().is_ready_to_apply || !parts_->iteration.is_set_up()) set_up_to_apply();
    return panel_smoother(parts_->iteration);
  }

  /// Those of apply(), as a preconditioner.
  PreconditionerTraits traits();

  // For Newton's method.

  /// While it is set, this is the relative tolerance.
  std::optional<double> forcing_term;

  /// While this holds, new values of the matrix leave the preconditioner as it is.
  bool holds_preconditioner = false;

  /// b - A x, after a solve() that was not checked.
  const Vector<T>& residual() const { return parts_->checked_solve.residual(); }

  /// How many vectors it will hold.
  int vectors() { return parts().iteration.method().vectors() + 1; }

 private:
  /// All that is made from the options.
  struct Parts {
    Options options;
    std::size_t option_layers;  // of the overrides
    int choice_revision;
    bool is_automatic;
    Iteration<T> iteration;
    Settings settings;
    CheckedSolve<T> checked_solve;
    std::unique_ptr<DiagonalScaling<T>> scaling = {};
    std::unique_ptr<RecentSolutions<T>> recent = {};

    MatrixSetUp<T> matrix = {};
    NormalMatrix<T> normal = {};
    std::unique_ptr<PreconditionerSetUp<T>> preconditioner = {};
    std::shared_ptr<const NullSpace<T>> constant_null_space = {};
    bool has_new_operators = true;
    bool is_ready_to_apply = false;
  };

  Parts& parts();
  void make_preconditioner(Parts& parts);
  void follow_overrides();
  Operators<T> operators_in_use(const Parts& parts) const;
  void together(const std::function<void()>& work);
  void set_up_or_choose_again(bool is_inner);
  void follow_wrapped_arrays() const {
    for (const auto& matrix : {operators_.system, operators_.preconditioner_matrix}) {
      if (matrix) follow_wrapped_values(*matrix);
    }
  }
  void negate_contrary_rows();
  void set_up_preconditioner();
  void set_up_parts();
  Transposes<T> set_up_transposes();
  KrylovSolver& transposed_solver();
  Outcome attempt(const Vector<T>& b, Vector<T>& x, bool from_zero, Accuracy accuracy,
                  int iterations_before);
  Outcome solve_automatically(const Vector<T>& b, Vector<T>& x, bool from_zero, Accuracy accuracy);
  PerColumn<std::optional<Outcome>> solve_panel(std::span<const Vector<T>> b,
                                                std::span<Vector<T>> x);
  void add_warnings(const Vector<T>& b, Outcome& result);
  std::string advice_after_failure(const Vector<T>& b, const SolveResult& result);
  void require_idle(std::string_view action) const;
  std::shared_ptr<const NullSpace<T>> null_space();
  bool uses_guess() { return overrides_->uses_guess.value_or(parts().settings.uses_guess); }
  bool reuses_preconditioner() {
    return holds_preconditioner ||
           overrides_->reuses_preconditioner.value_or(parts().settings.reuses_preconditioner);
  }
  std::string shared_warning();
  void report(const Outcome& result, bool may_stop_at_limit);

  RowLayout layout_;  // first, since it keeps the device alive
  RowLayout rows_;
  Options options_;
  std::shared_ptr<Overrides> overrides_;
  int depth_;
  Storage storage_;
  Operators<T> operators_;
  std::shared_ptr<Surroundings<T>> surroundings_ = std::make_shared<Surroundings<T>>();
  AutomaticChoice automatic_;
  bool is_solving_ = false;

  NestedSolvers<T> nested_;
  NestedSolvers<Single<T>> nested_in_single_;
  std::unique_ptr<Parts> parts_;  // after those, which its preconditioner borrows from
  std::unique_ptr<KrylovSolver> transposed_;
};

}  // namespace krait::detail
