#include "solver/solver_base.hpp"

#include <utility>

#include "core/errors.hpp"
#include "solver/handover/handover.hpp"

namespace krait::detail {

template <class T>
void require_sides(const Shape& shape, const Vector<T>& b, const Vector<T>& x) {
  require_layout(b.layout(), shape.rows, "the right-hand side");
  require_layout(x.layout(), shape.columns, "the solution");
  if (overlap(b, x)) reject("the right-hand side and the solution must be two different vectors");
}

template <class T>
LinearSolver<T> make_solver(const Shape& shape, const Options& options,
                            std::shared_ptr<Overrides> overrides, int depth, Storage storage) {
  if (storage == Storage::sparse && Handover<T>::is_possible(shape, *overrides)) {
    return Internals::make<LinearSolver<T>>(
        std::make_shared<Handover<T>>(shape, options, std::move(overrides), depth));
  }
  return Internals::make<LinearSolver<T>>(std::make_shared<KrylovSolver<T>>(
      shape, options, SolverDefaults(), std::move(overrides), depth, storage));
}

template <class T>
KrylovSolver<T>& take_rows_back(LinearSolver<T>& solver) {
  if (auto in_place = state_of(solver).with_rows_in_place())
    solver = Internals::make<LinearSolver<T>>(std::move(in_place));
  return static_cast<KrylovSolver<T>&>(state_of(solver));
}

template <class T>
KrylovSolver<T>& holder_of_nested(LinearSolver<T>& solver) {
  const bool was_set_up = state_of(solver).was_set_up_on_owner();
  KrylovSolver<T>& holder = take_rows_back(solver);
  if (was_set_up) holder.set_up();
  return holder;
}

template <class T>
void change_operators(LinearSolver<T>& solver,
                      const std::type_identity_t<std::function<void(Operators<T>&)>>& change) {
  const auto changed = [&] {
    Operators<T> operators = state_of(solver).operators();
    change(operators);
    return operators;
  };
  if (!state_of(solver).can_take(changed())) take_rows_back(solver);
  state_of(solver).set_operators(changed());
}

KRAIT_INSTANTIATE_FUNCTION(require_sides)
KRAIT_INSTANTIATE_FUNCTION(make_solver)
KRAIT_INSTANTIATE_FUNCTION(take_rows_back)
KRAIT_INSTANTIATE_FUNCTION(holder_of_nested)
KRAIT_INSTANTIATE_FUNCTION(change_operators)

}  // namespace krait::detail
