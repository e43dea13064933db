#pragma once

// Loops in which several GPU threads share a row.

#include <algorithm>
#include <bit>

#include <krait/complex.hpp>

#include "backend/for_each.hpp"

namespace krait::detail {

/// The threads that share one row: an aligned part of a warp on the GPU, one thread on the CPU.
/// All members must call each function together.
struct Team {
  static constexpr int largest = 32;

  int member = 0;
  int size = 1;

  /// Lets each member see what the others have written.
  KRAIT_HOST_DEVICE void meet() const {
#ifdef __CUDA_ARCH__
    __syncwarp(lanes());
#endif
  }

  /// Of the members' values, in all of them.
  template <class T>
  KRAIT_HOST_DEVICE T sum(T value) const {
    for (int apart = size / 2; apart > 0; apart /= 2) value += swapped(value, apart);
    return value;
  }

  template <class R>
  KRAIT_HOST_DEVICE Complex<R> sum(Complex<R> value) const {
    return {sum(value.real()), sum(value.imag())};
  }

  /// The value that member `owner` has.
  template <class T>
  KRAIT_HOST_DEVICE T value_of([[maybe_unused]] int owner, T value) const {
#ifdef __CUDA_ARCH__
    value = __shfl_sync(lanes(), value, owner, size);
#endif
    return value;
  }

  template <class R>
  KRAIT_HOST_DEVICE Complex<R> value_of(int owner, Complex<R> value) const {
    return {value_of(owner, value.real()), value_of(owner, value.imag())};
  }

  /// Of the values of the members before this one.
  KRAIT_HOST_DEVICE Index sum_before(Index value) const {
    Index before = 0;
    for (int apart = 1; apart < size; apart *= 2) {
      const Index other = swapped(value, apart);
      if ((member & apart) != 0) before += other;
      value += other;
    }
    return before;
  }

  struct Run {
    Index begin;
    Index end;
  };

  /// This member's part of a run. The parts lie in the order of the members.
  KRAIT_HOST_DEVICE Run part_of(Index begin, Index end) const {
    const Index each = (end - begin + size - 1) / size;
    return {std::min(begin + (member * each), end), std::min(begin + ((member + 1) * each), end)};
  }

  template <class T>
  KRAIT_HOST_DEVICE T least(T value) const {
    for (int apart = size / 2; apart > 0; apart /= 2)
      value = std::min(value, swapped(value, apart));
    return value;
  }

  template <class T>
  KRAIT_HOST_DEVICE T most(T value) const {
    return -least(-value);
  }

 private:
  template <class T>
  KRAIT_HOST_DEVICE T swapped(T value, [[maybe_unused]] int apart) const {
#ifdef __CUDA_ARCH__
    value = __shfl_xor_sync(lanes(), value, apart);
#endif
    return value;
  }

#ifdef __CUDACC__
  __device__ unsigned lanes() const {
    return (gpu::whole_warp >> (largest - size)) << (gpu::lane() - member);
  }
#endif
};

/// The size of a team in which about that many threads have work.
inline int team_size(const Device& device, double members) {
  if (!device.is_cuda()) return 1;
  const double most = std::clamp<double>(members, 1, Team::largest);
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(most)));
}

#ifdef __CUDACC__
template <class Body>
struct InTeams {
  Index count;
  int size;
  Body body;

  __device__ void operator()() const {
    const Index teams = static_cast<Index>(gridDim.x * blockDim.x) / size;
    for (Index row = thread_number() / size; row < count; row += teams) {
      body(row, Team{gpu::lane() % size, size});
    }
  }
};
#endif

/// Calls body(row, team) for `count` rows in parallel, each with work for about `members` threads.
template <class Body>
void for_each_in_teams(Device& device, Index count, double members, const Body& body) {
#ifdef __CUDACC__
  if (device.is_cuda()) {
    const int size = team_size(device, members);
    as_cuda(device).launch([&](const Launch& launch) {
      launch_threads(launch, GlobalIndex{count} * size, InTeams<Body>{count, size, body});
    });
    return;
  }
#endif
  as_cpu(device).in_parallel(
      count,
      [&](int /*part*/, IndexRange rows) {
        for (const Index row : rows) body(row, Team{});
      },
      static_cast<int>(members) + 1);
}

}  // namespace krait::detail
