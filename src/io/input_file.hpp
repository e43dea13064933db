#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/errors.hpp"
#include "core/progress.hpp"

namespace krait::detail {

/// Where a file's bytes come from.
struct ByteSource {
  std::string name;  // for messages

  /// Fills all of the room, but at the end. Returns how much that was.
  std::function<std::size_t(std::span<char> room)> read;

  double stored_bytes = 0;  // 0 if it is not known

  /// Passes over bytes without reading them. False if the file ends first. Empty if it can't.
  std::function<bool(double count)> seek = {};
};

/// The bytes at `path`, without their gzip compression if they have any.
ByteSource open_bytes(const std::filesystem::path& path, const std::string& name);

/// A file that is read once from start to end. What it returns is valid until the next call.
class InputFile {
 public:
  InputFile(ByteSource source, ProgressLine* progress);

  /// The next bytes; fewer only at the end of the file.
  std::string_view peek(std::size_t count) {
    if (unread_.size() < count) refill(count);
    return unread_.substr(0, count);
  }

  std::string_view take(std::size_t count) {
    const std::string_view bytes = peek(count);
    unread_.remove_prefix(bytes.size());
    return bytes;
  }

  /// False if the file ends first.
  bool skip(double count);

  /// Throws if the file is seen to be cut within the last number of this line.
  std::optional<std::string_view> next_line();

  /// Whether the last line taken ends the file in a number of which digits may be lost.
  bool may_be_cut() const { return may_be_cut_; }

  [[noreturn]] void fail_as_cut() const {
    fail(
        "the file ends within a number, and so seems cut short. If it is whole, end its last line");
  }

  /// Reads a gzipped file to its end, where its checksum is.
  void verify_checksum();

  /// Its size on disk; 0 for a pipe.
  double stored_bytes() const { return source_.stored_bytes; }

  /// Throws an Error that names the file, and the last line taken if there was one.
  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) const {
    detail::fail(Error::Kind::file, "{}{}: {}", source_.name,
                 line_ > 0 ? fmt::format(", line {}", line_) : "",
                 fmt::format(message, std::forward<Args>(args)...));
  }

 private:
  static constexpr std::size_t first_stride = 4096;

  /// Reads on until that many bytes are unread, if the buffer holds them.
  void refill(std::size_t count);

  /// Where the lines `before` have a fixed format, they show whether a last `line` is whole.
  void check_unended(std::string_view line, std::string_view before);

  ByteSource source_;
  double bytes_read_ = 0;
  Progress progress_;
  std::vector<char> buffer_;
  std::ptrdiff_t filled_ = 0;
  std::string_view unread_;            // the end of what is filled
  std::size_t stride_ = first_stride;  // it doubles, so that little is read beyond what is taken
  std::int64_t line_ = 0;
  bool may_be_cut_ = false;
};

}  // namespace krait::detail
