#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>

struct archive;

namespace krait::detail {

/// The members of a tar file in turn, through libarchive.
class TarFile {
 public:
  /// `name` is for messages.
  TarFile(const std::filesystem::path& path, std::string name);

  /// Moves on to the next plain file, and returns its name.
  std::optional<std::string> next_member();

  /// Fills all of the room, but at the member's end. Returns how much that was.
  std::size_t read(std::span<char> room);

 private:
  [[noreturn]] void fail_as_damaged() const;

  std::string name_;
  std::shared_ptr<archive> archive_;
};

}  // namespace krait::detail
