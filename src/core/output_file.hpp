#pragma once

#include <filesystem>
#include <fstream>
#include <string_view>

namespace krait::detail {

/// A file that appears whole or not at all: it is written beside its place, and renamed by
/// commit().
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  static void require_writable(const std::filesystem::path& path);

  /// A failure to write is reported by commit().
  void write(std::string_view bytes);
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path draft_;  // empty for a pipe or a device, which is written in place
  std::ofstream stream_;
};

}  // namespace krait::detail
