#pragma once

// The options that name the files of krait-solve and krait-eigen.

#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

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

inline krait::NamedFile named(const char* option, const std::filesystem::path& file) {
  return {.option = option, .path = original_of(file)};
}

/// The name is empty if no file is given. An empty one most often comes from a shell variable that
/// was never set.
inline std::string file_option(const krait::Context& context, const char* option,
                               const char* help) {
  std::string name = context.options().text(option, "", help);
  if (name.empty() && context.options().text(option, "not given", help).empty()) {
    warn(context, fmt::format("{0} was given an empty name, which counts as no {0}", option));
  }
  return name;
}

/// The options for A, for what a preconditioner needs besides, and for their scalar.
struct MatrixRequest {
  explicit MatrixRequest(const krait::Context& context)
      : matrix(file_option(context, "-A",
                           "The matrix, in any format of docs/files.md; - is standard input")),
        to_precondition(file_option(context, "-P", "The matrix to build the preconditioner from")),
        near_null_space(file_option(context, "-near_null_space",
                                    "Vectors for gamg to keep on its coarse levels")),
        coordinates(file_option(context, "-coordinates",
                                "A row for each node: for ams and ads, or for rigid body modes")),
        gradient(file_option(context, "-gradient",
                             "The discrete gradient, edges by vertices, for ams and ads")),
        curl(file_option(context, "-curl", "The discrete curl, faces by edges, for ads")),
        fields(file_option(context, "-fields",
                           "The field of each row, counted from 0, for fieldsplit and auto")),
        precision(context.options().choice("-precision", "auto",
                                           "The scalar; auto is d, or z if a file is complex",
                                           {"auto", "s", "d", "c", "z"})) {}

  std::vector<krait::NamedFile> inputs() const {
    return {named("-A", matrix),
            named("-P", to_precondition),
            named("-near_null_space", near_null_space),
            named("-coordinates", coordinates),
            named("-gradient", gradient),
            named("-curl", curl),
            named("-fields", fields)};
  }

  std::string matrix;
  std::string to_precondition;
  std::string near_null_space;
  std::string coordinates;
  std::string gradient;
  std::string curl;
  std::string fields;
  std::string precision;
};

/// The readers ask for this option only when they meet a PETSc file, which -help does not.
inline void list_file_scalar(const krait::Context& context) {
  context.options().text("-file_scalar", "auto", "The scalar in PETSc files: auto, s, d, c, z");
}
