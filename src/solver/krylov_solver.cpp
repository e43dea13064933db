#include "solver/krylov_solver.hpp"

#include <cmath>
#include <utility>

#include "core/errors.hpp"
#include "solver/panel_solve.hpp"
#include "solver/view.hpp"

// NOLINTBEGIN(misc-no-recursion): solvers nest, as deeply as their options say

namespace krait::detail {
namespace {

/// Sets a flag for a scope.
class Raised {
 public:
  explicit Raised(bool& flag) : flag_(&flag), before_(std::exchange(flag, true)) {}
  Raised(const Raised&) = delete;
  Raised& operator=(const Raised&) = delete;
  ~Raised() { *flag_ = before_; }

 private:
  bool* flag_;
  bool before_;
};

template <class T>
void require_guess_is_usable(bool uses_guess, const Method<T>& method, const Options& options) {
  if (!uses_guess || !method.only_preconditions()) return;
  reject("-{0}ksp_type preonly can't use -{0}ksp_initial_guess_nonzero", options.prefix());
}

}  // namespace

template <class T>
KrylovSolver<T>::KrylovSolver(const Shape& shape, Options options,
                              std::shared_ptr<Overrides> overrides, int depth, Storage storage)
    : layout_(shape.rows.size() == shape.columns.size() ? shape.rows : shape.columns),
      rows_(shape.rows),
      options_(std::move(options)),
      overrides_(std::move(overrides)),
      depth_(depth),
      storage_(storage),
      nested_(overrides_, depth + 1),
      nested_in_single_(overrides_, depth + 1) {
  parts();
}

template <class T>
auto KrylovSolver<T>::parts() -> Parts& {
  if (parts_ && parts_->option_layers != overrides_->options.size()) {
    automatic_.forget();
  } else if (parts_ && parts_->choice_revision == automatic_.revision()) {
    return *parts_;
  }
  parts_.reset();
  Options options = overrides_->apply_to(options_);
  const bool is_automatic = AutomaticChoice::is_wanted(options, operators_.shell != nullptr);
  if (is_automatic) options = automatic_.apply_to(options, rows_.size() == layout_.size());
  auto made = std::make_unique<Parts>(Parts{.options = options,
                                            .option_layers = overrides_->options.size(),
                                            .choice_revision = automatic_.revision(),
                                            .is_automatic = is_automatic,
                                            .iteration = {layout_, options, depth_},
                                            .settings = Settings(runtime_of(layout_), options),
                                            .checked_solve = {shape(), options.prefix()}});
  if (rows_.size() != layout_.size() && !made->iteration.method().solves_least_squares()) {
    reject(
        "a solver's matrix must be square, but is {} x {}. For least squares, use -{}ksp_type lsqr",
        rows_.size(), layout_.size(), options.prefix());
  }
  if (made->settings.scales_diagonally)
    made->scaling = std::make_unique<DiagonalScaling<T>>(layout_);
  require_guess_is_usable(overrides_->uses_guess.value_or(made->settings.uses_guess),
                          made->iteration.method(), options);
  if (made->settings.recent_solutions > 0 && depth_ > 0)
    reject("-{}ksp_guess_type is not for a solver inside a preconditioner", options.prefix());
  if (made->settings.recent_solutions > 0 && !made->iteration.method().only_preconditions())
    made->recent = std::make_unique<RecentSolutions<T>>(shape(), made->settings.recent_solutions);
  make_preconditioner(*made);
  made->iteration.refine_with(made->preconditioner->preconditioner().traits());
  if (made->settings.has_constant_null_space && layout_.size() > 0) {
    const Vector<T> ones(layout_, T{1});
    made->constant_null_space = std::make_shared<NullSpace<T>>(layout_, std::span(&ones, 1));
  }
  parts_ = std::move(made);
  return *parts_;
}

template <class T>
void KrylovSolver<T>::make_preconditioner(Parts& parts) {
  parts.preconditioner.reset();
  const Operators<T> operators = operators_in_use(parts);
  Storage storage = operators.system ? operators.to_precondition()->storage() : storage_;
  if (parts.settings.multiplies_densely && storage == Storage::sparse) storage = Storage::dense;
  surroundings_->fields = operators.fields_in_force();
  const bool is_least_squares = parts.iteration.method().solves_least_squares();
  const PreconditionerArguments<T> arguments{
      .shape = layout_,
      .options = is_least_squares && !operators.preconditioner_matrix
                     ? parts.options.with_defaults("-pc_type none")
                     : parts.options,
      .storage = storage,
      .linearization = parts.scaling || is_least_squares ? nullptr : operators.equations(),
      .make_solver = nested_.factory_for_new_preconditioner(),
      .make_single_solver = nested_in_single_.factory_for_new_preconditioner(),
      .surroundings = surroundings_,
      .automatic_type = automatic_.type()};
  parts.preconditioner =
      std::make_unique<PreconditionerSetUp<T>>(choose_preconditioner(arguments, operators_.shell));
}

template <class T>
Operators<T> KrylovSolver<T>::operators_in_use(const Parts& parts) const {
  return parts.settings.ignores_second_matrix ? operators_.without_second_matrix() : operators_;
}

template <class T>
void KrylovSolver<T>::require_idle(std::string_view action) const {
  if (is_solving_ || (transposed_ && transposed_->is_solving_))
    reject("a solver can't {} during its own solve", action);
}

template <class T>
void KrylovSolver<T>::set_operators(Operators<T> operators) {
  require_idle("take other operators");
  if (operators.system) {
    operators.require_layouts(shape());
  } else if (operators.shell != operators_.shell) {
    reject("a nested solver has no matrix yet, nor a shape: call set_up() on the outer one first");
  }
  Parts& own = parts();
  const Operators<T> before = std::exchange(operators_, std::move(operators));
  own.is_ready_to_apply = false;
  if (own.is_automatic && !operators_.is_same_problem_as(before)) {
    automatic_.forget();
    parts_.reset();
    return;
  }
  if (operators_.system != before.system) own.matrix = MatrixSetUp<T>();
  if (operators_.null_space != before.null_space ||
      operators_.transpose_null_space != before.transpose_null_space)
    own.checked_solve.forget_matrix();
  if (operators_.can_keep_preconditioner_of(before)) return;
  own.has_new_operators = true;
  try {
    make_preconditioner(own);
  } catch (...) {
    operators_ = before;
    parts_.reset();
    throw;
  }
}

template <class T>
void KrylovSolver<T>::set_matrix(std::shared_ptr<const MatrixBase<T>> system,
                                 std::shared_ptr<const MatrixBase<T>> jacobian,
                                 std::shared_ptr<const Linearization<T>> linearization) {
  Operators<T> operators = operators_;
  operators.system = std::move(system);
  operators.jacobian = std::move(jacobian);
  operators.linearization = std::move(linearization);
  set_operators(std::move(operators));
}

template <class T>
void KrylovSolver<T>::set_matrix(const MatrixBase<T>& matrix, const Surroundings<T>& surroundings) {
  Operators<T> operators = operators_;
  operators.system =
      (surroundings.system != nullptr ? *surroundings.system : matrix).shared_from_this();
  operators.jacobian = matrix.shared_from_this();
  operators.inherited = surroundings;
  set_operators(std::move(operators));
}

template <class T>
void KrylovSolver<T>::configure(std::string_view options) {
  require_idle("be configured");
  overrides_->options.emplace_back(options);
  try {
    parts();
  } catch (...) {
    overrides_->options.pop_back();
    throw;
  }
}

template <class T>
void KrylovSolver<T>::set_uses_guess(bool uses_guess) {
  require_guess_is_usable(uses_guess, parts().iteration.method(), options_);
  overrides_->uses_guess = uses_guess;
}

template <class T>
void KrylovSolver<T>::set_tolerances(const Tolerances& tolerances) {
  overrides_->tolerances = tolerances;
  for (KrylovSolver* solver : {this, transposed_.get()}) {
    if (solver != nullptr && solver->is_solving_)
      solver->parts_->iteration.set_tolerances(solver->tolerances());
  }
}

template <class T>
Tolerances KrylovSolver<T>::tolerances() {
  Tolerances in_force = overrides_->tolerances.value_or(parts().iteration.default_tolerances());
  in_force.relative = forcing_term.value_or(in_force.relative);
  return in_force;
}

template <class T>
void KrylovSolver<T>::follow_overrides() {
  if (is_solving_) return;
  Iteration<T>& iteration = parts().iteration;
  iteration.set_tolerances(tolerances());
  iteration.set_callbacks(overrides_->monitor, overrides_->convergence_test);
}

template <class T>
void KrylovSolver<T>::note_changed_functions() {
  if (operators_.system) operators_.system->note_change();
  if (operators_.shell) parts().has_new_operators = true;
}

template <class T>
std::vector<std::string> KrylovSolver<T>::nested_names() {
  parts();
  return nested_.names().empty() ? nested_in_single_.names() : nested_.names();
}

template <class T>
void KrylovSolver<T>::restart(const RowLayout& layout, const Options& options) {
  release();
  layout_ = rows_ = layout;
  options_ = options;
  parts();
}

template <class T>
void KrylovSolver<T>::move_to(const RowLayout& layout) {
  if (layout != layout_ || layout.block_size() != layout_.block_size()) restart(layout, options_);
}

template <class T>
void KrylovSolver<T>::release() noexcept {
  transposed_.reset();
  parts_.reset();
  automatic_.forget();
  operators_.system = operators_.jacobian = nullptr;
  operators_.inherited = {};
  *surroundings_ = {};
}

template <class T>
std::shared_ptr<const NullSpace<T>> KrylovSolver<T>::null_space() {
  if (operators_.null_space) return operators_.null_space;
  return parts().constant_null_space ? parts().constant_null_space
                                     : operators_.inherited.null_space;
}

/// Ranks that run out of memory together may each have come a different way through set-up, so
/// they all start it again.
template <class T>
void KrylovSolver<T>::together(const std::function<void()>& work) {
  Communicator& ranks = *runtime_of(layout_).communicator;
  const int shared_before = ranks.shared_errors();
  try {
    ranks.share_errors(work);
  } catch (const Error& error) {
    const bool is_shared = ranks.shared_errors() > shared_before;
    if (error.kind() == Error::Kind::out_of_memory && is_shared && !is_solving_) {
      parts_.reset();
      transposed_.reset();
    }
    throw;
  }
}

template <class T>
void KrylovSolver<T>::set_up() {
  try {
    together([&] { set_up_or_choose_again(false); });
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::zero_pivot || parts().is_automatic || operators_.shell) throw;
    fail(error.kind(), "{}. To have Krait choose a solver for this matrix, use -{}pc_type auto",
         error.what(), options_.prefix());
  }
}

