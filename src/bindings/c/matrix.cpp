// Making matrices, and setting their values.

#include <cstdint>
#include <optional>
#include <vector>

#include "bindings/c/handles.hpp"
#include "dense/copies.hpp"
#include "dense/dense_store.hpp"
#include "matrix/input.hpp"
#include "vector/layout.hpp"

namespace krait::detail::c {
namespace {

/// How many this rank has; nothing for a square matrix.
using ColumnCount = std::optional<std::int64_t>;

Shape shape_of(const Context& context, const RowLayout& rows, ColumnCount columns) {
  return {rows, columns ? RowLayout::from_local_size(context, *columns) : rows};
}

template <bool Wraps>
krait_matrix make_stored(const Context& context, const krait_csr* given, ColumnCount width) {
  const krait_csr& csr = required(given, "arrays");
  const int block_size = csr.block_size == 0 ? 1 : csr.block_size;
  const RowLayout layout = RowLayout::from_local_size(context, csr.rows, block_size);
  require_same_on_all_ranks(layout, block_size, "block size");
  require_same_on_all_ranks(layout, csr.scalar_type, "scalar type");
  if (csr.entries < 0) reject("a matrix can't have {} entries", csr.entries);
  const IndexSpan offsets = indices(csr.offsets, csr.rows + 1, csr.index_type);
  const IndexSpan columns = indices(csr.columns, csr.entries, csr.index_type);
  const Memory side = side_of(csr.memory);
  const Shape shape = shape_of(context, layout, width);
  return with_scalar<krait_matrix>(csr.scalar_type, [&]<class T>(T) {
    const std::span values(static_cast<T*>(csr.values), csr.entries);
    const auto matrix = std::make_shared<CsrMatrix<T>>(
        Wraps ? CsrMatrix<T>::wrap(shape, offsets, columns, values, side)
              : CsrMatrix<T>::from_csr(shape, offsets, columns, values, side));
    return krait_matrix::Of<T>{matrix, matrix.get(), values.size()};
  });
}

/// On the host, and counting from 0.
std::vector<GlobalIndex> from_zero(Device& device, IndexSpan given, Memory side, const char* what,
                                   GlobalIndex most) {
  std::vector<std::byte> bytes(given.size() * given.index_bytes());
  if (!bytes.empty()) device.require_side(given.data(), side, what);
  if (side == Memory::device) device.copy(Memory::host, bytes.data(), given.data(), bytes.size());
  const Indices from_one{side == Memory::device ? bytes.data() : given.data(),
                         given.index_bytes() == sizeof(GlobalIndex)};
  std::vector<GlobalIndex> shifted(given.size());
  for (Index i = 0; i < std::ssize(shifted); ++i) {
    if (from_one[i] < 1 || from_one[i] > most)
      reject("{}({}) is {}, but must be from 1 to {}", what, i + 1, from_one[i], most);
    shifted[i] = from_one[i] - 1;
  }
  return shifted;
}

krait_matrix make_one_based(const Context& context, const krait_csr* given, ColumnCount width) {
  krait_csr csr = required(given, "CSR arrays");
  const Memory side = side_of(csr.memory);
  const RowLayout of_x = RowLayout::from_local_size(context, width.value_or(csr.rows));
  if (csr.rows < 0 || csr.entries < 0) reject("a matrix can't have a negative size");
  Device& device = device_of(of_x);
  const std::vector offsets = from_zero(device, indices(csr.offsets, csr.rows + 1, csr.index_type),
                                        side, "offsets", csr.entries + 1);
  const std::vector columns = from_zero(device, indices(csr.columns, csr.entries, csr.index_type),
                                        side, "columns", of_x.size());
  const auto upload = [&](std::span<const GlobalIndex> all) {
    return side == Memory::device ? Buffer<GlobalIndex>(device, all) : Buffer<GlobalIndex>();
  };
  const Buffer<GlobalIndex> device_offsets = upload(offsets);
  const Buffer<GlobalIndex> device_columns = upload(columns);
  csr.offsets = side == Memory::device ? device_offsets.data() : offsets.data();
  csr.columns = side == Memory::device ? device_columns.data() : columns.data();
  csr.index_type = KRAIT_INT64;
  return make_stored<false>(context, &csr, width);
}

template <class T>
void set_dense_values(const krait_matrix::Of<T>& matrix, const void* values, krait_memory memory) {
  DenseStore<T>& store = state_of(*matrix.dense);
  const Index n = store.rows();
  const Index width = store.columns();
  const std::size_t count =
      n == 0 || width == 0 ? 0 : (std::size_t{1} * matrix.given_stride * (width - 1)) + n;
  const DeviceInput given(store.device(),
                          std::as_bytes(std::span(static_cast<const T*>(values), count)),
                          side_of(memory), "values");
  copy_block(store.device(),
             {static_cast<const T*>(given.data()), n, width, matrix.given_stride, 1},
             store.to_write());
  store.device().synchronize();
}

krait_matrix make_dense(const Context& context, const krait_dense* given, ColumnCount columns) {
  const krait_dense& dense = required(given, "array");
  const RowLayout layout(context, dense.rows);
  const std::int64_t stride = dense.stride == 0 ? dense.rows : dense.stride;
  if (stride < dense.rows || stride > max_local_count) {
    reject("a dense matrix of {} rows can't have a stride of {}", dense.rows, stride);
  }
  return with_scalar<krait_matrix>(dense.scalar_type, [&]<class T>(T) {
    const auto matrix = std::make_shared<DenseMatrix<T>>(shape_of(context, layout, columns));
    krait_matrix::Of<T> made{
        .map = matrix, .dense = matrix.get(), .given_stride = static_cast<Index>(stride)};
    set_dense_values(made, dense.values, dense.memory);
    return made;
  });
}

template <class T>
Operator<T>::Function calling(krait_apply_function function, void* user, Memory side) {
  if (function == nullptr) return {};
  return [=](const Vector<T>& x, Vector<T>& y) {
    check_callback(x.layout(), function(x.read(side).data(), y.write(side).data(), user), "shell");
  };
}

krait_matrix make_shell(const Context& context, const krait_shell* given, ColumnCount columns) {
  const krait_shell& shell = required(given, "shell");
  const Shape shape = shape_of(context, RowLayout::from_local_size(context, shell.rows), columns);
  require_same_on_all_ranks(shape.rows, shell.scalar_type, "scalar type");
  const Memory side = side_of(shell.memory);
  return with_scalar<krait_matrix>(shell.scalar_type, [&]<class T>(T) {
    return krait_matrix::Of<T>{
        make_operator<T>(shape, calling<T>(shell.apply, shell.user, side),
                         calling<T>(shell.apply_transpose, shell.user, side))};
  });
}

/// Sets `matrix` to what `make` returns, on all ranks or on none.
template <class Given>
krait_status create_in(const krait_context* context, krait_matrix** matrix,
                       krait_matrix (*make)(const Context&, const Given*, ColumnCount),
                       const Given* given, ColumnCount columns = {}) {
  return create(matrix, [&] {
    const Context& owner = required(context, "context").context;
    return on_all_or_none(RowLayout(owner, 0), [&] { return make(owner, given, columns); });
  });
}

}  // namespace
}  // namespace krait::detail::c

