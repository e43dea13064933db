#pragma once

// The pattern of a sparse product A B, which has a version for each back end, and the values of a
// product of blocks on the CPU.

#include <vector>

#include "backend/buffer.hpp"
#include "backend/kernels.hpp"

namespace krait::detail {

/// The columns that a first run has found, as many as it has room for, which the second then
/// copies.
struct KeptColumns {
  std::vector<std::vector<Index>> by_chunk;  // on a CPU
  Buffer<Index> columns;                     // on a GPU, with the rows in any order
  Buffer<Index> starts;                      // of each row in those, or -1
};

/// Row i of A B has the columns of the rows of B that row i of A names. A first run sets the
/// `lengths` of the rows, and a second, with `columns`, lists those in rising order.
struct ProductPattern {
  RowPattern a;
  RowPattern b;
  Index width;     // of B
  Index longest;   // a row of A with more entries counts as empty
  double terms;    // that make up a row, on average
  double entries;  // of A and B together
  Index* lengths;
  KeptColumns* kept;
  const Index* offsets = nullptr;
  Index* columns = nullptr;
};

/// A product's values, where each `height` rows of A, 3 or 6, have the same columns. Those columns
/// come in whole runs of `inner`, which name rows of B that have the same columns too.
template <class T>
void multiply_blocks(CpuDevice& device, const ProductValues<T>& job, int height, int inner);

void find_columns(CpuDevice& device, const ProductPattern& job);
void find_columns(CudaDevice& device, const ProductPattern& job);

inline void find_columns(Device& device, const ProductPattern& job) {
  if constexpr (built_with_cuda) {
    if (device.is_cuda()) {
      find_columns(as_cuda(device), job);
      return;
    }
  }
  find_columns(as_cpu(device), job);
}

}  // namespace krait::detail
