#include "core/progress.hpp"

#include <cstdio>
#include <utility>

#include <fmt/core.h>

namespace krait::detail {

// "\r" goes to the start of the line, and "\033[K" erases the rest.

void ProgressLine::show(std::string_view text) {
  fmt::print(stderr, "\r{}\033[K", text);
  showing_ = true;
}

void ProgressLine::clear() noexcept {
  if (std::exchange(showing_, false)) static_cast<void>(std::fputs("\r\033[K", stderr));
}

}  // namespace krait::detail
