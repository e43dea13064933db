// Applying matrices, reading them, and making others from them.

#include <algorithm>
#include <cstdint>

#include "bindings/c/handles.hpp"

namespace krait::detail::c {
namespace {

/// A handle for the matrix in CSR that `make` returns on all ranks of `layout`, or on none.
template <class T, class Make>
krait_matrix handle_for(const RowLayout& layout, const Make& make) {
  const auto made = std::make_shared<CsrMatrix<T>>(on_all_or_none(layout, make));
  return krait_matrix(
      krait_matrix::Of<T>{made, made.get(), made->read_values(Memory::device).size()});
}

/// Sets `result` to what `derive` makes of a matrix in CSR.
template <class Derive>
krait_status derive_from(const krait_matrix* source, krait_matrix** result, const Derive& derive) {
  const auto make = [&]<class T>(const krait_matrix::Of<T>& a) -> krait_matrix {
    return handle_for<T>(a.map->shape().rows, [&] { return derive(a.as_matrix().csr()); });
  };
  return create(result, [&] { return std::visit(make, required(source, "matrix").typed); });
}

template <class T>
const CsrMatrix<T>& second_factor(const krait_matrix* matrix) {
  return of_scalar<T>(matrix, "the first").as_matrix().csr();
}

/// The first block that is not NULL, which says what the scalar is.
const krait_matrix* first_block(int rows, int columns, const krait_matrix* const* blocks) {
  if (rows < 1 || columns < 1) reject("a matrix can't have {} x {} blocks", rows, columns);
  const std::span all(&required(blocks, "blocks"), std::size_t{1} * rows * columns);
  const auto first =
      std::ranges::find_if(all, [](const krait_matrix* block) { return block != nullptr; });
  if (first == all.end()) reject("a matrix can't be made from no blocks");
  return *first;
}

template <class T>
CsrMatrix<T>::Blocks table_of(int rows, int columns, const krait_matrix* const* blocks) {
  typename CsrMatrix<T>::Blocks table(rows);
  for (auto& row : table) {
    for (int j = 0; j < columns; ++j, ++blocks)
      row.push_back(*blocks != nullptr ? &second_factor<T>(*blocks) : nullptr);
  }
  return table;
}

template <class T>
void copy_out(const CsrMatrix<T>& matrix, std::int64_t* offsets, std::int64_t* columns, T* values) {
  if (offsets != nullptr) std::ranges::copy(matrix.read_offsets64(), offsets);
  if (values != nullptr) std::ranges::copy(matrix.read_values(), values);
  if (columns == nullptr) return;
  std::ranges::transform(matrix.read_columns(), columns,
                         [&](Index stored) { return matrix.global_column(stored); });
}

}  // namespace
}  // namespace krait::detail::c

using namespace krait::detail::c;

krait_status krait_matrix_apply(const krait_matrix* matrix, const void* x, void* y,
                                krait_memory memory) {
  return with_matrix(matrix, [&]<class T>(const krait_matrix::Of<T>& a) -> void {
    apply_to_arrays<T>(a.map->shape(), x, y, memory,
                       [&](const auto& from, auto& to) { a.map->apply(from, to); });
  });
}

krait_status krait_matrix_apply_transpose(const krait_matrix* matrix, const void* x, void* y,
                                          krait_memory memory) {
  return with_matrix(matrix, [&]<class T>(const krait_matrix::Of<T>& a) -> void {
    apply_to_arrays<T>({a.map->shape().columns, a.map->shape().rows}, x, y, memory,
                       [&](const auto& from, auto& to) { a.map->apply_transpose(from, to); });
  });
}

krait_status krait_matrix_shape(const krait_matrix* matrix, krait_shape* shape) {
  return with_matrix(matrix, [&](const auto& a) -> void {
    const auto& [rows, columns] = a.map->shape();
    required(shape, "shape") = {rows.size(),          columns.size(),   rows.local_size(),
                                columns.local_size(), rows.first_row(), columns.first_row()};
  });
}

krait_status krait_matrix_diagonal(const krait_matrix* matrix, void* diagonal,
                                   krait_memory memory) {
  return with_matrix(matrix, [&]<class T>(const krait_matrix::Of<T>& a) -> void {
    const krait::Vector<T> entries = a.as_matrix().diagonal();
    krait::Vector<T> place = wrap(entries.layout(), static_cast<T*>(diagonal), memory);
    place = entries;
    complete(place, memory);
  });
}

krait_status krait_matrix_local_entries(const krait_matrix* matrix, int64_t* entries) {
  return with_matrix(matrix, [&](const auto& a) -> void {
    required(entries, "count's place") =
        static_cast<int64_t>(a.as_matrix().csr().read_values(krait::Memory::device).size());
  });
}

krait_status krait_matrix_copy_csr(const krait_matrix* matrix, int64_t* offsets, int64_t* columns,
                                   void* values) {
  return with_matrix(matrix, [&]<class T>(const krait_matrix::Of<T>& a) -> void {
    copy_out(a.as_matrix().csr(), offsets, columns, static_cast<T*>(values));
  });
}

krait_status krait_matrix_transpose(const krait_matrix* a, krait_matrix** transpose) {
  return derive_from(a, transpose, [](const auto& matrix) { return matrix.transposed(); });
}

krait_status krait_matrix_multiply(const krait_matrix* a, const krait_matrix* b,
                                   krait_matrix** product) {
  return derive_from(a, product, [&]<class T>(const krait::CsrMatrix<T>& left) {
    return left.times(second_factor<T>(b));
  });
}

krait_status krait_matrix_ptap(const krait_matrix* a, const krait_matrix* p,
                               krait_matrix** product) {
  return derive_from(a, product, [&]<class T>(const krait::CsrMatrix<T>& middle) {
    return middle.ptap(second_factor<T>(p));
  });
}

krait_status krait_matrix_submatrix(const krait_matrix* a, int64_t row_count, const int64_t* rows,
                                    int64_t column_count, const int64_t* columns,
                                    krait_matrix** part) {
  return derive_from(a, part, [&](const auto& whole) {
    const krait::IndexSet row_set = index_set(whole.shape().rows, row_count, rows);
    return whole.submatrix(row_set, index_set(whole.shape().columns, column_count, columns));
  });
}

krait_status krait_matrix_from_blocks(int rows, int columns, const krait_matrix* const* blocks,
                                      krait_matrix** matrix) {
  const auto make = [&]<class T>(const krait_matrix::Of<T>& first) -> krait_matrix {
    return handle_for<T>(first.map->shape().rows, [&] {
      return krait::CsrMatrix<T>::from_blocks(table_of<T>(rows, columns, blocks));
    });
  };
  return create(matrix,
                [&] { return std::visit(make, first_block(rows, columns, blocks)->typed); });
}

krait_status krait_matrix_set_blocks(krait_matrix* matrix, int rows, int columns,
                                     const krait_matrix* const* blocks) {
  return with_matrix(matrix, [&]<class T>(const krait_matrix::Of<T>& a) -> void {
    share_errors(a.map->shape().rows, [&] {
      first_block(rows, columns, blocks);
      a.as_stored().set_blocks(table_of<T>(rows, columns, blocks));
    });
  });
}
