#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "backend/landing.hpp"
#include "solver/policy/best_iterate.hpp"
#include "solver/policy/choice.hpp"
#include "solver/policy/sequence.hpp"
#include "solver/prepared/prepared_solver.hpp"

namespace krait::detail {

/// What a LinearSolver holds for a whole sequence of solves: the operators, what the program has
/// set, and the policies that say which solver to prepare, how to update it and where to start.
/// changes.cpp has the functions that change it. All ranks must call each function together.
template <class T>
class KrylovSolver {
 public:
  /// Reads all options. `depth` solvers are around this one. `storage` is that of the matrix to
  /// come.
  KrylovSolver(const Shape& shape, Options options, SolverDefaults defaults,
               std::shared_ptr<Overrides> overrides, int depth, Storage storage = Storage::sparse,
               Operators<T> operators = {});

  /// The row layout of A, and the layout of x.
  const Shape& shape() const { return shape_; }
  const RowLayout& layout() const { return shape_.columns; }
  const Options& options() const { return options_; }
  const SolverDefaults& defaults() const { return defaults_; }
  const std::shared_ptr<Overrides>& overrides() const { return overrides_; }

  // For the program.

  /// For b and x, if they come as arrays on the host.
  std::array<Landing, 2>& landings() { return landings_; }

  const Operators<T>& operators() const { return operators_; }
  void set_operators(Operators<T> operators);
  void configure(std::string_view options);

  /// Takes another matrix with the same layouts as if it were new values, and lets go of the old
  /// one. With null, the solver waits for set_matrix().
  void replace_matrix(std::shared_ptr<const MatrixBase<T>> system);

  void set_uses_guess(bool uses_guess);
  void set_tolerances(const Tolerances& tolerances);
  Tolerances tolerances();

  /// The listener is shown each iterate of solve(), for which the host then waits.
  void set_listener(IterateListener<T> listener) { listener_ = std::move(listener); }

  /// The program's own operators have no version, so the program must say when they have changed.
  void note_changed_functions();

  /// Null if no nested solver has that name and scalar.
  template <class S>
  LinearSolver<S>* find_nested(const std::string& name) {
    prepare();
    if constexpr (std::is_same_v<S, T>) {
      return nest_.same.find(name);
    } else {
      return nest_.single.find(name);
    }
  }

  std::vector<std::string> nested_names();

  void set_up(const Requirements& required = {});
  SolveResult solve(const Vector<T>& b, Vector<T>& x, const Requirements& required = {});
  SolveResult solve_transpose(const Vector<T>& b, Vector<T>& x, const Requirements& required = {});
  std::vector<SolveResult> solve_many(std::span<const Vector<T>> b, std::span<Vector<T>> x);

  /// What the preconditioners warn of on this rank, the one for the transpose included.
  std::string warning();

  /// Adds the parts "ksp" and "pc".
  void describe(Section& section);

  // For a preconditioner that holds this solver.

  /// Starts afresh, but for what the program has set.
  void restart(const RowLayout& layout, const Options& options, const SolverDefaults& defaults);
  void move_to(const RowLayout& other);

  /// Lets go of the matrix and of all memory.
  void release() noexcept;

  /// Takes the matrix to precondition from, and what the solver around this one passes on.
  void set_matrix(const MatrixBase<T>& matrix, const Surroundings<T>& surroundings);

  /// Does all that apply() would have to wait for the device for.
  void set_up_to_apply(Update depth = Update::set_up);

  /// Solves with no check, and with no use for the result.
  void apply(const Vector<T>& b, Vector<T>& x, bool from_zero);

  /// apply() for panels; empty if this solver has no such form.
  PanelSmoother<T> apply_on_panels() { return panel_smoother(ready_to_apply().iteration()); }

  /// The traits of apply(), as a preconditioner.
  PreconditionerTraits traits() { return prepare().traits(); }

  // For Newton's method.

  /// `system` may be matrix-free, where `jacobian` is stored.
  void set_matrix(std::shared_ptr<const MatrixBase<T>> system,
                  std::shared_ptr<const MatrixBase<T>> jacobian = {},
                  std::shared_ptr<const Linearization<T>> linearization = {});

  /// b - A x, after a solve() that did not go on from x.
  const Vector<T>& residual() const { return prepared_->residual(); }

  /// How many vectors a solve needs.
  int vectors() { return prepare().method().vectors() + 1; }

 private:
  PreparedSolver<T>& prepare();
  void start_afresh() noexcept;
  void update(const Requirements& required, bool is_inner);
  AutomaticChoice look_at_matrix(double tolerance, bool is_inner);
  bool reconsider(AutomaticChoice& choice, bool goes_back);
  double tolerance_for(const Requirements& required);
  void update_prepared(const Requirements& required, bool is_inner);
  UpdateRule rule_for(const Requirements& required) const;
  void follow_wrapped_arrays() const;
  void share_errors(const std::function<void()>& work);
  PreparedSolver<T>& ready_to_apply();
  KrylovSolver& transposed_solver();

  Request<T> request_for(const Vector<T>& b, Vector<T>& x, const Requirements& required) const;
  Outcome attempt(Request<T> request);
  Patience patience() const;
  void note_attempt(const Outcome& outcome, int iterations_before, double work_before);
  Outcome attempt_in_turn(Request<T> request, const Requirements& required);
  bool can_try_more() const { return choice_ || sequence_->may_fail_by_thrift(); }
  bool move_on_after(Outcome& failure, double b_norm, const Requirements& required);
  PerColumn<std::optional<Outcome>> solve_panel(std::span<const Vector<T>> b,
                                                std::span<Vector<T>> x);
  void add_warnings(const Vector<T>& b, Outcome& outcome);
  void report(const Outcome& outcome, bool may_stop_at_limit);

  bool uses_guess() const {
    return overrides_->uses_guess.value_or(prepared_->settings().uses_guess);
  }
  void require_idle(std::string_view action) const;

  Shape shape_;  // first, since it keeps the device alive
  Options options_;
  SolverDefaults defaults_;
  std::shared_ptr<Overrides> overrides_;
  int depth_;
  Storage storage_;
  Operators<T> operators_;
  IterateListener<T> listener_;
  std::array<Landing, 2> landings_;
  bool is_solving_ = false;
  bool is_for_transpose_ = false;  // as gradients are, which earlier solves must not sway

  bool is_automatic_ = false;
  std::optional<AutomaticChoice> choice_;  // once -pc_type auto has seen the matrix
  BestIterate<T> best_;

  Nest<T> nest_;
  std::unique_ptr<PreparedSolver<T>> prepared_;  // after the nest, which its preconditioner borrows
  std::unique_ptr<Sequence<T>> sequence_;        // of that solver
  std::size_t option_layers_ = 0;  // how many calls of configure() it was prepared after
  std::unique_ptr<KrylovSolver> transposed_;
};

}  // namespace krait::detail
