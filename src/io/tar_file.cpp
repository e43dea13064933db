// libarchive is loaded on first use: with all that it needs, it would slow the start of every
// program.

#include "io/tar_file.hpp"

#ifdef KRAIT_WITH_LIBARCHIVE
#include <archive.h>
#include <archive_entry.h>
#endif

#include <utility>

#include "core/errors.hpp"
#include "core/shared_library.hpp"

namespace krait::detail {

#ifdef KRAIT_WITH_LIBARCHIVE
namespace {

const SharedLibrary& libarchive() {
  static const SharedLibrary library("libarchive.so.13", Error::Kind::file);
  if (library == nullptr) {
    fail(Error::Kind::file,
         "reading an archive needs libarchive: {}. Install that, or unpack the archive",
         library.failure());
  }
  return library;
}

#define KRAIT_LIBARCHIVE(name) libarchive().function<decltype(name)>(#name)

}  // namespace

TarFile::TarFile(const std::filesystem::path& path, std::string name)
    : name_(std::move(name)),
      archive_(KRAIT_LIBARCHIVE(archive_read_new)(), KRAIT_LIBARCHIVE(archive_read_free)) {
  KRAIT_LIBARCHIVE(archive_read_support_filter_gzip)(archive_.get());
  KRAIT_LIBARCHIVE(archive_read_support_format_tar)(archive_.get());
  if (KRAIT_LIBARCHIVE(archive_read_open_filename)(archive_.get(), path.c_str(), 1 << 16) !=
      ARCHIVE_OK)
    fail_as_damaged();
}

std::optional<std::string> TarFile::next_member() {
  for (archive_entry* entry = nullptr;;) {  // NOLINT(misc-const-correctness): libarchive sets it
    const int status = KRAIT_LIBARCHIVE(archive_read_next_header)(archive_.get(), &entry);
    if (status == ARCHIVE_EOF) return std::nullopt;
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) fail_as_damaged();
    const char* const member = KRAIT_LIBARCHIVE(archive_entry_pathname)(entry);
    if (member != nullptr && KRAIT_LIBARCHIVE(archive_entry_filetype)(entry) == AE_IFREG)
      return member;
  }
}

std::size_t TarFile::read(std::span<char> room) {
  const la_ssize_t got =
      KRAIT_LIBARCHIVE(archive_read_data)(archive_.get(), room.data(), room.size());
  if (got < 0) fail_as_damaged();
  return got;
}

void TarFile::fail_as_damaged() const {
  const char* const cause = KRAIT_LIBARCHIVE(archive_error_string)(archive_.get());
  fail(Error::Kind::file, "{}: the archive is damaged or cut short: {}", name_,
       cause != nullptr ? cause : "no cause is given");
}
#else
TarFile::TarFile(const std::filesystem::path& /*path*/, std::string name) : name_(std::move(name)) {
  fail(Error::Kind::file, "{}: this Krait was built without libarchive. Unpack the archive", name_);
}

std::optional<std::string> TarFile::next_member() { return std::nullopt; }
std::size_t TarFile::read(std::span<char> /*room*/) { return 0; }
#endif

}  // namespace krait::detail
