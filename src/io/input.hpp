#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backend/runtime.hpp"
#include "io/readers.hpp"

namespace krait::detail {

/// The files that reading `path` takes data from.
std::vector<std::filesystem::path> files_of_input(const std::filesystem::path& path);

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

  /// What `work` reads from the open file, for scalars of type T. Of an archive, it opens the
  /// member with that `suffix`.
  template <class T, class Work>
  Entries read(std::string_view suffix, const Work& work) const {
    const Opened opened = open(suffix, {.is_complex = is_complex<T>, .is_single = is_single<T>});
    Entries entries = work(*opened.file, *opened.reader);
    finish(*opened.file);
    return entries;
  }

  /// That in the .info file that PETSc writes beside its own, under this option. 0 if there is
  /// none.
  int block_size(std::string_view option) const;

  const std::string& name() const { return name_; }

 private:
  /// An open file, with the reader of its format.
  struct Opened {
    std::unique_ptr<InputFile> file;
    std::unique_ptr<Reader> reader;
  };

  std::unique_ptr<InputFile> open_file(ByteSource source) const;
  static Opened with_reader(std::unique_ptr<InputFile> file, StoredScalar scalar);
  Opened open_as(std::string_view suffix, StoredScalar scalar) const;
  Opened open(std::string_view suffix, StoredScalar wanted) const;
  void finish(InputFile& file) const;

  const Runtime* runtime_;
  std::string name_;
  std::filesystem::path path_;
  std::optional<StoredScalar> scalar_;  // from -file_scalar
};

/// The files NAME.00000, NAME.00001, ... of a matrix or vector in hypre's IJ format, one for each
/// rank that wrote it. `path` is one of them, or NAME. Empty for a file of another format.
std::vector<std::filesystem::path> hypre_parts(const std::filesystem::path& path);

}  // namespace krait::detail
