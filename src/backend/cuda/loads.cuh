#pragma once

// Loads with a hint for the caches, for any scalar.

#include <krait/complex.hpp>

namespace krait::detail::gpu {

/// For an array that the kernel does not write.
template <class T>
__device__ T load_cached(const T* entry) {
  return __ldg(entry);
}

/// For an entry that is read only once, and may leave the caches first.
template <class T>
__device__ T load_once(const T* entry) {
  return __ldcs(entry);
}

template <class R>
__device__ Complex<R> load_cached(const Complex<R>* entry) {
  const auto* parts = reinterpret_cast<const R*>(entry);
  return {load_cached(parts), load_cached(parts + 1)};
}

template <class R>
__device__ Complex<R> load_once(const Complex<R>* entry) {
  const auto* parts = reinterpret_cast<const R*>(entry);
  return {load_once(parts), load_once(parts + 1)};
}

}  // namespace krait::detail::gpu
