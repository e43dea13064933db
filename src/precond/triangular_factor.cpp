#include "precond/triangular_factor.hpp"

#include "backend/indices.hpp"

namespace krait::detail {
namespace {

template <class T>
Index count_entries(Device& device, const SparseRows<T>& block, bool lower, Index* offsets) {
  return scan_lengths(device, block.rows, offsets, [=] KRAIT_HOST_DEVICE(Index row) {
    const Index begin = block.begins[row];
    const Index end = block.ends[row];
    return lower ? lower_bound(block.columns, begin, end, row) - begin
                 : end - lower_bound(block.columns, begin, end, row + 1);
  });
}

/// Copies what `from` has for the first or the last entries of each of the block's rows.
template <class T, class Value>
void copy_part(Device& device, const SparseRows<T>& block, bool lower, const Index* offsets,
               const Value* from, Value* to) {
  for_each(device, block.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      const Index length = offsets[row + 1] - offsets[row];
      const Index first = lower ? block.begins[row] : block.ends[row] - length;
      for (Index k = 0; k < length; ++k) to[offsets[row] + k] = from[first + k];
    }
  });
}

}  // namespace

template <class T>
TriangularFactor<T>::TriangularFactor(Device& device, const SparseRows<T>& block, bool lower,
                                      int block_size)
    : device_(&device),
      lower_(lower),
      offsets_(device, block.rows + 1),
      columns_(device, count_entries(device, block, lower, offsets_.data())),
      values_(device, columns_.size()) {
  copy_part(device, block, lower, offsets_.data(), block.columns, columns_.data());
  plan_ = SweepPlan(device, pattern(), lower, block_size);
}

template <class T>
void TriangularFactor<T>::load(const SparseRows<T>& block) {
  copy_part(*device_, block, lower_, offsets_.data(), block.values, values_.data());
}

template <class T>
void TriangularFactor<T>::solve(const T* inverse_diagonal, const T* b, T* x) const {
  const auto [rows, begins, ends, columns] = pattern();
  run(*device_, TriangularSolve<T>{.triangle = {rows, begins, ends, columns, values()},
                                   .order = order(),
                                   .inverse_diagonal = inverse_diagonal,
                                   .b = b,
                                   .x = x});
}

#define KRAIT_INSTANTIATE(T) template class TriangularFactor<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
