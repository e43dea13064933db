#include <krait/linear_solver.hpp>

#include <type_traits>
#include <utility>

#include "solver/krylov_solver.hpp"

namespace krait {

using detail::state_of;

namespace {

template <class T>
auto make_solver(detail::Operators<T> operators, std::string_view defaults,
                 std::string_view prefix) {
  const detail::Runtime& runtime = detail::runtime_of(operators.system->shape().rows);
  auto solver = std::make_unique<detail::KrylovSolver<T>>(
      runtime.options.with_prefix(prefix).with_defaults(defaults), runtime.communicator->size(), 0,
      operators.to_precondition != nullptr);
  solver->set_operators(std::move(operators));
  return solver;
}

template <class T>
detail::Operators<T> operators_of(std::shared_ptr<const Operator<T>> map) {
  const detail::Operators<T> operators{.system = detail::guarded(std::move(map), "MatMult")};
  return operators.matrix() != nullptr ? detail::Operators<T>::of(*operators.matrix()) : operators;
}

template <class T, class Part>
void replace(detail::KrylovSolver<T>& solver, Part detail::Operators<T>::* part,
             std::type_identity_t<Part> value) {
  detail::Operators<T> operators = solver.operators();
  operators.*part = std::move(value);
  solver.set_operators(std::move(operators));
}

template <class T>
std::shared_ptr<const detail::NullSpace<T>> space_of(const RowLayout& layout,
                                                     std::span<const Vector<T>> vectors) {
  return vectors.empty() ? nullptr : std::make_shared<detail::NullSpace<T>>(layout, vectors);
}

/// An operator's result must not depend on what x held, even under -ksp_initial_guess_nonzero.
template <class T>
void start_at_zero(const Shape& shape, const Vector<T>& b, Vector<T>& x) {
  detail::require_operands(shape, b, x);
  x.fill(T{});
}

}  // namespace

template <class T>
LinearSolver<T>::LinearSolver(std::unique_ptr<detail::KrylovSolver<T>> state)
    : Operator<T>(state->operators().system->shape()), state_(std::move(state)) {}

template <class T>
LinearSolver<T>::LinearSolver(const CsrMatrix<T>& matrix, std::string_view defaults,
                              std::string_view prefix)
    : LinearSolver(make_solver(detail::Operators<T>::of(state_of(matrix)), defaults, prefix)) {}

template <class T>
LinearSolver<T>::LinearSolver(std::shared_ptr<const Operator<T>> map, std::string_view defaults,
                              std::string_view prefix)
    : LinearSolver(make_solver(operators_of(std::move(map)), defaults, prefix)) {}

template <class T>
LinearSolver<T>::LinearSolver(LinearSolver&& other) noexcept = default;

template <class T>
LinearSolver<T>& LinearSolver<T>::operator=(LinearSolver&& other) noexcept = default;

template <class T>
LinearSolver<T>::~LinearSolver() = default;

template <class T>
void LinearSolver<T>::set_preconditioner_matrix(const CsrMatrix<T>& matrix) {
  replace(state_of(*this), &detail::Operators<T>::to_precondition,
          detail::Internals::pointer(matrix));
}

template <class T>
void LinearSolver<T>::set_preconditioner(std::shared_ptr<const Operator<T>> inverse) {
  replace(state_of(*this), &detail::Operators<T>::shell,
          detail::guarded(std::move(inverse), "PCApply"));
}

template <class T>
void LinearSolver<T>::set_null_space(std::span<const Vector<T>> vectors) {
  replace(state_of(*this), &detail::Operators<T>::null_space,
          space_of(this->shape().rows, vectors));
}

template <class T>
void LinearSolver<T>::set_transpose_null_space(std::span<const Vector<T>> vectors) {
  replace(state_of(*this), &detail::Operators<T>::transpose_null_space,
          space_of(this->shape().rows, vectors));
}

template <class T>
void LinearSolver<T>::set_up() {
  state_of(*this).note_changed_functions();
  state_of(*this).set_up();
}

template <class T>
SolveResult LinearSolver<T>::solve(const Vector<T>& b, Vector<T>& x) {
  return state_of(*this).solve(b, x);
}

template <class T>
void LinearSolver<T>::apply(const Vector<T>& b, Vector<T>& x) const {
  start_at_zero(this->shape(), b, x);
  state_of(*this).solve(b, x);
}

template <class T>
SolveResult LinearSolver<T>::solve_transpose(const Vector<T>& b, Vector<T>& x) {
  return state_of(*this).solve_transpose(b, x);
}

template <class T>
void LinearSolver<T>::apply_transpose(const Vector<T>& b, Vector<T>& x) const {
  start_at_zero(this->shape(), b, x);
  state_of(*this).solve_transpose(b, x);
}

#define KRAIT_INSTANTIATE(T) template class LinearSolver<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait
