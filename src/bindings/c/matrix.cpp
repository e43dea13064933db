// Making matrices, and setting their values.

#include <cstdint>
#include <list>
#include <optional>
#include <utility>
#include <vector>

#include "bindings/c/handles.hpp"
#include "dense/copies.hpp"
#include "dense/dense_store.hpp"
#include "matrix/input.hpp"
#include "matrix/pattern.hpp"
#include "vector/layout.hpp"

namespace krait::detail::c {
namespace {

/// How many this rank has; nothing for a square matrix.
using ColumnCount = std::optional<std::int64_t>;

Shape shape_of(const Context& context, const RowLayout& rows, ColumnCount columns) {
  return {rows, columns ? RowLayout::from_local_size(context, *columns) : rows};
}

Symmetry symmetry_of(krait_symmetry symmetry) {
  if (symmetry == KRAIT_GENERAL) return Symmetry::none;
  if (symmetry == KRAIT_SYMMETRIC) return Symmetry::symmetric;
  if (symmetry == KRAIT_HERMITIAN) return Symmetry::hermitian;
  reject("{} is no krait_symmetry", static_cast<int>(symmetry));
}

/// For a krait_csr or a krait_coo.
template <class Sparse>
Shape shape_of_sparse(const Context& context, const Sparse& given, ColumnCount width) {
  const int block_size = given.block_size == 0 ? 1 : given.block_size;
  const RowLayout layout = RowLayout::from_local_size(context, given.rows, block_size);
  require_same_on_all_ranks(layout, block_size, "block size");
  require_same_on_all_ranks(layout, given.scalar_type, "scalar type");
  if (given.entries < 0) reject("a matrix can't have {} entries", given.entries);
  return shape_of(context, layout, width);
}

/// An array that is made on the host, on either side.
template <class T>
class ArrayOn {
 public:
  ArrayOn(Device& device, Memory side, std::vector<T> entries)
      : on_host_(std::move(entries)),
        on_device_(side == Memory::device ? Buffer<T>(device, on_host_) : Buffer<T>()) {}

  std::span<const T> entries() const {
    return {on_device_.size() > 0 ? on_device_.data() : on_host_.data(), on_host_.size()};
  }

 private:
  std::vector<T> on_host_;
  Buffer<T> on_device_;
};

/// Gives a caller's indices as ones that count from 0, and holds the copies that this takes.
class FromZero {
 public:
  FromZero(Device& device, Memory side, int first_index)
      : device_(&device), side_(side), first_index_(first_index) {
    if (first_index != 0 && first_index != 1)
      reject("indices must count from 0 or from 1, but first_index is {}", first_index);
  }

  /// If they count from 1, none may be above `most`.
  IndexSpan operator()(IndexSpan given, const char* what, GlobalIndex most) {
    if (first_index_ == 0 || given.size() == 0) return given;
    device_->require_side(given.data(), side_, what);
    std::vector<std::byte> bytes(side_ == Memory::device ? given.size() * given.index_bytes() : 0);
    device_->copy(Memory::host, bytes.data(), given.data(), bytes.size());
    const void* on_host = side_ == Memory::device ? bytes.data() : given.data();
    return given.index_bytes() == sizeof(GlobalIndex)
               ? shift(wide_copies_, on_host, given.size(), what, most)
               : shift(narrow_copies_, on_host, given.size(), what, most);
  }

 private:
  template <class I>
  IndexSpan shift(std::list<ArrayOn<I>>& copies, const void* first, std::size_t count,
                  const char* what, GlobalIndex most) {
    const auto* from_one = static_cast<const I*>(first);
    std::vector<I> shifted(count);
    for (std::size_t i = 0; i < count; ++i) {
      if (from_one[i] < 1 || from_one[i] > most)
        reject("{}({}) is {}, but must be from 1 to {}", what, i + 1, from_one[i], most);
      shifted[i] = from_one[i] - 1;
    }
    return copies.emplace_back(*device_, side_, std::move(shifted)).entries();
  }

  Device* device_;
  Memory side_;
  int first_index_;
  std::list<ArrayOn<Index>> narrow_copies_;
  std::list<ArrayOn<GlobalIndex>> wide_copies_;
};

template <class T>
krait_matrix::Of<T> holding(CsrMatrix<T> made, std::size_t given_entries) {
  const auto matrix = std::make_shared<CsrMatrix<T>>(std::move(made));
  return {matrix, matrix.get(), given_entries};
}

/// What a krait_csr does not say of its arrays.
struct CsrForm {
  bool is_wrapped = false;
  int first_index = 0;
  krait_symmetry symmetry = KRAIT_GENERAL;

