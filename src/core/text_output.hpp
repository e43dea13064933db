#pragma once

#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace krait::detail {

/// Standard output, and the files that monitors write to as a run goes. Options that name the same
/// file share it.
class TextOutput {
 public:
  /// Throws if the file can't be written. It is emptied only the first time that it is named.
  void begin(const std::filesystem::path& file, bool empties);

  /// To a file that has been begun, or with none to standard output. A failure is kept for
  /// require_written(), so that no rank leaves a solve alone.
  void write(const std::filesystem::path& file, std::string_view text);

  void require_written() const;

 private:
  std::map<std::filesystem::path, std::shared_ptr<std::FILE>> files_;
  std::string failure_;
};

}  // namespace krait::detail
