#include "grid/restriction.hpp"

#include "backend/indices.hpp"
#include "grid/grid.hpp"
#include "matrix/entry_list.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

/// On a coarse grid the flags are interpolated, so the nearer kind wins.
template <class T>
KRAIT_HOST_DEVICE bool is_condition(T flag) {
  return 2 * real_part(flag) > 1;
}

}  // namespace

template <class T>
Vector<T> find_boundary_conditions(const SparseMatrix<T>& matrix) {
  const RowLayout& layout = matrix.shape().rows;
  const Communicator& ranks = *runtime_of(layout).communicator;
  const Decomposition decomposition(state_of(layout).grid_size, ranks.size());
  const Patch patch = decomposition.patch(ranks.rank());
  const int dimensions = decomposition.dimensions();
  const int fields = state_of(layout).block_size;
  const SparseRows<T> a = matrix.rows();
  const ColumnNumbers numbers = matrix.pattern().column_numbers();

  Vector<T> conditions(layout);
  T* flags = updating(conditions);
  for_each(device_of(layout), a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      if (!is_on_boundary(patch.point(row / fields))) continue;
      int neighbours = 0;
      for (Index p = a.begins[row]; p < a.ends[row]; ++p) {
        const bool same_field = numbers[a.columns[p]] % fields == row % fields;
        neighbours += same_field && a.columns[p] != row && a.values[p] != T{} ? 1 : 0;
      }
      flags[row] = neighbours < dimensions ? T{1} : T{};
    }
  });
  return conditions;
}

template <class T>
std::shared_ptr<const SparseMatrix<T>> restriction(const SparseMatrix<T>& summing,
                                                   const SparseMatrix<T>& sampling,
                                                   const Vector<T>& conditions) {
  Device& device = device_of(conditions.layout());
  const SparseRows<T> sums = summing.rows();
  const SparseRows<T> samples = sampling.rows();
  const T* flags = reading(conditions);
  const First sampled = find_first(
      device, sums.rows, [=] KRAIT_HOST_DEVICE(Index row) { return is_condition(flags[row]); });
  if (!runtime_of(conditions.layout()).communicator->any(sampled.found())) return summing.shared();

  const Buffer<Index> offsets(device, sums.rows + 1);
  const Index count =
      scan_lengths(device, sums.rows, offsets.data(), [=] KRAIT_HOST_DEVICE(Index row) {
        const SparseRows<T>& from = is_condition(flags[row]) ? samples : sums;
        return from.ends[row] - from.begins[row];
      });

  const EntryList<T> entries(device, count);
  const auto write = entries.writer();
  const Index* starts = offsets.data();
  const GlobalIndex first_row = conditions.layout().first_row();
  const ColumnNumbers sum_columns = summing.pattern().column_numbers();
  const ColumnNumbers sample_columns = sampling.pattern().column_numbers();
  for_each(device, sums.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      const bool is_sampled = is_condition(flags[row]);
      const SparseRows<T>& from = is_sampled ? samples : sums;
      const ColumnNumbers& numbers = is_sampled ? sample_columns : sum_columns;
      for (Index to = starts[row], p = from.begins[row]; p < from.ends[row]; ++to, ++p) {
        write(to, first_row + row, numbers[from.columns[p]], from.values[p]);
      }
    }
  });
  return entries.assemble(summing.shape());
}

KRAIT_INSTANTIATE_FUNCTION(find_boundary_conditions)
KRAIT_INSTANTIATE_FUNCTION(restriction)

}  // namespace krait::detail
