#include <krait/linear_solver.hpp>

#include "solver/krylov_solver.hpp"

namespace krait {

using detail::state_of;

template <class T>
LinearSolver<T>::LinearSolver(const CsrMatrix<T>& matrix, std::string_view defaults,
                              std::string_view prefix)
    : Operator<T>(state_of(matrix).shape()) {
  const detail::Runtime& runtime = detail::runtime_of(this->shape().rows);
  state_ = std::make_unique<detail::KrylovSolver<T>>(
      runtime.options.with_prefix(prefix).with_defaults(defaults), runtime.communicator->size(), 0);
  state_->set_matrix(state_of(matrix));
}

template <class T>
LinearSolver<T>::LinearSolver(LinearSolver&& other) noexcept = default;

template <class T>
LinearSolver<T>& LinearSolver<T>::operator=(LinearSolver&& other) noexcept = default;

template <class T>
LinearSolver<T>::~LinearSolver() = default;

template <class T>
void LinearSolver<T>::set_up() {
  state_of(*this).set_up();
}

template <class T>
SolveResult LinearSolver<T>::solve(const Vector<T>& b, Vector<T>& x) {
  return state_of(*this).solve(b, x);
}

template <class T>
void LinearSolver<T>::apply(const Vector<T>& b, Vector<T>& x) const {
  state_of(*this).solve(b, x);
}

#define KRAIT_INSTANTIATE(T) template class LinearSolver<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait
