#include "core/output_file.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "core/errors.hpp"

namespace krait::detail {
namespace {

namespace fs = std::filesystem;

std::error_code last_cause() { return {errno, std::generic_category()}; }

[[noreturn]] void fail_to_write(const fs::path& path, std::error_code cause) {
  fail(Error::Kind::file, "can't write '{}': {}", path.string(), cause.message());
}

/// The open descriptor that a name stands for, or -1. Opening it again would give it a position of
/// its own, and other output would then overwrite this.
int descriptor_named(const fs::path& path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  std::error_code missing;
  if (path.parent_path() != "/dev/fd" || !fs::exists(path, missing) || !path.has_filename())
    return -1;
  return static_cast<int>(std::strtol(path.filename().c_str(), nullptr, 10));
}

}  // namespace

bool OutputFile::is_stream(const fs::path& path) {
  std::error_code missing;
  return descriptor_named(path) >= 0 || fs::is_other(path, missing) || path.parent_path() == "/dev";
}

void OutputFile::Close::operator()(gzFile_s* file) const { gzclose(file); }

OutputFile::OutputFile(fs::path path) : path_(std::move(path)) {
  const std::string mode = path_.extension() == ".gz" ? "" : "T";  // T leaves out the compression
  std::error_code missing;
  if (path_ != "-" && fs::is_directory(path_, missing)) {
    fail_to_write(path_, std::make_error_code(std::errc::is_a_directory));
  }
  if (const int descriptor = descriptor_named(path_); descriptor >= 0) {
    static_cast<void>(std::fflush(stdout));
    file_.reset(gzdopen(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), (mode + "wb").c_str()));
  } else if (is_stream(path_)) {
    file_.reset(gzopen(path_.c_str(), (mode + "abe").c_str()));
  } else {
    if (fs::is_regular_file(path_, missing)) path_ = fs::canonical(path_);  // keeps a link a link
    draft_ = std::make_unique<Draft>(path_.parent_path());
    file_.reset(gzopen(draft_->path().c_str(), (mode + "wbe").c_str()));
  }
  if (!file_) fail_to_write(path_, last_cause());
  if (draft_ && fs::exists(path_, missing))
    fs::permissions(draft_->path(), fs::status(path_).permissions(), missing);
}

void OutputFile::require_writable(const fs::path& path) {
  if (!is_stream(path)) const OutputFile trial(path);
}

void OutputFile::write(std::string_view bytes) {
  if (failure_ || bytes.empty()) return;
  if (gzfwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) failure_ = last_cause();
}

void OutputFile::commit() {
  if (gzclose(file_.release()) != Z_OK && !failure_) failure_ = last_cause();
  if (!failure_ && draft_) fs::rename(draft_->path(), path_, failure_);
  if (failure_) fail_to_write(path_, failure_);
}

}  // namespace krait::detail
