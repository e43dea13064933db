#include "core/output_file.hpp"

#include <zlib.h>

#include <cerrno>
#include <random>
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

/// /dev/stdout may lead to a plain file, which holds other output and must not be replaced.
bool is_stream(const fs::path& path) {
  std::error_code missing;
  return fs::is_other(path, missing) || path.parent_path() == "/dev" ||
         path.parent_path() == "/dev/fd";
}

}  // namespace

void OutputFile::Close::operator()(gzFile_s* file) const { gzclose(file); }

OutputFile::OutputFile(fs::path path) : path_(std::move(path)) {
  std::string mode = path_.extension() == ".gz" ? "" : "T";  // T leaves out the compression
  std::error_code missing;
  if (fs::is_directory(path_, missing)) {
    fail_to_write(path_, std::make_error_code(std::errc::is_a_directory));
  }
  if (!is_stream(path_)) {
    if (fs::is_regular_file(path_, missing)) path_ = fs::canonical(path_);  // keeps a link a link
    draft_ = path_.parent_path() / fmt::format(".krait-{:08x}.part", std::random_device{}());
  }
  mode += draft_.empty() ? "ab" : "wb";
  file_.reset(gzopen((draft_.empty() ? path_ : draft_).c_str(), mode.c_str()));
  if (!file_) fail_to_write(path_, last_cause());
  if (!draft_.empty() && fs::exists(path_, missing)) {
    fs::permissions(draft_, fs::status(path_).permissions(), missing);
  }
}

OutputFile::~OutputFile() {
  std::error_code already_gone;
  if (!draft_.empty()) fs::remove(draft_, already_gone);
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
  if (!failure_ && !draft_.empty()) fs::rename(draft_, path_, failure_);
  if (failure_) fail_to_write(path_, failure_);
}

}  // namespace krait::detail
