#include "backend/runtime.hpp"

#include <cstdio>

#include <fmt/core.h>

namespace krait::detail {

void Runtime::print(std::string_view text, const std::filesystem::path& file) const {
  if (communicator->rank() != 0) return;
  if (progress) progress->clear();
  output->write(file, text);
}

void Runtime::warn(std::string_view line) const {
  if (communicator->rank() == 0) fmt::print(stderr, "warning: {}\n", line);
}

}  // namespace krait::detail
