#pragma once

#include <filesystem>

namespace krait::detail {

/// The name of a file that is removed with this object. SIGINT, SIGTERM and SIGHUP remove it too,
/// unless the program handles them itself.
class Draft {
 public:
  explicit Draft(const std::filesystem::path& folder);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace krait::detail
