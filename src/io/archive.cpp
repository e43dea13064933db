#include "io/archive.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/tar_file.hpp"

namespace krait::detail {
namespace {

bool is_named_as_its_folder(const std::filesystem::path& member) {
  return member.stem() == member.parent_path().filename();
}

bool may_be_a_matrix(const std::filesystem::path& member) {
  const std::string stem = member.stem();
  return !stem.ends_with("_b") && !stem.ends_with("_x") && !stem.ends_with("_coord") &&
         !stem.starts_with("README");
}

/// libarchive takes a file that is cut between two members for whole, and does not test gzip's
/// checksum. zlib does so at the end of the file.
void require_whole(InputFile file) {
  bool ends_in_zeros = false;
  while (!file.peek(1).empty())
    ends_in_zeros = file.take(512).find_first_not_of('\0') == std::string_view::npos;
  if (!ends_in_zeros) file.fail("the archive is cut short: it does not end in a block of zeros");
}

}  // namespace

Archive::Archive(std::filesystem::path path, std::string name)
    : path_(std::move(path)), name_(std::move(name)) {
  std::error_code missing;
  if (!is_regular_file(path_, missing)) {
    fail(Error::Kind::file,
         "{}: an archive can't be read from a pipe. Give it as a file, or as - on standard input",
         name_);
  }
  require_whole(InputFile(open_bytes(path_, name_), nullptr));
  for (TarFile tar(path_, name_); const std::optional<std::string> member = tar.next_member();) {
    // macOS adds a hidden twin of each file.
    if (!std::filesystem::path(*member).filename().string().starts_with('.'))
      members_.emplace_back(*member);
  }
  for (const auto fits : {is_named_as_its_folder, may_be_a_matrix}) {
    if (std::ranges::count_if(members_, fits) != 1) continue;
    matrix_ = *std::ranges::find_if(members_, fits);
    return;
  }
  const std::vector<std::string> names(
      members_.begin(), members_.begin() + std::min<std::ptrdiff_t>(std::ssize(members_), 10));
  fail(Error::Kind::file,
       "{}: it is not clear which of the archive's {} files is the matrix. Unpack it, and name one "
       "of: {}",
       name_, members_.size(), fmt::join(names, ", "));
}

std::optional<std::filesystem::path> Archive::find(std::string_view suffix) const {
  if (suffix.empty()) return matrix_;
  const std::string stem = matrix_.stem().string().append(suffix);
  const auto found =
      std::ranges::find_if(members_, [&](const auto& member) { return member.stem() == stem; });
  return found != members_.end() ? std::optional(*found) : std::nullopt;
}

ByteSource Archive::open(std::string_view suffix) const {
  const std::optional<std::filesystem::path> wanted = find(suffix);
  const auto tar = std::make_shared<TarFile>(path_, name_);
  while (const std::optional<std::string> member = wanted ? tar->next_member() : std::nullopt) {
    if (*member != wanted) continue;
    return {.name = fmt::format("{}, member {}", name_, *member),
            .read = [tar](std::span<char> room) { return tar->read(room); }};
  }
  fail(Error::Kind::file, "{}: the archive has no file named {}{}", name_, matrix_.stem().string(),
       suffix);
}

}  // namespace krait::detail