template <class T>
void KrylovSolver<T>::set_up_or_choose_again(bool is_inner) {
  if (is_solving_) return;
  if (!operators_.system) reject("a nested solver has no matrix until the outer one is set up");
  if (!parts().is_automatic) {
    set_up_parts();
    return;
  }
  if (!automatic_.is_made())
    automatic_.make(operators_in_use(parts()), overrides_->apply_to(options_), is_inner);
  for (;;) {
    parts();  // a bad option is the user's, and no reason to choose again
    Communicator& ranks = *runtime_of(layout_).communicator;
    ranks.check_others();
    try {
      ranks.share_errors([&] { set_up_parts(); });
      return;
    } catch (const Error& error) {
      const Error::Kind kind = error.kind();
      const bool is_of_matrix = kind == Error::Kind::zero_pivot ||
                                kind == Error::Kind::out_of_memory ||
                                kind == Error::Kind::bad_input;
      if (is_of_matrix && automatic_.move_on(kind == Error::Kind::zero_pivot ? Setback::zero_pivot
                                                                             : Setback::other_error,
                                             error.what()))
        continue;
      automatic_.forget();  // other values may suit the first choice
      throw;
    }
  }
}

template <class T>
void KrylovSolver<T>::set_up_preconditioner() {
  Parts& own = parts();
  const Operators<T> operators = operators_in_use(own);
  if (own.scaling && own.scaling->update(operators, null_space())) own.scaling->system().prepare();
  const MatrixBase<T>* system = own.scaling ? &own.scaling->system() : operators.system.get();
  const MatrixBase<T>* matrix =
      own.scaling ? &own.scaling->to_precondition() : operators.to_precondition().get();
  if (own.iteration.method().solves_least_squares()) {
    if (!operators.preconditioner_matrix && own.preconditioner->needs_matrix())
      matrix = &own.normal.of(*matrix);
    system = matrix;
  }
  surroundings_->system = system != matrix ? system : nullptr;
  surroundings_->null_space = own.scaling ? own.scaling->null_space() : null_space();
  own.has_new_operators |= own.preconditioner->update(*matrix, reuses_preconditioner());
}

