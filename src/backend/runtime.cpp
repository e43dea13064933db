#include "backend/runtime.hpp"

#include <cstdio>

#include <fmt/core.h>

namespace krait::detail {

void Runtime::print(std::string_view text) const {
  if (communicator->rank() != 0) return;
  if (progress) progress->clear();
  fmt::print("{}", text);
  static_cast<void>(std::fflush(stdout));  // so that a monitor shows through a pipe
}

void Runtime::warn(std::string_view line) const {
  if (communicator->rank() == 0) fmt::print(stderr, "warning: {}\n", line);
}

}  // namespace krait::detail
