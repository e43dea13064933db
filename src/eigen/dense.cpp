// A small problem, as Rayleigh-Ritz in the whole space. That serves for any operator, on any ranks.

#include "eigen/methods.hpp"

namespace krait::detail {

template <class T>
EigenResult<T> solve_densely(const EigenTask<T>& task) {
  const Pencil<T>& pencil = task.pencil;
  const RowLayout& layout = pencil.layout();
  const auto order = static_cast<int>(layout.size());
  Basis<T> space(layout, order);
  for (int j = 0; j < order; ++j) {
    const View<T> entries = space[j].write();
    for (Index i = 0; i < layout.local_size(); ++i)
      entries[i] = layout.first_row() + i == j ? 1 : 0;
  }

  const auto dimension = static_cast<int>(pencil.dimension());
  if (dimension < order) {
    const SmallMatrix q = orthonormal_columns(
        pencil.ranks(), gram_matrix(block_of(space, order), pencil.constraints()), order);
    Basis<T> allowed(layout, dimension);
    multiply(block_of(space, order), q.block(0, order - dimension, order, dimension),
             block_of(allowed, dimension));
    space = std::move(allowed);
  }
  EigenResult<T> result =
      PairTest<T>(pencil, task.settings).confirm_within(block_of(space, dimension));
  result.iterations = task.iterations_before + 1;
  return result;
}

KRAIT_INSTANTIATE_FUNCTION(solve_densely)

}  // namespace krait::detail
