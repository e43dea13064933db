#pragma once

// An array can start as a marker value, for readers to poll the entries themselves while other
// blocks write them. That costs one trip to L2, with no flag or fence. An entry vouches for
// nothing but itself, so relaxed atomics are enough.

#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include <cuda/atomic>

#include <krait/complex.hpp>
#include <krait/types.hpp>

namespace krait::detail::gpu {

template <class T>
using Bits = std::conditional_t<sizeof(T) == sizeof(std::uint64_t), std::uint64_t, std::uint32_t>;

/// It has all bits set, which is a NaN.
template <class T>
inline constexpr Bits<T> marker = ~Bits<T>{};

template <class T>
__device__ Bits<T> bits_of(T value) {
  Bits<T> bits{};
  memcpy(&bits, &value, sizeof(T));
  return bits;
}

template <class T>
__device__ bool is_marker(T value) {
  return bits_of(value) == marker<T>;
}

template <class T>
__device__ void mark(T* entry) {
  *reinterpret_cast<Bits<T>*>(entry) = marker<T>;
}

template <class T>
__device__ auto atomic_bits(const T* entry) {
  return cuda::atomic_ref<Bits<T>, cuda::thread_scope_device>(
      *reinterpret_cast<Bits<T>*>(const_cast<T*>(entry)));
}

template <class T>
__device__ T poll(const T* entry) {
  const Bits<T> bits = atomic_bits(entry).load(cuda::memory_order_relaxed);
  T value{};
  memcpy(&value, &bits, sizeof(T));
  return value;
}

template <class T>
__device__ void publish(T* entry, T value) {
  // A NaN from the input must not pass for the marker.
  atomic_bits(entry).store(bits_of(value) - (is_marker(value) ? 1 : 0), cuda::memory_order_relaxed);
}

// A complex entry is two that are polled, each for itself.

template <class R>
__device__ bool is_marker(Complex<R> value) {
  return is_marker(value.real()) || is_marker(value.imag());
}

template <class R>
__device__ void mark(Complex<R>* entry) {
  mark(reinterpret_cast<R*>(entry));
  mark(reinterpret_cast<R*>(entry) + 1);
}

template <class R>
__device__ Complex<R> poll(const Complex<R>* entry) {
  const auto* parts = reinterpret_cast<const R*>(entry);
  return {poll(parts), poll(parts + 1)};
}

template <class R>
__device__ void publish(Complex<R>* entry, Complex<R> value) {
  publish(reinterpret_cast<R*>(entry), value.real());
  publish(reinterpret_cast<R*>(entry) + 1, value.imag());
}

template <class T>
__device__ T wait_for(const T* entry) {
  T value = poll(entry);
  while (is_marker(value)) value = poll(entry);
  return value;
}

/// Polls again those of `loaded` that are markers, all in one trip. Returns whether there were any.
template <class T, class Place, std::size_t Count>
__device__ bool poll_missing(std::array<T, Count>& loaded, const T* entries,
                             const std::array<Place, Count>& places) {
  bool misses = false;
#pragma unroll
  for (std::size_t k = 0; k < Count; ++k) {
    if (!is_marker(loaded[k])) continue;
    loaded[k] = poll(entries + places[k]);
    misses = true;
  }
  return misses;
}

}  // namespace krait::detail::gpu
