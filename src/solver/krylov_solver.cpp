#include "solver/krylov_solver.hpp"

#include <utility>

#include "core/errors.hpp"
#include "solver/view.hpp"

// NOLINTBEGIN(misc-no-recursion): solvers nest, as deeply as their options say

namespace krait::detail {
namespace {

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
    made->scaling = std::make_unique<DiagonalScaling<T>>(layout_, true, false);
  require_guess_is_usable(overrides_->uses_guess.value_or(made->settings.uses_guess),
                          made->iteration.method(), options);
  if (made->settings.recent_solutions > 0 && depth_ > 0) {
    reject("-{}ksp_guess_type is not for a solver inside a preconditioner or Newton's method",
           options.prefix());
  }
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
