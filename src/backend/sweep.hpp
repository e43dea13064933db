#pragma once

// Loops in which a row needs the results of the rows that it has entries for.

#include <memory>
#include <vector>

#include "backend/buffer.hpp"
#include "backend/cpu/row_runs.hpp"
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

/// What a row of an eager sweep has still to wait for.
struct Awaited {
  int* done = nullptr;  // a flag for each node; null if the sweep has waited already
  int node_rows = 1;
  Index own_node = 0;

  KRAIT_HOST_DEVICE void wait_for([[maybe_unused]] Index row) const {
#ifdef __CUDA_ARCH__
    if (done == nullptr || row / node_rows == own_node) return;
    gpu::poll(done[row / node_rows]);
    gpu::acquire_polled();
#endif
  }
};

/// Calls body(row, team, awaited) for each row. If `is_eager` it may start before the calls for the
/// row's columns have ended, and so must wait for each before it uses that.
template <class Body>
void eager_sweep(Device& device, const Triangle& triangle, const SweepOrder& order,
                 [[maybe_unused]] bool is_eager, const Body& body) {
#ifdef __CUDACC__
  if (device.is_cuda()) {
    gpu::launch_sweep<Team, Awaited>(as_cuda(device), triangle, order, is_eager, body);
    return;
  }
#endif
  as_cpu(device).in_sequence([&] {
    for (Index i = 0; i < triangle.rows; ++i) {
      body(order.downward ? i : triangle.rows - 1 - i, Team{}, Awaited{});
    }
  });
}

template <class Body>
struct AfterWaiting {
  Body body;

  KRAIT_HOST_DEVICE void operator()(Index row, Team team, Awaited /*nothing*/) const {
    body(row, team);
  }
};

/// Calls body(row, team) for each row, after the calls for the row's columns have ended.
template <class Body>
void sweep(Device& device, const Triangle& triangle, const SweepOrder& order, const Body& body) {
  eager_sweep(device, triangle, order, false, AfterWaiting<Body>{body});
}

/// Finds and holds the SweepOrder of a triangle.
class SweepPlan {
 public:
  SweepPlan() = default;

  /// `block_size` rows at a time are expected to share their columns.
  /// If `mirror` is the plan of what may be the transposed triangle, that can save a sweep.
  SweepPlan(Device& device, const Triangle& triangle, bool downward, int block_size,
            const SweepPlan* mirror, int scalar_bytes);

  const SweepOrder& order() const { return order_; }

 private:
  void try_bands(Device& device, int multiprocessors, const Triangle& triangle, int scalar_bytes);

  std::unique_ptr<RowRuns> runs_;
  Buffer<Index> banded_nodes_;
  Buffer<Index> step_starts_;
  Buffer<Index> first_steps_;
  Buffer<Index> level_of_node_;
  Buffer<Index> nodes_;
  std::vector<Index> level_starts_;
  SweepOrder order_;
};

}  // namespace krait::detail
