#pragma once

#include "backend/buffer.hpp"
#include "backend/event.hpp"
#include "backend/sweep.hpp"
#include "matrix/sparse_matrix.hpp"
#include "vector/layout.hpp"

namespace krait::detail {

/// A strictly lower or upper triangle of a matrix's local block, stored by itself for solving with.
template <class T>
class TriangularFactor {
 public:
  /// Takes the block's pattern. Its rows come in blocks of `block_size` that share their columns.
  /// It is the upper triangle if it is given the `lower` one.
  TriangularFactor(Device& device, const SparseRows<T>& block, const TriangularFactor* lower,
                   int block_size);

  /// Takes the values of a block with that pattern.
  void load(const SparseRows<T>& block);

  /// Solves (D + this) x = b, given D's inverse, or null for the identity.
  void solve(const T* inverse_diagonal, const T* b, T* x) const;

  /// The same for a panel. x must not be b.
  void solve_panel(const T* inverse_diagonal, const Panel<T>& b, Panel<T>& x) const;

  /// A copy with ones on the diagonal, whose rows are multiplied by `row_factors` unless that is
  /// null. `alone` is a layout for this rank alone.
  std::shared_ptr<SparseMatrix<T>> with_unit_diagonal(const RowLayout& alone,
                                                      const T* row_factors) const;

  Triangle pattern() const {
    return {.rows = offsets_.count() - 1,
            .begins = offsets_.data(),
            .ends = offsets_.data() + 1,
            .columns = columns_.data()};
  }
  SparseRows<T> rows() const {
    const auto [count, begins, ends, columns] = pattern();
    return {count, begins, ends, columns, values()};
  }
  T* values() const { return values_.data(); }
  Index entries() const { return values_.count(); }
  const SweepOrder& order() const { return plan_.order(); }

 private:
  Device* device_;
  bool lower_;
  Buffer<Index> offsets_;
  Buffer<Index> columns_;
  Buffer<T> values_;
  SweepPlan plan_;
};

/// The layout's block size. If it has none, the number of rows at a time that mostly share their
/// columns.
int rows_per_node(const RowLayout& layout, const RowPattern& block);

/// Both triangles of a local block, with room for a diagonal and for a solve's first half.
template <class T>
struct Triangles {
  Triangles(const RowLayout& layout, const SparseRows<T>& block)
      : Triangles(
            layout, block,
            rows_per_node(layout, {block.rows, block.begins, block.ends, block.columns, nullptr})) {
  }

  Triangles(const RowLayout& layout, const SparseRows<T>& block, int block_size)
      : lower(device_of(layout), block, nullptr, block_size),
        upper(device_of(layout), block, &lower, block_size),
        inverse_diagonal(device_of(layout), block.rows),
        halfway(device_of(layout), block.rows) {}

  void load(const SparseRows<T>& block) {
    lower.load(block);
    upper.load(block);
  }

  double entries() const {
    return static_cast<double>(lower.entries()) + upper.entries() + inverse_diagonal.count();
  }

  /// What a solve with both moves.
  double solve_bytes() const {
    const double n = halfway.count();
    return bytes_of<T>(entries() + (4 * n)) + bytes_of<Index>(entries() + n);
  }

  TriangularFactor<T> lower;
  TriangularFactor<T> upper;
  Buffer<T> inverse_diagonal;
  Buffer<T> halfway;
};

}  // namespace krait::detail
