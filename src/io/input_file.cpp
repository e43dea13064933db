#include "io/input_file.hpp"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace krait::detail {
namespace {

constexpr std::size_t buffer_bytes = 1 << 20;  // and so the longest line

std::string system_cause() { return std::generic_category().message(errno); }

}  // namespace

void InputFile::Close::operator()(gzFile_s* file) const { gzclose(file); }

InputFile::InputFile(std::filesystem::path path, ProgressLine* progress)
    : path_(std::move(path)), file_(gzopen(path_.c_str(), "rb")), progress_(progress) {
  if (!file_) fail("can't be opened: {}", system_cause());
  buffer_.resize(buffer_bytes);
}

double InputFile::stored_bytes() const {
  std::error_code has_no_size;
  const std::uintmax_t bytes = std::filesystem::file_size(path_, has_no_size);
  return has_no_size ? 0 : static_cast<double>(bytes);
}

void InputFile::refill() {
  const std::size_t kept = unread_.size();
  std::shift_left(buffer_.begin(), buffer_.begin() + filled_, filled_ - std::ssize(unread_));
  const int got = gzread(file_.get(), buffer_.data() + kept, buffer_bytes - kept);
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) fail("can't be read: {}", system_cause());
  if (got < 0 || status != Z_OK) fail("its gzip data is damaged or cut short");
  unread_ = {buffer_.data(), kept + got};
  filled_ = std::ssize(unread_);
  progress_.update([&] {
    return fmt::format("Reading: {}", readable_bytes(static_cast<double>(gzoffset(file_.get()))));
  });
}

std::optional<std::string_view> InputFile::next_line() {
  std::size_t end = unread_.find('\n');
  if (end == std::string_view::npos) {
    refill();
    if (unread_.empty()) return std::nullopt;
    end = std::min(unread_.find('\n'), unread_.size());
  }
  ++line_;
  if (end == buffer_bytes) fail("the line is longer than {} bytes", buffer_bytes);
  const std::string_view line = unread_.substr(0, end);
  unread_.remove_prefix(std::min(end + 1, unread_.size()));
  return line;
}

}  // namespace krait::detail
