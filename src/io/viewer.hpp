#pragma once

#include <filesystem>
#include <string_view>

#include "backend/runtime.hpp"

namespace krait::detail {

/// An option such as -ksp_monitor: on or off, or in PETSc's form ascii:FILE:FORMAT:append, of which
/// any part may be left out.
class Viewer {
 public:
  /// Opens the file now, so that no long run is lost to a bad name. All ranks must call it.
  Viewer(const Runtime& runtime, const Options& options, std::string_view name,
         std::string_view help);

  explicit operator bool() const { return is_on_; }

  /// Whether the reason of such a solve is to be printed. The format `failed` leaves out successes.
  bool shows_reason(bool converged) const { return is_on_ && !(converged && only_failures_); }

  void print(const Runtime& runtime, std::string_view text) const {
    if (is_on_) runtime.print(text, file_);
  }

 private:
  bool is_on_ = false;
  bool only_failures_ = false;
  std::filesystem::path file_;  // empty for standard output
};

}  // namespace krait::detail
