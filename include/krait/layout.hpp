#pragma once

#include <memory>
#include <utility>

#include <krait/context.hpp>
#include <krait/types.hpp>

namespace krait {

namespace detail {
struct LayoutState;
}

/// Which consecutive rows of a vector or matrix each rank of a context holds. Cheap to copy.
class KRAIT_API RowLayout {
 public:
  /// Splits `size` rows evenly over the ranks. Rows come in blocks of `block_size`, such as the
  /// unknowns of a mesh node, which stay together and which pbjacobi inverts.
  RowLayout(const Context& context, GlobalIndex size, int block_size = 1);

  /// Gives each rank the number of rows that it names, which may be 0. All ranks must call it.
  static RowLayout from_local_size(const Context& context, GlobalIndex local_size,
                                   int block_size = 1);

  GlobalIndex size() const;
  Index local_size() const;
  int block_size() const;

  /// The global number of this rank's first row.
  GlobalIndex first_row() const;

  /// Whether both belong to one context and split the same rows in the same way.
  bool operator==(const RowLayout& other) const;

 private:
  friend struct detail::Internals;
  explicit RowLayout(std::shared_ptr<const detail::LayoutState> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::LayoutState> state_;
};

/// The layouts of y and x in y = A x. One RowLayout converts to a square shape.
struct Shape {
  Shape(const RowLayout& both) : rows(both), columns(both) {}
  Shape(RowLayout row_layout, RowLayout column_layout)
      : rows(std::move(row_layout)), columns(std::move(column_layout)) {}

  RowLayout rows;
  RowLayout columns;
};

}  // namespace krait
