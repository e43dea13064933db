#pragma once

// Patterns that are made of small dense blocks, as where a node has several unknowns.

#include "backend/buffer.hpp"
#include "backend/kernels.hpp"
#include "matrix/pattern.hpp"

namespace krait::detail {

struct BlockShape {
  int height;
  int width;

  KRAIT_HOST_DEVICE int entries() const { return height * width; }
};

/// The most rows of a node that the kernels for blocks take together.
inline int block_height_for(int block_size) {
  if (block_size % 6 == 0) return 6;
  return block_size % 3 == 0 ? 3 : 1;
}

/// Whether the rows, which must be stored without gaps, have nothing but whole, aligned blocks.
bool is_made_of(BlockShape shape, Device& device, const RowPattern& pattern);

/// The same for square blocks on all ranks, whose ghost columns must come in whole nodes too. All
/// ranks must call it.
bool has_whole_blocks(const Pattern& pattern, int size);

/// The largest size up to 6 for which a square pattern consists of dense blocks. All ranks must
/// call it.
int size_of_dense_blocks(const Pattern& pattern);

/// Fills the arrays of the pattern with an entry for each block of `a`, which is made of them.
void condense_blocks(BlockShape shape, Device& device, const RowPattern& a, Index* offsets,
                     Index* columns);

/// Holds that pattern.
class BlockPattern {
 public:
  BlockPattern() = default;

  /// With blocks of one entry it refers to `pattern`'s own arrays.
  BlockPattern(BlockShape shape, Device& device, const RowPattern& pattern);

  const RowPattern& rows() const { return rows_; }

 private:
  Buffer<Index> offsets_;
  Buffer<Index> columns_;
  RowPattern rows_{};
};

/// Fills the arrays of the pattern that has a block for each entry of `blocks`.
void expand_blocks(BlockShape shape, Device& device, const RowPattern& blocks, Index* offsets,
                   Index* columns);

}  // namespace krait::detail
