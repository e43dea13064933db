#include <utility>

#include "backend/event.hpp"
#include "dense/factors.hpp"
#include "vector/vector.hpp"

namespace krait {

using namespace detail;

namespace {

/// Has `solve` set x, unless there is nothing to solve for or nothing to solve from.
template <class T, class Solve>
void solve_into(const Factors<T>& factors, DenseBlock<T> x, const Solve& solve) {
  const Event event(factors.device(), "MatSolve", Event::whole_scope);
  factors.device().profiler().add(
      {.flops = flops_of<T>(factors.solve_flops() * x.columns),
       .bytes = bytes_of<T>(static_cast<double>(factors.packed().values().size()))});
  if (x.is_empty() || factors.packed().values().size() == 0) {
    set_to_zero(factors.device(), x);
  } else {
    solve(x);
  }
}

}  // namespace

template <class T>
Factorization<T>::Factorization(std::shared_ptr<const Factors<T>> state)
    : Operator<T>({state->shape.columns, state->shape.rows}), state_(std::move(state)) {}

template <class T>
DenseMatrix<T> Factorization<T>::solve(const DenseMatrix<T>& b) const {
  const Factors<T>& factors = state_of(*this);
  require_layout(state_of(b).shape().rows, factors.shape.rows, "the right-hand side");
  factors.require_solvable();
  DenseMatrix<T> x = work_matrix<T>({factors.shape.columns, b.shape().columns});
  solve_into(factors, state_of(x).to_write(),
             [&](DenseBlock<T> to) { factors.solve(state_of(b).to_read(), to); });
  return x;
}

template <class T>
void Factorization<T>::apply(const Vector<T>& b, Vector<T>& x) const {
  const Factors<T>& factors = state_of(*this);
  require_operands(this->shape(), b, x);
  factors.require_solvable();
  const auto from = DenseBlock<const T>::of(reading(b), b.layout().local_size(), 1);
  solve_into(factors, DenseBlock<T>::of(writing(x), x.layout().local_size(), 1),
             [&](DenseBlock<T> to) { factors.solve(from, to); });
}

template <class T>
void Factorization<T>::apply_transpose(const Vector<T>& b, Vector<T>& x) const {
  const Factors<T>& factors = state_of(*this);
  require_operands(factors.shape, b, x);
  factors.require_solvable();
  Device& device = factors.device();
  const Buffer<T> conjugates(device, b.layout().local_size());
  copy_conjugates(device, conjugates.count(), reading(b), conjugates.data());
  solve_into(factors, DenseBlock<T>::of(writing(x), x.layout().local_size(), 1),
             [&](DenseBlock<T> to) {
               factors.solve_adjoint(
                   DenseBlock<const T>::of(conjugates.data(), conjugates.count(), 1), to);
               copy_conjugates(device, to.rows, to.first, to.first);
             });
}

template <class T>
DenseMatrix<T> Factorization<T>::inverse() const {
  const Factors<T>& factors = state_of(*this);
  factors.require_solvable();
  DenseMatrix<T> x = work_matrix<T>(this->shape());
  solve_into(factors, state_of(x).to_write(), [&](DenseBlock<T> to) { factors.invert(to); });
  return x;
}

KRAIT_INSTANTIATE_CLASS(Factorization)

}  // namespace krait
