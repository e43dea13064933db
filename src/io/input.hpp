#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "backend/runtime.hpp"
#include "io/readers.hpp"

namespace krait::detail {

/// A file that the user has named, in whatever format it is.
class NamedInput {
 public:
  /// All ranks must call it, since the first passes standard input on to the others. Each then
  /// calls the other functions by itself.
  NamedInput(Runtime& runtime, const std::filesystem::path& path);

  bool can_be_read_twice() const {
    std::error_code missing;
    return is_regular_file(path_, missing);
  }

  FileContents contents() const;

  /// An open file, with the reader of its format.
  struct Opened {
    std::unique_ptr<InputFile> file;
    std::unique_ptr<Reader> reader;
  };

  /// Of an archive, it opens the member with that `suffix`. Only a caller that `takes_complex`
  /// values has a PETSc file looked at for them first.
  Opened open(std::string_view suffix, bool takes_complex) const;

  /// That in the .info file that PETSc writes beside its own, under this option. 0 if there is
  /// none.
  int block_size(std::string_view option) const;

  const std::string& name() const { return name_; }

 private:
  std::unique_ptr<InputFile> open_file(ByteSource source) const;
  static Opened with_reader(std::unique_ptr<InputFile> file, StoredScalar scalar);
  Opened open_as(std::string_view suffix, StoredScalar scalar) const;

  ProgressLine* progress_;
  std::string name_;
  std::filesystem::path path_;
  std::optional<StoredScalar> scalar_;  // from -file_scalar
};

}  // namespace krait::detail
