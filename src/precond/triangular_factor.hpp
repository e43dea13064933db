#pragma once

#include "backend/buffer.hpp"
#include "backend/sweep.hpp"

namespace krait::detail {

/// A strictly lower or upper triangle of a matrix's local block, stored by itself for solving with.
template <class T>
class TriangularFactor {
 public:
  /// Takes the block's pattern. Its rows come in blocks of `block_size` that share their columns.
  TriangularFactor(Device& device, const SparseRows<T>& block, bool lower, int block_size);

  /// Takes the values of a block with that pattern.
  void load(const SparseRows<T>& block);

  /// Solves (D + this) x = b, given D's inverse, or null for the identity.
  void solve(const T* inverse_diagonal, const T* b, T* x) const;

  Triangle pattern() const {
    return {.rows = offsets_.count() - 1,
            .begins = offsets_.data(),
            .ends = offsets_.data() + 1,
            .columns = columns_.data()};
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

}  // namespace krait::detail
