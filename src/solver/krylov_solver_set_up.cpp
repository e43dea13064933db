// How a KrylovSolver brings its parts up to date with its operators.

#include <utility>

#include "core/errors.hpp"
#include "solver/krylov_solver.hpp"

// NOLINTBEGIN(misc-no-recursion): solvers nest, as deeply as their options say

namespace krait::detail {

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
    together([&] {
      if (!is_solving_) follow_wrapped_arrays();
      set_up_or_choose_again(false);
    });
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

/// For the solvers that need a definite matrix. The program's own preconditioner is for A itself.
template <class T>
void KrylovSolver<T>::negate_contrary_rows() {
  Parts& own = parts();
  const Method<T>& method = own.iteration.method();
  const bool needs_it =
      method.needs_definiteness() || (own.preconditioner->needs_definiteness() &&
                                      !method.needs_transposes() && !method.solves_least_squares());
  if (!needs_it || operators_.shell || (own.scaling && own.scaling->negates_rows()) ||
      operators_in_use(own).to_precondition()->storage() != Storage::sparse ||
      !has_contrary_rows(*operators_.system))
    return;
  own.preconditioner.reset();  // which refers to the matrix that it was set up for
  own.scaling = std::make_unique<DiagonalScaling<T>>(layout_, own.settings.scales_diagonally, true);
  make_preconditioner(own);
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
      matrix = &own.normal.of(*matrix, own.preconditioner->reads_only_diagonal(own.options));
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
    negate_contrary_rows();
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
  const bool has_own_factors = traits.is_direct && !reuses_preconditioner() &&
                               operators_in_use(own).to_precondition() == operators_.system;
  own.iteration.set_up({.matrix = &own.matrix.for_products(matrix),
                        .preconditioner = &preconditioner,
                        .traits = std::move(traits),
                        .null_space = null_space().get(),
                        .transpose_null_space = operators_.transpose_null_space.get(),
                        .scaling = own.scaling.get(),
                        .transposed = transposed,
                        .has_own_factors = has_own_factors,
                        .panel_preconditioner = own.preconditioner->panel_form()},
                       std::exchange(own.has_new_operators, false));
}

template <class T>
void KrylovSolver<T>::set_up_to_apply() {
  require_idle("start another solve");
  set_up_or_choose_again(true);
  parts_->iteration.set_patience(0);
  parts_->iteration.adapt();
  parts_->is_ready_to_apply = true;
}

#define KRAIT_INSTANTIATE(T)                                             \
  template void KrylovSolver<T>::together(const std::function<void()>&); \
  template void KrylovSolver<T>::set_up();                               \
  template void KrylovSolver<T>::set_up_to_apply();
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail

// NOLINTEND(misc-no-recursion)
