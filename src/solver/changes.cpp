// What a program, a holding preconditioner or Newton's method may change of a KrylovSolver between
// its solves. Each change keeps as much of the set-up as still holds.

#include "core/errors.hpp"
#include "solver/krylov_solver.hpp"

// NOLINTBEGIN(misc-no-recursion): solvers nest, as deeply as their options say

namespace krait::detail {

template <class T>
void KrylovSolver<T>::require_idle(std::string_view action) const {
  if (is_solving_ || (transposed_ && transposed_->is_solving_))
    reject("a solver can't {} during its own solve", action);
}

template <class T>
void KrylovSolver<T>::set_operators(Operators<T> operators) {
  require_idle("take other operators");
  if (operators.system) {
    operators.require_layouts(shape_);
  } else if (operators.shell != operators_.shell) {
    reject("a nested solver has no matrix yet, nor a shape: call set_up() on the outer one first");
  }
  prepare();
  const Operators<T> before = std::exchange(operators_, std::move(operators));
  if (is_automatic_ && !operators_.is_same_problem_as(before)) {
    start_afresh();
    return;
  }
  try {
    prepared_->adopt(operators_);
    if (operators_.system != before.system || !operators_.can_keep_preconditioner_of(before))
      sequence_->forget_matrix();
  } catch (...) {
    operators_ = before;
    prepared_.reset();
    throw;
  }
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
void KrylovSolver<T>::replace_matrix(std::shared_ptr<const MatrixBase<T>> system) {
  require_idle("take another matrix");
  if (system && depth_ > 0)
    reject("a solver inside a preconditioner or Newton's method gets its matrix from there");
  if (system == operators_.system) return;
  if (system && system->storage() != operators_.system->storage()) release();
  if (transposed_) transposed_->replace_matrix(nullptr);
  operators_.system = std::move(system);
  operators_.jacobian = nullptr;
  operators_.inherited.system = nullptr;
  if (sequence_) sequence_->forget_matrix();
  try {
    if (prepared_) prepared_->replace_matrix(operators_);
  } catch (...) {
    prepared_.reset();
    throw;
  }
}

template <class T>
void KrylovSolver<T>::configure(std::string_view options) {
  require_idle("be configured");
  // A scratch solver meets any bad option first, so that a refusal costs this one nothing.
  const auto wanted = std::make_shared<Overrides>(*overrides_);
  wanted->options.emplace_back(options);
  static_cast<void>(
      KrylovSolver(shape_, options_, defaults_, wanted, depth_, storage_, operators_));
  overrides_->options = wanted->options;
  prepare();
}

template <class T>
void KrylovSolver<T>::set_uses_guess(bool uses_guess) {
  prepare().iteration().require_usable_guess(uses_guess);
  overrides_->uses_guess = uses_guess;
}

template <class T>
void KrylovSolver<T>::set_tolerances(const Tolerances& tolerances) {
  overrides_->tolerances = tolerances;
  for (KrylovSolver* solver : {this, transposed_.get()}) {
    if (solver != nullptr && solver->prepared_) solver->prepared_->set_tolerances(tolerances);
  }
}

template <class T>
Tolerances KrylovSolver<T>::tolerances() {
  return overrides_->tolerances.value_or(prepare().iteration().default_tolerances());
}

template <class T>
void KrylovSolver<T>::note_changed_functions() {
  if (operators_.system) operators_.system->note_change();
  if (operators_.shell) prepare().note_changed_shell();
}

template <class T>
std::vector<std::string> KrylovSolver<T>::nested_names() {
  prepare();
  return nest_.names();
}

template <class T>
void KrylovSolver<T>::restart(const RowLayout& layout, const Options& options,
                              const SolverDefaults& defaults) {
  release();
  shape_ = Shape(layout);
  best_ = BestIterate<T>(layout);
  options_ = options;
  defaults_ = defaults;
  prepare();
}

template <class T>
void KrylovSolver<T>::move_to(const RowLayout& other) {
  if (other != layout() || other.block_size() != layout().block_size())
    restart(other, options_, defaults_);
}

template <class T>
void KrylovSolver<T>::release() noexcept {
  transposed_.reset();
  start_afresh();
  operators_.system = operators_.jacobian = nullptr;
  operators_.inherited = {};
}

#define KRAIT_INSTANTIATE(T)                                                                       \
  template void KrylovSolver<T>::require_idle(std::string_view) const;                             \
  template void KrylovSolver<T>::set_operators(Operators<T>);                                      \
  template void KrylovSolver<T>::set_matrix(const MatrixBase<T>&, const Surroundings<T>&);         \
  template void KrylovSolver<T>::replace_matrix(std::shared_ptr<const MatrixBase<T>>);             \
  template void KrylovSolver<T>::configure(std::string_view);                                      \
  template void KrylovSolver<T>::set_uses_guess(bool);                                             \
  template void KrylovSolver<T>::set_tolerances(const Tolerances&);                                \
  template Tolerances KrylovSolver<T>::tolerances();                                               \
  template void KrylovSolver<T>::note_changed_functions();                                         \
  template std::vector<std::string> KrylovSolver<T>::nested_names();                               \
  template void KrylovSolver<T>::restart(const RowLayout&, const Options&, const SolverDefaults&); \
  template void KrylovSolver<T>::move_to(const RowLayout&);                                        \
  template void KrylovSolver<T>::release() noexcept;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail

// NOLINTEND(misc-no-recursion)
