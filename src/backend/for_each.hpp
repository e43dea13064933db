#pragma once

// Loops that are written once and run on either back end.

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

/// Starts a loop's body: KRAIT_LAMBDA(IndexRange rows) { for (const Index i : rows) ...; }
#define KRAIT_LAMBDA [=] KRAIT_HOST_DEVICE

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

/// As for_each, and returns the sum of what `body` returns, in a fixed order. Waits for it.
/// A Sum has operator+, and Sum{} is its zero.
template <class Sum, class Body>
Sum reduce(Device& device, Index count, const Body& body) {
#ifdef __CUDACC__
  if (device.is_cuda()) {
    const Buffer<Sum> sum(device, 1);
    gpu::launch_reduction(as_cuda(device), count, body, sum.data());
    return fetch(device, sum.data());
  }
#endif
  std::vector<Sum> sums(as_cpu(device).threads());
  as_cpu(device).in_parallel(count, [&](int part, IndexRange range) { sums[part] = body(range); });
  return std::accumulate(sums.begin(), sums.end(), Sum{});
}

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