using namespace krait::detail::c;

krait_status krait_matrix_from_csr(const krait_context* context, const krait_csr* csr,
                                   krait_matrix** matrix) {
  return create_in(context, matrix, make_stored<false>, csr);
}

krait_status krait_matrix_from_rectangular_csr(const krait_context* context, const krait_csr* csr,
                                               int64_t columns, krait_matrix** matrix) {
  return create_in(context, matrix, make_stored<false>, csr, columns);
}

krait_status krait_matrix_from_one_based_csr(const krait_context* context, const krait_csr* csr,
                                             int64_t columns, krait_matrix** matrix) {
  return create_in(context, matrix, make_one_based, csr, columns < 0 ? ColumnCount() : columns);
}

krait_status krait_matrix_wrap(const krait_context* context, const krait_csr* csr,
                               krait_matrix** matrix) {
  return create_in(context, matrix, make_stored<true>, csr);
}

krait_status krait_matrix_wrap_rectangular(const krait_context* context, const krait_csr* csr,
                                           int64_t columns, krait_matrix** matrix) {
  return create_in(context, matrix, make_stored<true>, csr, columns);
}

krait_status krait_matrix_from_dense(const krait_context* context, const krait_dense* dense,
                                     krait_matrix** matrix) {
  return create_in(context, matrix, make_dense, dense);
}

krait_status krait_matrix_from_rectangular_dense(const krait_context* context,
                                                 const krait_dense* dense, int64_t columns,
                                                 krait_matrix** matrix) {
  return create_in(context, matrix, make_dense, dense, columns);
}

krait_status krait_matrix_from_shell(const krait_context* context, const krait_shell* shell,
                                     krait_matrix** matrix) {
  return create_in(context, matrix, make_shell, shell);
}

krait_status krait_matrix_from_rectangular_shell(const krait_context* context,
                                                 const krait_shell* shell, int64_t columns,
                                                 krait_matrix** matrix) {
  return create_in(context, matrix, make_shell, shell, columns);
}

void krait_matrix_destroy(krait_matrix* matrix) { delete matrix; }

krait_status krait_matrix_set_values(krait_matrix* matrix, const void* values,
                                     krait_memory memory) {
  return with_matrix(matrix, [&]<class T>(const krait_matrix::Of<T>& a) -> void {
    if (a.dense != nullptr) {
      set_dense_values(a, values, memory);
    } else {
      share_errors(a.map->shape().rows, [&] {
        a.as_stored().set_values({static_cast<const T*>(values), a.given_entries}, side_of(memory));
      });
    }
  });
}

krait_status krait_matrix_set_near_null_space(krait_matrix* matrix, int count, const void* vectors,
                                              krait_memory memory) {
  return with_matrix(matrix, [&]<class T>(const krait_matrix::Of<T>& a) -> void {
    const krait::RowLayout& layout = a.map->shape().columns;
    a.as_stored().set_near_null_space(wrap_each<T>(layout, count, vectors, memory));
    krait::detail::device_of(layout).synchronize();
  });
}