  krait_matrix operator()(const Context& context, const krait_csr* given, ColumnCount width) const {
    const krait_csr& csr = required(given, "arrays");
    const Shape shape = shape_of_sparse(context, csr, width);
    const Memory side = side_of(csr.memory);
    FromZero from_zero(device_of(shape.rows), side, first_index);
    const IndexSpan offsets =
        from_zero(indices(csr.offsets, csr.rows + 1, csr.index_type), "offsets", csr.entries + 1);
    const IndexSpan columns = from_zero(indices(csr.columns, csr.entries, csr.index_type),
                                        "columns", shape.columns.size());
    return with_scalar<krait_matrix>(csr.scalar_type, [&]<class T>(T) {
      const std::span values(static_cast<T*>(csr.values), csr.entries);
      return holding(is_wrapped ? CsrMatrix<T>::wrap(shape, offsets, columns, values, side)
                                : CsrMatrix<T>::from_csr(shape, offsets, columns, values, side,
                                                         symmetry_of(symmetry)),
                     values.size());
    });
  }
};

krait_matrix make_from_coo(const Context& context, const krait_coo* given, ColumnCount width) {
  const krait_coo& coo = required(given, "arrays");
  const Shape shape = shape_of_sparse(context, coo, width);
  const Memory side = side_of(coo.memory);
  Device& device = device_of(shape.rows);
  require_entries_fit(coo.entries);
  FromZero from_zero(device, side, coo.first_index);
  const IndexSpan rows = from_zero(indices(coo.row_indices, coo.entries, coo.index_type),
                                   "row_indices", shape.rows.size());
  const IndexSpan columns = from_zero(indices(coo.column_indices, coo.entries, coo.index_type),
                                      "column_indices", shape.columns.size());
  return with_scalar<krait_matrix>(coo.scalar_type, [&]<class T>(T) {
    const ArrayOn<T> zeros(device, side, std::vector<T>(coo.values == nullptr ? coo.entries : 0));
    const std::span values = coo.values == nullptr
                                 ? zeros.entries()
                                 : std::span(static_cast<const T*>(coo.values), coo.entries);
    return holding(
        CsrMatrix<T>::from_coo(shape, rows, columns, values, side, symmetry_of(coo.symmetry)),
        values.size());
  });
}

template <class T>
ValueArrays<T> value_arrays(int count, const krait_array* arrays) {
  if (count < 0) reject("{} arrays can't be given", count);
  ValueArrays<T> values;
  for (int k = 0; k < count; ++k) {
    const krait_array& array = (&required(arrays, "arrays"))[k];
    if (array.size < 0) reject("array {} can't have {} values", k, array.size);
    values.append({static_cast<const T*>(array.values), static_cast<std::size_t>(array.size)});
  }
  return values;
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
template <class Make, class Given>
krait_status create_in(const krait_context* context, krait_matrix** matrix, const Make& make,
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
  return create_in(context, matrix, CsrForm{}, csr);
}

krait_status krait_matrix_from_rectangular_csr(const krait_context* context, const krait_csr* csr,
                                               int64_t columns, krait_matrix** matrix) {
  return create_in(context, matrix, CsrForm{}, csr, columns);
}

krait_status krait_matrix_from_one_based_csr(const krait_context* context, const krait_csr* csr,
                                             int64_t columns, krait_matrix** matrix) {
  return create_in(context, matrix, CsrForm{.first_index = 1}, csr,
                   columns < 0 ? ColumnCount() : columns);
}

krait_status krait_matrix_from_csr_triangle(const krait_context* context, const krait_csr* csr,
                                            krait_symmetry symmetry, int first_index,
                                            krait_matrix** matrix) {
  return create_in(context, matrix, CsrForm{.first_index = first_index, .symmetry = symmetry}, csr);
}

krait_status krait_matrix_from_coo(const krait_context* context, const krait_coo* coo,
                                   krait_matrix** matrix) {
  return create_in(context, matrix, make_from_coo, coo);
}

krait_status krait_matrix_from_rectangular_coo(const krait_context* context, const krait_coo* coo,
                                               int64_t columns, krait_matrix** matrix) {
  return create_in(context, matrix, make_from_coo, coo, columns);
}

krait_status krait_matrix_wrap(const krait_context* context, const krait_csr* csr,
                               krait_matrix** matrix) {
  return create_in(context, matrix, CsrForm{.is_wrapped = true}, csr);
}

krait_status krait_matrix_wrap_rectangular(const krait_context* context, const krait_csr* csr,
                                           int64_t columns, krait_matrix** matrix) {
  return create_in(context, matrix, CsrForm{.is_wrapped = true}, csr, columns);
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

krait_status krait_matrix_set_value_arrays(krait_matrix* matrix, int count,
                                           const krait_array* arrays, krait_memory memory) {
  return with_matrix(matrix, [&]<class T>(const krait_matrix::Of<T>& a) -> void {
    share_errors(a.map->shape().rows, [&] {
      a.as_stored().set_values(value_arrays<T>(count, arrays), side_of(memory));
    });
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