/// The preconditioner of the transpose stands in for the transpose of the preconditioner.
template <class T>
Transposes<T> KrylovSolver<T>::set_up_transposes() {
  Parts& own = parts();
  const Method<T>& method = own.iteration.method();
  if (!method.needs_transposes() && !method.solves_least_squares()) return {};
  const MatrixBase<T>& matrix =
      (own.scaling ? own.scaling->system() : own.matrix.for_products(*operators_.system))
          .transpose();
  matrix.prepare();
  if (!method.needs_transposes()) return {.matrix = &matrix};

  KrylovSolver& other = transposed_solver();
  if (own.is_automatic && other.automatic_.view("") != automatic_.view("")) {
    other.automatic_ = automatic_;
    other.parts_.reset();
  }
  other.holds_preconditioner = holds_preconditioner;
  other.set_up_preconditioner();
  return {.matrix = &matrix, .preconditioner = &other.parts_->preconditioner->preconditioner()};
}

template <class T>
void KrylovSolver<T>::set_up_parts() {
  follow_overrides();
  Parts& own = parts();
  const MatrixBase<T>& matrix = *operators_.system;

  if (own.matrix.update(matrix, own.settings.multiplies_densely,
                        !own.iteration.method().only_preconditions())) {
    own.has_new_operators = true;
    own.checked_solve.forget_matrix();
    if (own.recent) own.recent->forget_matrix();
  }
  set_up_preconditioner();

  Communicator& communicator = *runtime_of(layout_).communicator;
  if (overrides_->reaches_inside) {
    nested_.refresh(communicator);
    nested_in_single_.refresh(communicator);
    own.has_new_operators = true;
  }
  const Preconditioner<T>& preconditioner = own.preconditioner->preconditioner();
  PreconditionerTraits traits = preconditioner.traits();
  if (overrides_->reaches_inside) {  // each rank may have configured its block in its own way
    traits.has_lower_precision = communicator.any(traits.has_lower_precision);
  }
  const Transposes<T> transposed = set_up_transposes();
  if (transposed.preconditioner != nullptr) take_on(traits, transposed.preconditioner->traits());
  own.iteration.set_up({.matrix = &own.matrix.for_products(matrix),
                        .preconditioner = &preconditioner,
                        .traits = std::move(traits),
                        .null_space = null_space().get(),
                        .transpose_null_space = operators_.transpose_null_space.get(),
                        .scaling = own.scaling.get(),
                        .transposed = transposed},
                       std::exchange(own.has_new_operators, false));
}

