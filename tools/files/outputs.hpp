#pragma once

// The files of -o and its like.

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>

#include "../precision.hpp"
#include "names.hpp"

/// The extension that names the format, in lower case.
inline std::string format_of(const std::filesystem::path& path) {
  std::string extension = (path.extension() == ".gz" ? path.stem() : path).extension();
  for (char& letter : extension)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extension;
}

template <class Object>
void write(const std::filesystem::path& path, const Object& object) {
  if (path.empty()) return;
  format_of(path) == ".bin" ? krait::write_petsc_binary(path, object)
                            : krait::write_matrix_market(path, object);
}

/// A file on standard output must be all that is there, so the rest moves to standard error.
inline void keep_standard_output_for(std::filesystem::path& path) {
  if (path != "-" && path != "/dev/stdout") return;
  static const int own = dup(STDOUT_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  path = fmt::format("/dev/fd/{}", own);
}

/// Refuses, before the solve, a file that can't be written, or whose name promises another format.
/// `in_wheel` names the program, if the Python package has it.
inline void prepare_output(const krait::Context& context, std::string_view option,
                           std::filesystem::path& path, std::string_view in_wheel = {}) {
  if (path.empty()) return;
  const auto is_one_of = [&](std::initializer_list<std::string_view> formats) {
    return std::ranges::count(formats, format_of(path)) > 0;
  };
  const bool is_the_wheels = is_one_of({".mat", ".npy", ".npz"});
  if (is_the_wheels || is_one_of({".csv", ".xlsx", ".h5", ".hdf5", ".rb", ".rua", ".rsa", ".vtk",
                                  ".vts", ".tar", ".tgz", ".zip", ".bz2", ".xz", ".zst"})) {
    std::string why = fmt::format(
        "{} {}: this program writes no {} files. End the name in .mtx for Matrix Market, or in "
        ".bin for PETSc binary",
        option, path.string(), format_of(path));
    if (is_the_wheels && !in_wheel.empty()) {
      why += fmt::format(
          ". The Python package's {} writes them, without gzip, if its command line names them",
          in_wheel);
    }
    refuse(why);
  }
  keep_standard_output_for(path);
  krait::require_writable(context, original_of(path));
}
