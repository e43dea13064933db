#pragma once

#include <bit>
#include <cstdint>
#include <memory>

#include "backend/buffer.hpp"
#include "matrix/input.hpp"
#include "matrix/pattern.hpp"
#include "vector/halo.hpp"

namespace krait::detail {

enum class DiagonalSide : std::uint8_t { neither, lower, upper };

/// How a list of values, in the order of the assembly's input, becomes the stored values.
///
/// The inputs are this rank's, followed by those that other ranks route here. Stored entry e is the
/// sum of the inputs at positions[starts[e]] up to positions[starts[e + 1]]. `starts` is empty if
/// each entry has one input, and `positions` too if that is simply input e.
struct ValueSources {
  Index given = 0;
  std::shared_ptr<const HaloPlan> routes;
  Buffer<Index> starts;
  Buffer<Index> positions;
  DiagonalSide conjugated =
      DiagonalSide::neither;  // whose entries are the conjugates of those sums
};

/// An entry's local row and column as one number, which sorts as CSR does.
struct KeyFormat {
  int column_bits;

  KRAIT_HOST_DEVICE std::uint64_t key(Index row, Index column) const {
    return (static_cast<std::uint64_t>(row) << column_bits) | static_cast<std::uint64_t>(column);
  }
  KRAIT_HOST_DEVICE Index column(std::uint64_t key) const {
    return static_cast<Index>(key & ((std::uint64_t{1} << column_bits) - 1));
  }
};

inline int bits_for(Index value) { return static_cast<int>(std::bit_width<std::uint32_t>(value)); }

/// Sets and completes a pattern from its entries' keys, which are sorted and on the device.
void fill_pattern(Pattern& pattern, const std::uint64_t* keys, KeyFormat format);

struct Assembly {
  std::shared_ptr<const Pattern> pattern;
  ValueSources sources;
};

/// Sends entries to the ranks that own their rows, sorts them and merges repeats, on the device.
/// All ranks must call it.
Assembly assemble(const Shape& shape, const Coordinates& given);

/// The same from CSR arrays. If it `may_borrow`, the pattern works in those that are fit for it.
Assembly assemble_csr(const Shape& shape, IndexSpan offsets, IndexSpan columns, Memory side,
                      bool may_borrow);

/// The transpose of a pattern, whose input is the values in that pattern's order.
Assembly assemble_transpose(const Pattern& pattern);

}  // namespace krait::detail