template <class T>
SolveResult KrylovSolver<T>::solve(const Vector<T>& b, Vector<T>& x, Accuracy accuracy) {
  require_idle("start another solve");
  require_layout(b.layout(), rows_, "the right-hand side");
  require_layout(x.layout(), layout_, "the solution");
  if (overlap(b, x)) reject("the right-hand side and the solution must be two different vectors");
  reading(b);  // throws if a view is open, while x is still whole
  if (automatic_.has_failed()) automatic_.forget();

  SolveResult result;
  together([&] {
    const Event event(device_of(layout_), "KSPSolve", Event::whole_scope);
    set_up();
    const auto recent = [&] {
      return accuracy != Accuracy::inexact ? parts_->recent.get() : nullptr;
    };
    bool from_zero = !uses_guess();
    if (recent() && recent()->improve_guess(*operators_.system, b, x, from_zero)) from_zero = false;
    result = parts_->is_automatic ? solve_automatically(b, x, from_zero, accuracy)
                                  : attempt(b, x, from_zero, accuracy, 0);
    if (recent() && result.converged()) recent()->add(x);
    add_warnings(result);
  });
  report(result, false);
  return result;
}

template <class T>
void KrylovSolver<T>::add_warnings(SolveResult& result) {
  if (!result.converged()) result.warning = advice_after_failure(result);
  result.warning = joined_warnings(shared_warning(), result.warning);
}

template <class T>
std::vector<SolveResult> KrylovSolver<T>::solve_many(std::span<const Vector<T>> b,
                                                     std::span<Vector<T>> x) {
  require_idle("start another solve");
  std::vector<SolveResult> results;
  for (std::size_t first = 0; first < b.size(); first += panel_width) {
    const std::size_t count = std::min<std::size_t>(panel_width, b.size() - first);
    const auto solved = solve_together(b.subspan(first, count), x.subspan(first, count));
    for (std::size_t j = 0; j < count; ++j) {
      const std::optional<SolveResult>& result = solved[j];
      if (result) report(*result, false);
      results.push_back(result ? *result : solve(b[first + j], x[first + j]));
    }
  }
  return results;
}

