#pragma once

// What Krait uses of the binary interface of libnccl.so.2. It is stated here, and not included, so
// that NCCL can be installed after Krait has been built.

#include <dlfcn.h>

#include <array>

#include "core/errors.hpp"

namespace krait::detail::nccl {

// NOLINTBEGIN(performance-enum-size): they are passed as C's
enum class Type : int { bytes = 0, real_32 = 7, real_64 = 8 };
enum class Operation : int { sum = 0 };
// NOLINTEND(performance-enum-size)

/// What the ranks of a communicator find each other by.
struct UniqueId {
  std::array<char, 128> bytes;

  bool operator==(const UniqueId&) const = default;
};

/// Null if it is not installed. It is never closed, since it has threads and kernels.
inline void* library() {
  static void* const loaded = dlopen("libnccl.so.2", RTLD_LAZY);
  return loaded;
}

inline void* symbol(const char* name) {
  void* const found = dlsym(library(), name);
  if (found == nullptr)
    fail(Error::Kind::communication, "libnccl.so.2 is of no use: {}", dlerror());
  return found;
}

/// One of its functions, which throws if it fails. A communicator is a void*.
template <class... Parameters>
class Function {
 public:
  explicit Function(const char* name)
      : name_(name), function_(reinterpret_cast<int (*)(Parameters...)>(symbol(name))) {}

  void operator()(Parameters... arguments) const {
    const int status = function_(arguments...);
    if (status == 0) return;
    fail(Error::Kind::communication, "{} failed: {}", name_,
         reinterpret_cast<const char* (*)(int)>(symbol("ncclGetErrorString"))(status));
  }

 private:
  const char* name_;
  int (*function_)(Parameters...);
};

}  // namespace krait::detail::nccl
