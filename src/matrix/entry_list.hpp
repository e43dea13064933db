#pragma once

#include <memory>
#include <utility>

#include "matrix/sparse_matrix.hpp"
#include "vector/layout.hpp"

namespace krait::detail {

/// Entries with global indices that Krait's own kernels write, on their way to being a matrix.
template <class T>
class EntryList {
 public:
  struct Writer {
    GlobalIndex* rows;
    GlobalIndex* columns;
    T* values;

    KRAIT_HOST_DEVICE void operator()(Index place, GlobalIndex row, GlobalIndex column,
                                      T value) const {
      rows[place] = row;
      columns[place] = column;
      values[place] = value;
    }
  };

  EntryList(Device& device, Index count)
      : rows_(device, count), columns_(device, count), values_(device, count) {}

  Writer writer() const { return {rows_.data(), columns_.data(), values_.data()}; }

  /// Repeats are summed, and entries may be in any rank's rows. All ranks must call it.
  std::shared_ptr<SparseMatrix<T>> assemble(const Shape& shape) const {
    Coordinates given;
    given.count = values_.count();
    given.rows.data = rows_.data();
    given.columns.data = columns_.data();
    auto [pattern, sources] = detail::assemble(shape, given);
    auto matrix = std::make_shared<SparseMatrix<T>>(std::move(pattern), std::move(sources));
    matrix->set_values({values_.data(), values_.size()}, Memory::device);
    return matrix;
  }

 private:
  Buffer<GlobalIndex> rows_;
  Buffer<GlobalIndex> columns_;
  Buffer<T> values_;
};

}  // namespace krait::detail
