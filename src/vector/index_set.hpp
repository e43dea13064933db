#pragma once

#include <memory>
#include <vector>

#include <krait/index_set.hpp>

#include "vector/redistribution.hpp"

namespace krait::detail {

/// All ranks must call each function together.
class IndexSetState {
 public:
  IndexSetState(RowLayout whole_layout, std::vector<GlobalIndex> own_indices, int block_size);

  /// For each of this rank's rows of the whole, its row in the part, or -1. Throws if it has two.
  const Buffer<GlobalIndex>& inverse();

  const Redistribution& scattering();

  const RowLayout whole;  // first, since it keeps the device alive
  const std::vector<GlobalIndex> indices;
  const RowLayout part;
  const Redistribution gathering;

 private:
  std::unique_ptr<Buffer<GlobalIndex>> inverse_;
  std::unique_ptr<Redistribution> scattering_;
};

}  // namespace krait::detail
