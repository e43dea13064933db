#pragma once

#include <filesystem>
#include <memory>
#include <string_view>
#include <system_error>

#include "core/draft.hpp"

struct gzFile_s;

namespace krait::detail {

/// A file that appears whole or not at all: it is written beside its place, and renamed by
/// commit(). It is gzipped if its name ends in .gz. The name - stands for standard output.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);

  /// Whether it is a pipe, a device or an open descriptor, of which writing replaces nothing.
  static bool is_stream(const std::filesystem::path& path);

  static void require_writable(const std::filesystem::path& path);

  /// A failure to write is reported by commit().
  void write(std::string_view bytes);
  void commit();

 private:
  struct Close {
    void operator()(gzFile_s* file) const;
  };

  std::filesystem::path path_;
  std::unique_ptr<Draft> draft_;  // null for a pipe or a device, which is written in place
  std::unique_ptr<gzFile_s, Close> file_;
  std::error_code failure_;
};

}  // namespace krait::detail
