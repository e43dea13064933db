#pragma once

#include <filesystem>
#include <string>

#include "files/names.hpp"

/// The file that holds whatever vectors come with the matrix of `file`. For COPY.b, see
/// files/names.hpp.
inline std::string vectors_with(const std::string& file) {
  return original_of(file) != file && std::filesystem::exists(file + ".b") ? file + ".b" : file;
}

/// The tool's own options. A file that is not given is empty.
struct Request : MatrixRequest {
  explicit Request(const krait::Context& context)
      : MatrixRequest(context),
        rhs(file_option(context, "-b", "The right-hand sides; without it, b = A (1, ..., 1)")),
        guess(file_option(context, "-x0", "The first guesses")),
        null_space(file_option(context, "-null_space", "Vectors that span the null space of A")),
        output(file_option(context, "-o",
                           "Where to write x: Matrix Market, or PETSc binary if it ends in .bin")),
        matrix_output(file_option(context, "-o_matrix", "Where to write A, in the same way")),
        transposed(context.options().flag("-transpose", false, "Solve with the transpose of A")) {}

  std::string rhs;
  std::string guess;
  std::string null_space;
  std::filesystem::path output;
  std::filesystem::path matrix_output;
  bool transposed;
};
