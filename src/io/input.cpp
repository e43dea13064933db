#include "io/input.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <fstream>
#include <system_error>
#include <utility>

#include "core/option_layers.hpp"
#include "core/text.hpp"
#include "io/archive.hpp"

namespace krait::detail {
namespace {

/// Only the first rank has standard input, and a file may have to be read twice.
std::shared_ptr<std::FILE> copy_standard_input(Communicator& ranks) {
  const auto close = [](std::FILE* file) {
    if (file != nullptr) static_cast<void>(std::fclose(file));
  };
  // NOLINTNEXTLINE(clang-analyzer-unix.Stream): the pointer closes it
  const std::shared_ptr<std::FILE> copy(std::tmpfile(), close);
  int cause = copy ? 0 : errno;
  while (true) {
    std::string piece(1 << 22, '\0');
    piece.resize(ranks.rank() == 0 ? std::fread(piece.data(), 1, piece.size(), stdin) : 0);
    if (ranks.rank() == 0 && std::ferror(stdin) != 0) cause = errno;
    piece = ranks.broadcast(std::move(piece), 0);
    if (piece.empty()) break;
    if (cause == 0 && (std::fwrite(piece.data(), 1, piece.size(), copy.get()) != piece.size() ||
                       std::fflush(copy.get()) != 0))
      cause = errno;
  }
  ranks.share_errors([&] {
    if (cause == 0) return;
    fail(Error::Kind::file, "standard input: can't be copied to a temporary file: {}",
         std::generic_category().message(cause));
  });
  return copy;
}

std::optional<StoredScalar> read_file_scalar(const Options& options) {
  const std::string letter =
      options.choice("-file_scalar", "auto", "The scalar in PETSc files; auto is d or z",
                     {"auto", "s", "d", "c", "z"});
  if (letter == "auto") return std::nullopt;
  return StoredScalar{.is_complex = letter == "c" || letter == "z",
                      .is_single = letter == "s" || letter == "c"};
}

/// The file that PETSc writes beside its own.
std::filesystem::path info_file_of(std::filesystem::path path) {
  std::error_code missing;
  if (!std::filesystem::exists(path.string() + ".info", missing) && path.extension() == ".gz")
    path.replace_extension();
  return path += ".info";
}

}  // namespace

std::vector<std::filesystem::path> files_of_input(const std::filesystem::path& path) {
  if (path == "-") return {"/dev/stdin"};
  std::vector<std::filesystem::path> files = hypre_parts(path);
  files.insert(files.end(), {path, info_file_of(path)});
  return files;
}

NamedInput::NamedInput(Runtime& runtime, const std::filesystem::path& path)
    : runtime_(&runtime),
      name_(path.string()),
      path_(path),
      scalar_(read_file_scalar(runtime.options)) {
  if (path != "-") return;
  if (!runtime.standard_input) runtime.standard_input = copy_standard_input(*runtime.communicator);
  name_ = "standard input";
  path_ = fmt::format("/dev/fd/{}", fileno(runtime.standard_input.get()));
}

std::unique_ptr<InputFile> NamedInput::open_file(ByteSource source) const {
  return std::make_unique<InputFile>(std::move(source), runtime_->progress.get());
}

auto NamedInput::with_reader(std::unique_ptr<InputFile> file, StoredScalar scalar) -> Opened {
  file->take(byte_order_mark_size(file->peek(3)));
  std::unique_ptr<Reader> reader = petsc_reader(*file, scalar);
  if (!reader) reader = matrix_market_reader(*file);
  if (!reader) reader = harwell_boeing_reader(*file);
  if (!reader) reader = columns_reader(*file);
  return {std::move(file), std::move(reader)};
}

auto NamedInput::open_as(std::string_view suffix, StoredScalar scalar) const -> Opened {
  if (const std::vector<std::filesystem::path> parts = hypre_parts(path_); !parts.empty()) {
    return {open_file(open_bytes(parts.front(), name_)),
            hypre_reader(parts, runtime_->progress.get())};
  }
  std::unique_ptr<InputFile> file = open_file(open_bytes(path_, name_));
  if (Archive::starts(*file)) file = open_file(Archive(path_, name_).open(suffix));
  return with_reader(std::move(file), scalar);
}

auto NamedInput::open(std::string_view suffix, StoredScalar wanted) const -> Opened {
  if (scalar_) return open_as(suffix, *scalar_);
  // A pipe can't be looked at first, and is taken to have what the caller does.
  if (!wanted.is_complex || !can_be_read_twice())
    return open_as(suffix, {.is_complex = wanted.is_complex});

  const FileContents found = open_as(suffix, {}).reader->contents();
  if (wanted.is_single && found.is_petsc_binary && !found.is_complex &&
      !OptionLayers::peek(runtime_->options, "-file_scalar")) {
    fail(Error::Kind::file,
         "{}: this PETSc file may hold complex numbers of single precision, or reals of double "
         "precision. Give -file_scalar c for the first, or -file_scalar auto for the second",
         name_);
  }
  return open_as(suffix, {.is_complex = found.is_complex});
}

void NamedInput::finish(InputFile& file) const {
  file.verify_checksum();
  if (!file.may_be_cut()) return;
  runtime_->warn(fmt::format(
      "{} ends without a line break, so its last number may have been cut short", name_));
}

FileContents NamedInput::contents() const {
  if (!hypre_parts(path_).empty()) return open_as("", {}).reader->contents();
  const auto contents_of = [&](std::unique_ptr<InputFile> file) {
    FileContents found =
        with_reader(std::move(file), scalar_.value_or(StoredScalar{})).reader->contents();
    if (found.is_petsc_binary && scalar_) found.is_complex = scalar_->is_complex;
    return found;
  };
  std::unique_ptr<InputFile> file = open_file(open_bytes(path_, name_));
  if (!Archive::starts(*file)) return contents_of(std::move(file));

  const Archive archive(path_, name_);
  FileContents found{.is_complex = contents_of(open_file(archive.open(""))).is_complex};
  if (!archive.has("_b")) return found;
  found.is_complex = found.is_complex || contents_of(open_file(archive.open("_b"))).is_complex;
  found.vectors_after_matrix = 1;
  return found;
}

int NamedInput::block_size(std::string_view option) const {
  std::ifstream file(info_file_of(path_));
  // The first is that of the file's first object. PETSc puts that object's prefix after the dash.
  for (std::string word; file >> word;) {
    if (int size = 0; word.starts_with('-') && word.ends_with(option.substr(1)) && file >> size)
      return std::max(size, 0);
  }
  return 0;
}

}  // namespace krait::detail
