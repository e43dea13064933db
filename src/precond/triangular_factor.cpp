#include "precond/triangular_factor.hpp"

#include <utility>
#include <vector>

#include "backend/indices.hpp"
#include "backend/set_up_work.hpp"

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

Index count_rows_like_the_one_before(Device& device, const RowPattern& block, int size) {
  return reduce<Index>(device, block.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    Index count = 0;
    for (const Index row : rows) {
      if (row % size == 0) continue;
      const Index length = block.ends[row] - block.begins[row];
      bool is_alike = length == block.ends[row - 1] - block.begins[row - 1];
      for (Index k = 0; is_alike && k < length; ++k)
        is_alike = block.columns[block.begins[row] + k] == block.columns[block.begins[row - 1] + k];
      count += is_alike ? 1 : 0;
    }
    return count;
  });
}

}  // namespace

int rows_per_node(const RowLayout& layout, const RowPattern& block) {
  if (state_of(layout).block_size > 1) return state_of(layout).block_size;
  for (int size = SweepOrder::most_node_rows; size > 1; --size) {
    if (block.rows % size != 0) continue;
    const Index later_rows = block.rows - (block.rows / size);
    if (count_rows_like_the_one_before(device_of(layout), block, size) > 0.8 * later_rows)
      return size;
  }
  return 1;
}

template <class T>
std::shared_ptr<SparseMatrix<T>> TriangularFactor<T>::with_unit_diagonal(
    const RowLayout& alone, const T* row_factors) const {
  const Triangle from = pattern();
  require_entries_fit(GlobalIndex{entries()} + from.rows);
  auto whole = std::make_shared<Pattern>(alone, entries() + from.rows, std::vector<GlobalIndex>());
  const Buffer<T> copy(*device_, whole->entries());
  Index* offsets = writing(whole->offsets);
  Index* columns = writing(whole->columns);
  T* to = copy.data();
  const T* strict = values();
  const bool is_lower = lower_;
  for_each(*device_, from.rows + 1, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      offsets[row] = from.begins[row] + row;
      if (row == from.rows) continue;
      const Index diagonal = (is_lower ? from.ends[row] : from.begins[row]) + row;
      columns[diagonal] = row;
      to[diagonal] = 1;
      for (Index p = from.begins[row]; p < from.ends[row]; ++p) {
        const Index place = p + row + (is_lower ? 0 : 1);
        columns[place] = from.columns[p];
        to[place] = row_factors != nullptr ? row_factors[row] * strict[p] : strict[p];
      }
    }
  });
  whole->complete();
  auto matrix = std::make_shared<SparseMatrix<T>>(std::move(whole));
  matrix->set_values({to, copy.size()}, Memory::device);
  return matrix;
}

template <class T>
TriangularFactor<T>::TriangularFactor(Device& device, const SparseRows<T>& block,
                                      const TriangularFactor* lower, int block_size)
    : device_(&device),
      lower_(lower == nullptr),
      offsets_(device, block.rows + 1),
      columns_(device, count_entries(device, block, lower_, offsets_.data())),
      values_(device, columns_.size()) {
  copy_part(device, block, lower_, offsets_.data(), block.columns, columns_.data());
  count_work(device, SetUpStep::triangles, entries());
  const bool may_mirror = lower != nullptr && lower->entries() == entries();
  plan_ = SweepPlan(device, pattern(), lower_, block_size, may_mirror ? &lower->plan_ : nullptr,
                    sizeof(T));
}

template <class T>
void TriangularFactor<T>::load(const SparseRows<T>& block) {
  count_work(*device_, SetUpStep::copy, entries());
  copy_part(*device_, block, lower_, offsets_.data(), block.values, values_.data());
}

template <class T>
void TriangularFactor<T>::solve(const T* inverse_diagonal, const T* b, T* x) const {
  run(*device_, TriangularSolve<T>{.triangle = rows(),
                                   .order = order(),
                                   .inverse_diagonal = inverse_diagonal,
                                   .b = b,
                                   .x = x});
}

template <class T>
void TriangularFactor<T>::solve_panel(const T* inverse_diagonal, const Panel<T>& b,
                                      Panel<T>& x) const {
  run(*device_, PanelSolve<T>{{.triangle = rows(),
                               .order = order(),
                               .inverse_diagonal = inverse_diagonal,
                               .b = b.data(),
                               .x = x.data()}});
}

KRAIT_INSTANTIATE_CLASS(TriangularFactor)

}  // namespace krait::detail
