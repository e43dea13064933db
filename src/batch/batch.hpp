#pragma once

#include <krait/batch_solver.hpp>

#include "backend/buffer.hpp"
#include "batch/small_methods.hpp"
#include "vector/layout.hpp"

namespace krait::detail {

struct BatchSettings {
  SmallMethod method;
  int restart;
  bool uses_jacobi;
  bool uses_guess;
  Tolerances tolerances;
};

struct BatchState {
  RowLayout layout;  // of one system; first, since it keeps the device alive
  BatchSettings settings;
  Buffer<Index> offsets;
  Buffer<Index> columns;
};

/// All arrays are on the device.
template <class T>
struct Batch {
  Index count;
  const T* values;
  const T* b;
  T* x;
  BatchResult* results;
};

template <class T>
void solve_batch(const BatchState& state, const Batch<T>& batch);

}  // namespace krait::detail
