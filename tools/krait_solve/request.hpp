#pragma once

#include <filesystem>
#include <iostream>
#include <string>

#include <fmt/core.h>

#include <krait/krait.hpp>

inline void warn(const krait::Context& context, const std::string& line) {
  if (context.rank() == 0) std::cerr << "warning: " << line << '\n';
}

// The wheel's krait-solve converts the files of NumPy and MATLAB, and passes the names of Matrix
// Market copies. Beside COPY it puts COPY.original, a link to the user's file, and for a matrix
// that comes with a right-hand side, COPY.b.

/// The file that the user named.
inline std::filesystem::path original_of(const std::filesystem::path& file) {
  std::error_code is_no_copy;
  const std::filesystem::path original =
      std::filesystem::read_symlink(file.string() + ".original", is_no_copy);
  return file.empty() || is_no_copy ? file : original;
}

/// The file that holds whatever vectors come with the matrix of `file`.
inline std::string vectors_with(const std::string& file) {
  return original_of(file) != file && std::filesystem::exists(file + ".b") ? file + ".b" : file;
}

/// The tool's own options. A file that is not given is empty.
struct Request {
  explicit Request(const krait::Context& context)
      : matrix(
            file(context, "-A", "The matrix, in any format of docs/files.md; - is standard input")),
        rhs(file(context, "-b", "The right-hand sides; without it, b = A (1, ..., 1)")),
        guess(file(context, "-x0", "The first guesses")),
        to_precondition(file(context, "-P", "The matrix to build the preconditioner from")),
        null_space(file(context, "-null_space", "Vectors that span the null space of A")),
        near_null_space(
            file(context, "-near_null_space", "Vectors for gamg to keep on its coarse levels")),
        coordinates(file(context, "-coordinates",
                         "A row for each node: for ams and ads, or for rigid body modes")),
        gradient(file(context, "-gradient",
                      "The discrete gradient, edges by vertices, for ams and ads")),
        curl(file(context, "-curl", "The discrete curl, faces by edges, for ads")),
        fields(file(context, "-fields",
                    "The field of each row, counted from 0, for fieldsplit and auto")),
        output(file(context, "-o",
                    "Where to write x: Matrix Market, or PETSc binary if it ends in .bin")),
        matrix_output(file(context, "-o_matrix", "Where to write A, in the same way")),
        precision(context.options().choice("-precision", "auto",
                                           "The scalar; auto is d, or z if a file is complex",
                                           {"auto", "s", "d", "c", "z"})),
        transposed(context.options().flag("-transpose", false, "Solve with the transpose of A")) {}

  std::string matrix;
  std::string rhs;
  std::string guess;
  std::string to_precondition;
  std::string null_space;
  std::string near_null_space;
  std::string coordinates;
  std::string gradient;
  std::string curl;
  std::string fields;
  std::filesystem::path output;
  std::filesystem::path matrix_output;
  std::string precision;
  bool transposed;

 private:
  /// An empty name most often comes from a shell variable that was never set.
  static std::string file(const krait::Context& context, const char* option, const char* help) {
    std::string name = context.options().text(option, "", help);
    if (name.empty() && context.options().text(option, "not given", help).empty()) {
      warn(context, fmt::format("{0} was given an empty name, which counts as no {0}", option));
    }
    return name;
  }
};
