#include "solver/krylov_solver.hpp"

#include <utility>

#include "core/errors.hpp"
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
KrylovSolver<T>::KrylovSolver(RowLayout layout, Options options,
                              std::shared_ptr<Overrides> overrides, int depth, Storage storage)
    : layout_(std::move(layout)),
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
  if (parts_ && parts_->option_layers == overrides_->options.size()) return *parts_;
  parts_.reset();
  const Options options = overrides_->apply_to(options_);
  auto made = std::make_unique<Parts>(Parts{.options = options,
                                            .option_layers = overrides_->options.size(),
                                            .iteration = {layout_, options, depth_},
                                            .settings = Settings(runtime_of(layout_), options),
                                            .checked_solve = {layout_, options.prefix()}});
  if (made->settings.scales_diagonally)
    made->scaling = std::make_unique<DiagonalScaling<T>>(layout_);
  require_guess_is_usable(overrides_->uses_guess.value_or(made->settings.uses_guess),
                          made->iteration.method(), options);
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
  Storage storage = operators_.system ? operators_.to_precondition()->storage() : storage_;
  if (parts.settings.multiplies_densely && storage == Storage::sparse) storage = Storage::dense;
  const PreconditionerArguments<T> arguments{
      .shape = layout_,
      .options = parts.options,
      .storage = storage,
      .linearization = parts.scaling ? nullptr : operators_.equations(),
      .make_solver = nested_.factory_for_new_preconditioner(),
      .make_single_solver = nested_in_single_.factory_for_new_preconditioner()};
  parts.preconditioner =
      std::make_unique<PreconditionerSetUp<T>>(choose_preconditioner(arguments, operators_.shell));
}

template <class T>
void KrylovSolver<T>::require_idle(std::string_view action) const {
  if (is_solving_ || (transposed_ && transposed_->is_solving_))
    reject("a solver can't {} during its own solve", action);
}

template <class T>
void KrylovSolver<T>::set_operators(Operators<T> operators) {
  require_idle("take other operators");
  if (!operators.system) {
    reject("a nested solver has no matrix yet, nor a shape: call set_up() on the outer one first");
  }
  operators.require_layouts(layout_);
  Parts& own = parts();
  const Operators<T> before = std::exchange(operators_, std::move(operators));
  own.is_ready_to_apply = false;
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
  layout_ = layout;
  options_ = options;
  parts();
}

template <class T>
void KrylovSolver<T>::move_to(const RowLayout& layout) {
  if (layout != layout_) restart(layout, options_);
}

template <class T>
void KrylovSolver<T>::release() noexcept {
  transposed_.reset();
  parts_.reset();
  operators_.system.reset();
}

template <class T>
std::shared_ptr<const NullSpace<T>> KrylovSolver<T>::null_space() {
  return operators_.null_space ? operators_.null_space : parts().constant_null_space;
}

template <class T>
void KrylovSolver<T>::set_up() {
  if (is_solving_) return;
  if (!operators_.system) reject("a nested solver has no matrix until the outer one is set up");
  follow_overrides();
  Parts& own = parts();
  const MatrixBase<T>& matrix = *operators_.system;

  if (own.matrix.update(matrix, own.settings.multiplies_densely,
                        !own.iteration.method().only_preconditions())) {
    own.has_new_operators = true;
    own.checked_solve.forget_matrix();
  }
  if (own.scaling && own.scaling->update(operators_, null_space())) own.scaling->system().prepare();
  own.has_new_operators |= own.preconditioner->update(
      own.scaling ? own.scaling->to_precondition() : *operators_.to_precondition(),
      reuses_preconditioner());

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
  own.iteration.set_up({.matrix = &own.matrix.for_products(matrix),
                        .preconditioner = &preconditioner,
                        .traits = std::move(traits),
                        .null_space = null_space().get(),
                        .transpose_null_space = operators_.transpose_null_space.get(),
                        .scaling = own.scaling.get()},
                       std::exchange(own.has_new_operators, false));
}

template <class T>
SolveResult KrylovSolver<T>::solve(const Vector<T>& b, Vector<T>& x, Accuracy accuracy) {
  require_idle("start another solve");
  require_layout(b.layout(), layout_, "the right-hand side");
  require_layout(x.layout(), layout_, "the solution");
  if (overlap(b, x)) reject("the right-hand side and the solution must be two different vectors");
  reading(b);  // throws if a view is open, while x is still whole

  SolveResult result;
  {
    const Event event(device_of(layout_), "KSPSolve", Event::whole_scope);
    set_up();
    const Raised solving(is_solving_);
    const bool is_exempt =
        parts_->iteration.method().only_preconditions() &&
        (reuses_preconditioner() || operators_.to_precondition() != operators_.system);
    if (accuracy == Accuracy::checked && (is_exempt || !parts_->settings.checks_true_residual))
      accuracy = Accuracy::warned;
    result = parts_->checked_solve.solve(parts_->iteration, b, x, !uses_guess(), accuracy);
    if (!result.converged() && std::isfinite(result.true_residual_norm)) {
      result.warning = joined_warnings(
          nested_.diverging_smoother() + nested_in_single_.diverging_smoother(), result.warning);
    }
    result.warning = joined_warnings(shared_warning(), result.warning);
  }
  report(result, false);
  return result;
}

template <class T>
SolveResult KrylovSolver<T>::solve_transpose(const Vector<T>& b, Vector<T>& x, Accuracy accuracy) {
  require_idle("start another solve");
  if (!operators_.system || (operators_.shell && operators_.shell->traits().needs_matrix)) set_up();
  if (!transposed_) {
    transposed_ = std::make_unique<KrylovSolver>(layout_, options_, overrides_, depth_,
                                                 operators_.to_precondition()->storage());
  }
  Operators<T> operators = operators_;
  operators.null_space = null_space();
  transposed_->set_operators(operators.transposed());
  return transposed_->solve(b, x, accuracy);
}

template <class T>
void KrylovSolver<T>::set_up_to_apply() {
  require_idle("start another solve");
  set_up();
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
  std::string all;
  for (const std::string& other : communicator.all_to_all(std::vector(communicator.size(), own))) {
    all = joined_warnings(all, other);
  }
  return all;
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
  if (operators_.to_precondition() != operators_.system) {
    matrices +=
        view_section(runtime, "Mat", "to precondition", operators_.to_precondition()->view());
  }
  return view_section(runtime, "KSP", options_.prefix(), own.iteration.view(uses_guess())) +
         view_section(runtime, "PC", options_.prefix(), own.preconditioner->view() + matrices);
}

#define KRAIT_INSTANTIATE(T) template class KrylovSolver<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail

// NOLINTEND(misc-no-recursion)
