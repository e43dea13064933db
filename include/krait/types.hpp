#pragma once

// The index and scalar types that all headers share.

#include <cstdint>

#include <krait/detail/export.h>

/// Marks a function that runs on either back end, such as a grid's point function.
#ifdef __CUDACC__
#define KRAIT_HOST_DEVICE __host__ __device__
#else
#define KRAIT_HOST_DEVICE
#endif

struct CUstream_st;  // what a cudaStream_t points to

namespace krait {

/// Numbers the rows and entries that one rank holds.
using Index = std::int32_t;

/// Numbers rows across all ranks.
using GlobalIndex = std::int64_t;

/// Where an array lies. On the CPU back end both are the same memory.
enum class Memory : std::uint8_t { host, device };

template <class R>
class Complex;

namespace detail {

struct Internals;  // the library's way into the public classes

template <class T>
struct RealOf {
  using type = T;
};

template <class R>
struct RealOf<Complex<R>> {
  using type = R;
};

}  // namespace detail

/// The type of a norm of scalars of type T: `double`, `float`, or a Complex of either.
template <class T>
using Real = detail::RealOf<T>::type;

}  // namespace krait
