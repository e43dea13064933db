#include "core/output_file.hpp"

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "core/errors.hpp"

namespace krait::detail {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const fs::path& path,
                                std::error_code cause = {errno, std::generic_category()}) {
  fail(Error::Kind::file, "can't write '{}': {}", path.string(), cause.message());
}

bool is_pipe_or_device(const fs::path& path) {
  std::error_code missing;
  return fs::is_other(path, missing);
}

}  // namespace

OutputFile::OutputFile(fs::path path) : path_(std::move(path)) {
  std::error_code missing;
  if (fs::is_directory(path_, missing)) {
    fail_to_write(path_, std::make_error_code(std::errc::is_a_directory));
  }
  if (!is_pipe_or_device(path_)) {
    if (fs::is_regular_file(path_, missing)) path_ = fs::canonical(path_);  // keeps a link a link
    draft_ = path_.parent_path() / fmt::format(".krait-{:08x}.part", std::random_device{}());
  }
  stream_.open(draft_.empty() ? path_ : draft_, std::ios::binary);
  if (!stream_) fail_to_write(path_);
}

OutputFile::~OutputFile() {
  std::error_code already_gone;
  if (!draft_.empty()) fs::remove(draft_, already_gone);
}

void OutputFile::require_writable(const fs::path& path) {
  if (!is_pipe_or_device(path)) const OutputFile trial(path);
}

void OutputFile::write(std::string_view bytes) { stream_ << bytes; }

void OutputFile::commit() {
  stream_.close();
  if (!stream_) fail_to_write(path_);
  std::error_code cause;
  if (!draft_.empty()) fs::rename(draft_, path_, cause);
  if (cause) fail_to_write(path_, cause);
}

}  // namespace krait::detail
