#pragma once

// What Krait uses of the binary interface of libnccl.so.2. It is stated here, and not included, so
// that NCCL can be installed after Krait has been built.

#include <array>

#include "core/errors.hpp"
#include "core/shared_library.hpp"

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

inline const SharedLibrary& library() {
  // It is never destroyed, since a context may outlive any static object.
  static const auto* const loaded = new SharedLibrary("libnccl.so.2", Error::Kind::communication);
  return *loaded;
}

/// One of its functions, which throws if it fails. A communicator is a void*.
template <class... Parameters>
class Function {
 public:
  explicit Function(const char* name)
      : name_(name), function_(library().function<int(Parameters...)>(name)) {}

  void operator()(Parameters... arguments) const {
    const int status = function_(arguments...);
    if (status == 0) return;
    fail(Error::Kind::communication, "{} failed: {}", name_,
         library().function<const char*(int)>("ncclGetErrorString")(status));
  }

 private:
  const char* name_;
  int (*function_)(Parameters...);
};

}  // namespace krait::detail::nccl
