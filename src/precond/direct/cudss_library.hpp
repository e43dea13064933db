#pragma once

// What Krait uses of the binary interface of libcudss.so.1. It is stated here, and not included, so
// that cuDSS can be installed after Krait has been built.

#include <dlfcn.h>

#include <array>
#include <cstddef>
#include <filesystem>

#include "core/errors.hpp"
#include "core/shared_library.hpp"

struct CUstream_st;

namespace krait::detail::cudss {

// NOLINTBEGIN(performance-enum-size): they are passed as C's
enum class Status : int { success = 0, out_of_memory = 2 };
enum class Phase : int { analysis = 3, factorization = 4, solve = 1008 };
enum class Setting : int { deterministic = 24 };
enum class Fact : int {
  first_bad_pivot = 0,
  factor_entries = 1,
  replaced_pivots = 2,
  memory_estimates = 13,
  flops = 26
};
enum class Type : int {
  general = 0,
  symmetric = 1,
  hermitian = 2,
  symmetric_definite = 3,
  hermitian_definite = 4
};
enum class Part : int { whole = 0, lower = 1 };
enum class Scalar : int {
  real_32 = 0,
  real_64 = 1,
  complex_32 = 4,
  complex_64 = 5,
  integer_32 = 10
};
// NOLINTEND(performance-enum-size)

inline constexpr int from_zero = 0;
inline constexpr int by_columns = 0;
inline constexpr int peak_on_device = 1;  // among the memory estimates

struct Allocator {
  void* context;
  int (*allocate)(void* context, void** memory, std::size_t bytes, CUstream_st* stream);
  int (*release)(void* context, void* memory, std::size_t bytes, CUstream_st* stream);
  std::array<char, 64> name;
};

inline const SharedLibrary& library() {
  // It is never destroyed, since a solver may outlive any static object.
  static const auto* const loaded = new SharedLibrary("libcudss.so.1", Error::Kind::device);
  return *loaded;
}

/// Each argument must have the very type of its parameter. All of cuDSS's objects are pointers.
template <class... Arguments>
Status try_call(const char* name, Arguments... arguments) {
  return library().function<Status(Arguments...)>(name)(arguments...);
}

template <class... Arguments>
void call(const char* name, Arguments... arguments) {
  const Status status = try_call(name, arguments...);
  if (status == Status::success) return;
  if (status == Status::out_of_memory) {
    fail(Error::Kind::out_of_memory,
         "out of memory: cuDSS found no room for the sparse factors. Use an iterative solver");
  }
  fail(Error::Kind::device, "{} failed with status {}", name, static_cast<int>(status));
}

/// Lets it find its ordering on several threads, if the library for that lies beside it.
inline void use_threads(void* handle) {
  Dl_info place{};
  dladdr(library().address("cudssCreate"), &place);
  const auto layer =
      std::filesystem::path(place.dli_fname).replace_filename("libcudss_mtlayer_gomp.so.1");
  // This also keeps it loaded when the handle ends, since OpenMP's threads would outlive it.
  if (SharedLibrary(layer, Error::Kind::device) != nullptr)
    call("cudssSetThreadingLayer", handle, layer.c_str());
}

}  // namespace krait::detail::cudss
