#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/errors.hpp"
#include "core/progress.hpp"

struct gzFile_s;

namespace krait::detail {

/// A file, gzipped or not, that is read once from start to end. What it returns is valid until the
/// next call.
class InputFile {
 public:
  InputFile(std::filesystem::path path, ProgressLine* progress);

  /// The next bytes; fewer only at the end of the file.
  std::string_view peek(std::size_t count) {
    if (unread_.size() < count) refill();
    return unread_.substr(0, count);
  }

  std::string_view take(std::size_t count) {
    const std::string_view bytes = peek(count);
    unread_.remove_prefix(bytes.size());
    return bytes;
  }

  std::optional<std::string_view> next_line();

  /// Its size on disk; 0 for a pipe.
  double stored_bytes() const;

  /// Throws an Error that names the file, and the last line taken if there was one.
  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) const {
    detail::fail(Error::Kind::file, "{}{}: {}", path_.string(),
                 line_ > 0 ? fmt::format(", line {}", line_) : "",
                 fmt::format(message, std::forward<Args>(args)...));
  }

 private:
  struct Close {
    void operator()(gzFile_s* file) const;
  };

  void refill();

  std::filesystem::path path_;
  std::unique_ptr<gzFile_s, Close> file_;
  Progress progress_;
  std::vector<char> buffer_;
  std::ptrdiff_t filled_ = 0;
  std::string_view unread_;  // the end of what is filled
  std::int64_t line_ = 0;
};

}  // namespace krait::detail
