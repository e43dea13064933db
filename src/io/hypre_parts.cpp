#include "io/input.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string>
#include <system_error>

#include "io/words.hpp"

namespace krait::detail {
namespace {

namespace fs = std::filesystem;

/// NAME, if `path` is NAME.00012 or NAME.00012.gz.
std::optional<fs::path> stem_of_part(fs::path path) {
  if (path.extension() == ".gz") path.replace_extension();
  const std::string number = path.extension();
  if (number.size() < 6 || number.find_first_not_of("0123456789", 1) != std::string::npos)
    return std::nullopt;
  return path.replace_extension();
}

std::optional<fs::path> find_part(const fs::path& stem, std::size_t number) {
  std::error_code missing;
  for (const char* extension : {"", ".gz"}) {
    fs::path part = fmt::format("{}.{:05}{}", stem.string(), number, extension);
    if (fs::is_regular_file(part, missing)) return part;
  }
  return std::nullopt;
}

/// Programs also number their time steps in this way, so a file's name is not enough. A matrix's
/// part starts with 4 whole numbers and then 3 numbers, and a vector's with a range and its first
/// row.
bool starts_with_ranges(const fs::path& path) {
  InputFile file(open_bytes(path, path.string()), nullptr);
  std::string_view start = file.peek(4096);
  const auto next_line = [&] {
    start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n"), start.size()));
    const std::string_view line = start.substr(0, start.find('\n'));
    start.remove_prefix(line.size());
    return line;
  };
  const std::string_view first = next_line();
  if (first.find_first_not_of("0123456789- \t\r") != std::string_view::npos) return false;
  Words ranges(file, first);
  Words entry(file, next_line());
  if (ranges.count() == 4) return entry.count() != 4;
  return ranges.count() == 2 && (!entry.holds_data() || entry.next("") == ranges.next(""));
}

}  // namespace

std::vector<fs::path> hypre_parts(const fs::path& path) {
  std::error_code missing;
  fs::path stem = path;
  if (fs::exists(path, missing)) {
    const std::optional<fs::path> own = stem_of_part(path);
    if (!own || !fs::is_regular_file(path, missing) || !starts_with_ranges(path)) return {};
    stem = *own;
  }
  std::vector<fs::path> parts;
  while (const std::optional<fs::path> part = find_part(stem, parts.size())) parts.push_back(*part);

  // No part says how many there are, so only a later part shows that one is lost.
  const fs::path folder = stem.has_parent_path() ? stem.parent_path() : ".";
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, missing)) {
    const fs::path name = entry.path().filename();
    if (stem_of_part(name) != stem.filename()) continue;
    const char* const number = name.c_str() + stem.filename().native().size() + 1;
    if (std::strtoull(number, nullptr, 10) < parts.size()) continue;
    fail(Error::Kind::file, "{}: of hypre's IJ files, {} is there, but {}.{:05} is missing",
         path.string(), name.string(), stem.filename().string(), parts.size());
  }
  return parts;
}

}  // namespace krait::detail