/// A right-hand side with no result is left to solve().
template <class T>
auto KrylovSolver<T>::solve_together(std::span<const Vector<T>> b, std::span<Vector<T>> x)
    -> PerColumn<std::optional<SolveResult>> {
  set_up();
  Parts& own = *parts_;
  own.iteration.iterate_listener = iterate_listener;
  if (own.recent || b.size() < fewest_columns || !own.iteration.run_on_panels()) return {};
  const Event event(device_of(layout_), "KSPMatSolve", Event::whole_scope);
  const Raised solving(is_solving_);
  const Accuracy accuracy =
      own.settings.checks_true_residual ? Accuracy::checked : Accuracy::warned;
  own.iteration.set_patience(automatic_.patience());
  auto results = run_together(own.iteration, b, x, !uses_guess());
  for (std::size_t j = 0; std::optional<SolveResult>& result : results) {
    if (result) {
      result = own.checked_solve.check(own.iteration, b[j], x[j], accuracy, *result);
      add_warnings(*result);
      if (own.is_automatic && !result->converged()) result.reset();
    }
    ++j;
  }
  return results;
}

template <class T>
SolveResult KrylovSolver<T>::attempt(const Vector<T>& b, Vector<T>& x, bool from_zero,
                                     Accuracy accuracy, int iterations_before) {
  const Raised solving(is_solving_);
  const bool is_exempt =
      parts_->iteration.method().only_preconditions() &&
      (reuses_preconditioner() || operators_in_use(*parts_).to_precondition() != operators_.system);
  if (accuracy == Accuracy::checked && (is_exempt || !parts_->settings.checks_true_residual))
    accuracy = Accuracy::warned;
  parts_->iteration.set_patience(automatic_.patience());
  parts_->iteration.iterate_listener = iterate_listener;
  parts_->iteration.corrected = &x;
  return parts_->checked_solve.solve(parts_->iteration, b, x, from_zero, accuracy,
                                     iterations_before);
}

/// Each solver starts from the best x so far.
template <class T>
SolveResult KrylovSolver<T>::solve_automatically(const Vector<T>& b, Vector<T>& x, bool from_zero,
                                                 Accuracy accuracy) {
  std::optional<Vector<T>> best;
  double least = b.norm();
  if (!from_zero) {
    Vector<T> residual = work_vector<T>(rows_);
    operators_.system->apply_residual(b, x, residual);
    constexpr double useless = 1000;  // times the residual of x = 0
    if (const double left = residual.norm(); left <= useless * least) {
      best = x;
      least = left;
    }
  }
  for (int iterations = 0;;) {
    SolveResult result = attempt(b, x, !best, accuracy, iterations);
    const bool is_final = result.converged() || !std::isfinite(least) ||
                          parts_->iteration.was_ended_by_program() ||
                          result.iterations >= tolerances().max_iterations;
    if (is_final) return result;
    const std::string what_happened = fmt::format(
        "{} at iteration {}, with |b - A x| at {:.2g} times |b|",
        result.reason == LinearReason::diverged_its ? "it stalled" : to_string(result.reason),
        result.iterations, result.true_residual_norm / b.norm());
    if (result.true_residual_norm < least) {
      best = x;
      least = result.true_residual_norm;
    } else if (best) {
      x = *best;
    }
    if (!automatic_.move_on(Setback::poor_progress, what_happened)) {
      automatic_.note_failure();
      if (!best) x.fill(T{});
      result.true_residual_norm = least;
      result.warning = joined_warnings(
          fmt::format("the strongest solver of -pc_type auto has failed too{}",
                      reuses_preconditioner() ? ", and may have been set up for other values" : ""),
          result.warning);
      return result;
    }
    iterations = result.iterations;
    set_up();
    if (parts_->iteration.method().only_preconditions()) best.reset();
  }
}

template <class T>
std::string KrylovSolver<T>::advice_after_failure(const SolveResult& result) {
  std::string advice = result.warning;
  if (std::isfinite(result.true_residual_norm)) {
    const Raised solving(is_solving_);
    advice = joined_warnings(nested_.diverging_smoother() + nested_in_single_.diverging_smoother(),
                             advice);
  }
  if (parts_->is_automatic || parts_->iteration.was_ended_by_program() ||
      operators_.to_precondition()->storage() == Storage::none)
    return advice;
  return joined_warnings(
      advice,
      fmt::format(
          "-{}pc_type auto chooses a solver for the matrix, and a stronger one if that fails",
          options_.prefix()));
}

