#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/input_file.hpp"

namespace krait::detail {

/// A tar archive, gzipped or not, as the SuiteSparse Matrix Collection makes them: NAME/NAME.mtx is
/// the matrix, and NAME/NAME_b.mtx and others go with it.
class Archive {
 public:
  static bool starts(InputFile& file) { return file.peek(262).ends_with("ustar"); }

  /// Reads through it, and throws unless one member stands out as the matrix.
  Archive(std::filesystem::path path, std::string name);

  /// The matrix, or with a `suffix` such as _b, that member.
  bool has(std::string_view suffix) const { return find(suffix).has_value(); }
  ByteSource open(std::string_view suffix) const;

 private:
  std::optional<std::filesystem::path> find(std::string_view suffix) const;

  std::filesystem::path path_;
  std::string name_;
  std::vector<std::filesystem::path> members_;
  std::filesystem::path matrix_;
};

}  // namespace krait::detail
