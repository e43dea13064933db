#pragma once

// Loops that are written once and run on either back end. A body looks like this:
//
//     [=] KRAIT_HOST_DEVICE(IndexRange rows) { for (const Index i : rows) y[i] = x[i]; }

#include <algorithm>
#include <limits>
#include <numeric>
#include <vector>

#include <krait/detail/launch.hpp>

#include "backend/buffer.hpp"
#include "backend/cpu/cpu_device.hpp"
#include "backend/cuda/cuda_device.hpp"

#ifdef __CUDACC__
#include "backend/cuda/reduction.cuh"
#elif KRAIT_WITH_CUDA
#error "This file has device code: list it under krait_device_sources() in CMakeLists.txt"
#endif

namespace krait::detail {

/// Calls `body` with ranges that together cover 0 up to `count`, in parallel.
template <class Body>
void for_each(Device& device, Index count, const Body& body) {
#ifdef __CUDACC__
  if (device.is_cuda()) {
    as_cuda(device).launch([&](const Launch& launch) { launch_over(launch, count, body); });
    return;
  }
#endif
  as_cpu(device).in_parallel(count, [&](int /*part*/, IndexRange range) { body(range); });
}

template <class Body>
struct InLeader {
  Body body;

  KRAIT_HOST_DEVICE void operator()(IndexRange range) const {
    if (range.leads()) body();
  }
};

/// Calls `body` in one thread of the device: for work on scalars that live there.
template <class Body>
void once(Device& device, const Body& body) {
  for_each(device, 0, InLeader<Body>{body});
}

/// As for_each, and sums what `body` returns, in a fixed order. One thread of the device then calls
/// `then` with the total. A Sum has operator+, and Sum{} is its zero.
template <class Sum, class Body, class Then>
void reduce_then(Device& device, Index count, const Body& body, const Then& then) {
#ifdef __CUDACC__
  if (device.is_cuda()) {
    gpu::launch_reduction<Sum>(as_cuda(device), count, body, then);
    return;
  }
#endif
  if (device.is_skipping()) return;
  std::vector<Sum> sums(as_cpu(device).threads());
  as_cpu(device).in_parallel(count, [&](int part, IndexRange range) { sums[part] = body(range); });
  then(std::accumulate(sums.begin(), sums.end(), Sum{}));
}

template <class Sum>
struct StoreIn {
  Sum* place;

  KRAIT_HOST_DEVICE void operator()(const Sum& total) const { *place = total; }
};

/// The same sum, on the host. Waits for it.
template <class Sum, class Body>
Sum reduce(Device& device, Index count, const Body& body) {
  const Buffer<Sum> total(device, 1);
  reduce_then<Sum>(device, count, body, StoreIn<Sum>{total.data()});
  return fetch(device, total.data());
}

/// A Sum that keeps the largest value, or 0.
struct Largest {
  double value = 0;

  KRAIT_HOST_DEVICE Largest operator+(Largest other) const {
    return {std::max(value, other.value)};
  }
};

/// A Sum that keeps the largest of some sizes, and the largest of their reciprocals.
struct Extremes {
  Largest size;
  Largest reciprocal;

  /// Passes over 0.
  KRAIT_HOST_DEVICE void add(double value) {
    if (value > 0) *this = *this + Extremes{{value}, {1 / value}};
  }

  KRAIT_HOST_DEVICE Extremes operator+(const Extremes& other) const {
    return {size + other.size, reciprocal + other.reciprocal};
  }
};

/// A Sum that keeps the least index.
struct First {
  static constexpr Index none = std::numeric_limits<Index>::max();
  Index index = none;

  KRAIT_HOST_DEVICE First operator+(First other) const {
    return other.index < index ? other : *this;
  }
  bool found() const { return index != none; }
};

template <class Predicate>
struct FirstWhere {
  Predicate holds;

  KRAIT_HOST_DEVICE First operator()(IndexRange range) const {
    for (const Index i : range) {
      if (holds(i)) return {i};
    }
    return {};
  }
};

/// The least index below `count` for which `holds`. Waits for it.
template <class Predicate>
First find_first(Device& device, Index count, const Predicate& holds) {
  return reduce<First>(device, count, FirstWhere<Predicate>{holds});
}

}  // namespace krait::detail
