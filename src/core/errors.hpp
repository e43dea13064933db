#pragma once

#include <string>
#include <utility>

#include <fmt/core.h>

#include <krait/error.hpp>

namespace krait::detail {

template <class... Args>
[[noreturn]] void fail(Error::Kind kind, fmt::format_string<Args...> message, Args&&... args) {
  throw Error(kind, fmt::format(message, std::forward<Args>(args)...));
}

/// Throws for bad input.
template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> message, Args&&... args) {
  fail(Error::Kind::bad_input, message, std::forward<Args>(args)...);
}

/// A size for people: "1.25 GB".
inline std::string readable_bytes(double bytes) {
  for (const char* unit : {"bytes", "kB", "MB", "GB", "TB"}) {
    if (bytes < 999.5) return fmt::format("{:.3g} {}", bytes, unit);
    bytes /= 1000;
  }
  return fmt::format("{:.3g} PB", bytes);
}

}  // namespace krait::detail
