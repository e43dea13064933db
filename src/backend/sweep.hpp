#pragma once

// Loops in which a row needs the results of the rows that it has entries for.

#include <vector>

#include "backend/buffer.hpp"
#include "backend/kernels.hpp"
#include "backend/team.hpp"

#ifdef __CUDACC__
#include "backend/cuda/sweep.cuh"
#endif

namespace krait::detail {

/// The pattern of a strictly lower or upper triangle.
struct Triangle {
  Index rows;
  const Index* begins;
  const Index* ends;
  const Index* columns;
};

/// Calls body(row, team) for each row, after the calls for the row's columns have ended.
template <class Body>
void sweep(Device& device, const Triangle& triangle, const SweepOrder& order, const Body& body) {
#ifdef __CUDACC__
  if (device.is_cuda()) {
    gpu::launch_sweep<Team>(as_cuda(device), triangle, order, body);
    return;
  }
#endif
  as_cpu(device).in_sequence([&] {
    for (Index i = 0; i < triangle.rows; ++i) {
      body(order.downward ? i : triangle.rows - 1 - i, Team{});
    }
  });
}

/// Finds and holds the SweepOrder of a triangle.
class SweepPlan {
 public:
  SweepPlan() = default;

  /// `block_size` rows at a time are expected to share their columns.
  SweepPlan(Device& device, const Triangle& triangle, bool downward, int block_size);

  const SweepOrder& order() const { return order_; }

 private:
  Buffer<Index> nodes_;
  std::vector<Index> level_starts_;
  SweepOrder order_;
};

}  // namespace krait::detail
