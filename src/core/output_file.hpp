#pragma once

#include <filesystem>
#include <memory>
#include <string_view>
#include <system_error>

struct gzFile_s;

namespace krait::detail {

/// A file that appears whole or not at all: it is written beside its place, and renamed by
/// commit().
/// It is gzipped if its name ends in .gz.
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
  struct Close {
    void operator()(gzFile_s* file) const;
  };

  std::filesystem::path path_;
  std::filesystem::path draft_;  // empty for a pipe or a device, which is written in place
  std::unique_ptr<gzFile_s, Close> file_;
  std::error_code failure_;
};

}  // namespace krait::detail