template <class T>
KrylovSolver<T>& KrylovSolver<T>::transposed_solver() {
  if (!transposed_) {
    transposed_ = std::make_unique<KrylovSolver>(Shape(layout_, rows_), options_, overrides_,
                                                 depth_, operators_.to_precondition()->storage());
  }
  Operators<T> operators = operators_;
  operators.null_space = null_space();
  transposed_->set_operators(operators.transposed());
  transposed_->nested_.take_transposes_from(nested_);
  transposed_->iterate_listener = iterate_listener;
  return *transposed_;
}

template <class T>
SolveResult KrylovSolver<T>::solve_transpose(const Vector<T>& b, Vector<T>& x, Accuracy accuracy) {
  require_idle("start another solve");
  if (!operators_.system || (operators_.shell && operators_.shell->traits().needs_matrix)) set_up();
  return transposed_solver().solve(b, x, accuracy);
}

template <class T>
void KrylovSolver<T>::set_up_to_apply() {
  require_idle("start another solve");
  set_up_or_choose_again(true);
  parts_->iteration.set_patience(0);
  parts_->iteration.adapt();
  parts_->is_ready_to_apply = true;
}

template <class T>
void KrylovSolver<T>::apply(const Vector<T>& b, Vector<T>& x, bool from_zero) {
  // A monitor of the outer solver may have changed this one.
  if (!parts().is_ready_to_apply || !parts_->iteration.is_set_up()) set_up_to_apply();
  const Raised solving(is_solving_);
  report(parts_->iteration.apply(b, x, from_zero), true);
}

template <class T>
PreconditionerTraits KrylovSolver<T>::traits() {
  const Parts& own = parts();
  const PreconditionerTraits inner = own.preconditioner->preconditioner().traits();

  return {
      .is_asynchronous = inner.is_asynchronous && own.iteration.is_asynchronous() &&
                         !own.settings.multiplies_densely,
      .has_lower_precision = inner.has_lower_precision,
      .uses_dense_library = inner.uses_dense_library,
      .matrix_copies = inner.matrix_copies,
      .warning = joined_warnings(inner.warning, nested_.warning() + nested_in_single_.warning())};
}

template <class T>
std::string KrylovSolver<T>::warning() {
  return joined_warnings(traits().warning, transposed_ ? transposed_->warning() : "");
}

/// What its preconditioner warns of, on any rank. All ranks must call it.
template <class T>
std::string KrylovSolver<T>::shared_warning() {
  Communicator& communicator = *runtime_of(layout_).communicator;
  const std::string own = traits().warning;  // the solver of a block warns on its own rank alone
  if (!communicator.any(!own.empty())) return {};
  const auto join = [](std::string_view first, std::string_view later) {
    return joined_warnings(std::string(first), std::string(later));
  };
  return communicator.broadcast(communicator.fold(own, join), 0);
}

template <class T>
void KrylovSolver<T>::report(const SolveResult& result, bool may_stop_at_limit) {
  parts_->iteration.report(result);
  if (parts_->settings.view) parts_->settings.view.print(runtime_of(layout_), view());
  if (result.converged() || !parts_->settings.throws_unless_converged) return;
  if (may_stop_at_limit && result.reason == LinearReason::diverged_its) return;  // as in PETSc
  fail(Error::Kind::not_converged,
       "the linear {}{}solve did not converge: {} after {} iterations{}{}", options_.prefix(),
       options_.prefix().empty() ? "" : " ", to_string(result.reason), result.iterations,
       result.warning.empty() ? "" : "; ", result.warning);
}

template <class T>
std::string KrylovSolver<T>::view() {
  follow_overrides();
  const Runtime& runtime = runtime_of(layout_);
  const Parts& own = parts();
  std::string matrices;
  if (operators_.system) {
    matrices = view_section(runtime, "Mat", "", own.matrix.for_products(*operators_.system).view());
  }
  if (operators_.system && operators_in_use(own).to_precondition() != operators_.system) {
    matrices +=
        view_section(runtime, "Mat", "to precondition", operators_.to_precondition()->view());
  }
  return view_section(runtime, "KSP", options_.prefix(),
                      own.iteration.view(uses_guess()) + (own.recent ? own.recent->view() : "")) +
         view_section(runtime, "PC", options_.prefix(),
                      (own.is_automatic ? automatic_.view(options_.prefix()) : "") +
                          own.preconditioner->view() + matrices);
}

#define KRAIT_INSTANTIATE(T) template class KrylovSolver<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail

// NOLINTEND(misc-no-recursion)
