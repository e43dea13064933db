#pragma once

#include <memory>

#include "backend/buffer.hpp"
#include "matrix/input.hpp"
#include "matrix/pattern.hpp"
#include "vector/halo.hpp"

namespace krait::detail {

/// How a list of values, in the order of the assembly's input, becomes the stored values.
///
/// The inputs are this rank's, followed by those that other ranks route here. Stored entry e is the
/// sum of the inputs at positions[starts[e]] up to positions[starts[e + 1]]. Both arrays are empty
/// if it is simply input e.
struct ValueSources {
  Index given = 0;
  std::shared_ptr<const HaloPlan> routes;
  Buffer<Index> starts;
  Buffer<Index> positions;
};

struct Assembly {
  std::shared_ptr<const Pattern> pattern;
  ValueSources sources;
};

/// Sends entries to the ranks that own their rows, sorts them and merges repeats, on the device.
/// All ranks must call it.
Assembly assemble(const Shape& shape, const Coordinates& given);

}  // namespace krait::detail
