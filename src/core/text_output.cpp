#include "core/text_output.hpp"

#include <cerrno>
#include <system_error>

namespace krait::detail {
namespace {

std::string failure_to_write(const std::filesystem::path& file) {
  const std::string cause = std::generic_category().message(errno);
  if (file.empty()) return "can't write to standard output: " + cause;
  return fmt::format("can't write '{}': {}", file.string(), cause);
}

}  // namespace

void TextOutput::begin(const std::filesystem::path& file, bool empties) {
  if (files_.contains(file)) return;
  std::FILE* const opened = std::fopen(file.c_str(), "ae");  // the solvers of blocks share it
  if (opened == nullptr) throw Error(Error::Kind::file, failure_to_write(file));
  files_[file].reset(opened, std::fclose);
  std::error_code is_a_stream;  // NOLINT(clang-analyzer-unix.Stream): the map closes it
  if (empties) std::filesystem::resize_file(file, 0, is_a_stream);
}

void TextOutput::write(const std::filesystem::path& file, std::string_view text) {
  std::FILE* const stream = file.empty() ? stdout : files_.at(file).get();
  // It is flushed so that a monitor shows through a pipe.
  const bool is_whole =
      std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
  if (!is_whole && failure_.empty()) failure_ = failure_to_write(file);
}

void TextOutput::require_written() const {
  if (!failure_.empty()) throw Error(Error::Kind::file, failure_);
}

}  // namespace krait::detail
