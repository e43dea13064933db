#include "io/input_file.hpp"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <memory>
#include <system_error>

namespace krait::detail {
namespace {

constexpr std::size_t buffer_bytes = 1 << 20;  // and so the longest line

std::string system_cause() { return std::generic_category().message(errno); }

/// Takes the last line off `text`. Returns how many characters follow the point of its last word.
std::size_t take_last_fraction(std::string_view& text) {
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  const std::size_t mark = text.find_last_of(". \t,\n");
  const bool has_point = mark != std::string_view::npos && text[mark] == '.';
  const std::size_t length = has_point ? text.size() - mark - 1 : 0;
  text = text.substr(0, text.rfind('\n') + 1);
  return length;
}

}  // namespace

ByteSource open_bytes(const std::filesystem::path& path, const std::string& name) {
  const std::shared_ptr<gzFile_s> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) fail(Error::Kind::file, "{}: can't be opened: {}", name, system_cause());
  const auto read = [file, name](std::span<char> room) {
    const int got = gzread(file.get(), room.data(), room.size());
    int status = Z_OK;
    gzerror(file.get(), &status);
    if (status == Z_ERRNO) fail(Error::Kind::file, "{}: can't be read: {}", name, system_cause());
    if (got < 0 || status != Z_OK)
      fail(Error::Kind::file, "{}: its gzip data is damaged or cut short", name);
    return static_cast<std::size_t>(got);
  };
  std::error_code has_no_size;
  const std::uintmax_t bytes = std::filesystem::file_size(path, has_no_size);
  if (has_no_size) return {.name = name, .read = read};
  ByteSource source{.name = name, .read = read, .stored_bytes = static_cast<double>(bytes)};
  if (gzdirect(file.get()) == 0) return source;
  source.seek = [file, name, size = source.stored_bytes](double count) {
    const double left = size - static_cast<double>(gztell(file.get()));
    if (gzseek(file.get(), static_cast<z_off_t>(std::min(count, left)), SEEK_CUR) < 0)
      fail(Error::Kind::file, "{}: can't be read: {}", name, system_cause());
    return count <= left;
  };
  return source;
}

InputFile::InputFile(ByteSource source, ProgressLine* progress)
    : source_(std::move(source)), progress_(progress), buffer_(buffer_bytes) {}

void InputFile::refill(std::size_t count) {
  const std::size_t kept = unread_.size();
  std::shift_left(buffer_.begin(), buffer_.begin() + filled_, filled_ - std::ssize(unread_));
  const std::size_t wanted = std::min(std::max(count, stride_), buffer_bytes - kept);
  const std::size_t got = source_.read(std::span(buffer_).subspan(kept, wanted));
  stride_ = std::min(2 * stride_, buffer_bytes);
  unread_ = {buffer_.data(), kept + got};
  filled_ = std::ssize(unread_);
  bytes_read_ += static_cast<double>(got);
  progress_.update([&] { return fmt::format("Reading: {}", readable_bytes(bytes_read_)); });
}

bool InputFile::skip(double count) {
  if (const double beyond = count - static_cast<double>(unread_.size());
      source_.seek && beyond > 0) {
    unread_.remove_prefix(unread_.size());
    stride_ = first_stride;
    return source_.seek(beyond);
  }
  while (count > 0) {
    const std::size_t taken =
        take(static_cast<std::size_t>(std::min<double>(count, buffer_bytes))).size();
    if (taken == 0) return false;
    count -= static_cast<double>(taken);
  }
  return true;
}

std::optional<std::string_view> InputFile::next_line() {
  std::size_t end = unread_.find('\n');
  ++line_;
  if (end == std::string_view::npos) {
    const auto taken = buffer_.begin() + (filled_ - std::ssize(unread_));
    const std::string before(taken - std::min<std::ptrdiff_t>(taken - buffer_.begin(), 512), taken);
    refill(buffer_bytes);
    if (unread_.empty()) {
      --line_;
      return std::nullopt;
    }
    end = std::min(unread_.find('\n'), unread_.size());
    if (end == buffer_bytes) fail("the line is longer than {} bytes", buffer_bytes);
    if (end == unread_.size()) check_unended(unread_, before);
  }
  const std::string_view line = unread_.substr(0, end);
  unread_.remove_prefix(std::min(end + 1, unread_.size()));
  return line;
}

void InputFile::check_unended(std::string_view line, std::string_view before) {
  if (line.find_first_of("%#") != std::string_view::npos ||
      line.find_last_not_of(" \t\r") != line.size() - 1)
    return;
  const std::size_t usual = take_last_fraction(before);
  const bool has_fixed_format = usual >= 4 && take_last_fraction(before) == usual;
  if (has_fixed_format && take_last_fraction(line) < usual) fail_as_cut();
  may_be_cut_ = !has_fixed_format;
}

void InputFile::verify_checksum() {
  if (source_.stored_bytes > 0 && !source_.seek) skip(std::numeric_limits<double>::infinity());
}

}  // namespace krait::detail
