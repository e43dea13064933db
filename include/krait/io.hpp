#pragma once

// Matrices and vectors in files: see docs/files.md. All ranks must call each function together.
// The name - stands for standard input or output.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <krait/context.hpp>
#include <krait/csr_matrix.hpp>
#include <krait/vector.hpp>

namespace krait {

/// What inspect_file() finds.
struct FileContents {
  bool is_complex = false;  ///< If so, it needs a Complex scalar. A real file can be read as any.
  bool is_petsc_binary = false;

  /// The right-hand sides, first guesses and others that come with a matrix. An archive's file of
  /// right-hand sides counts as one.
  GlobalIndex vectors_after_matrix = 0;
};

/// This takes bytes from a pipe, as reading does. Standard input can be read again.
KRAIT_API FileContents inspect_file(const Context& context, const std::filesystem::path& path);

/// Reads any of the formats, gzipped or not, whatever the file's name. The rows are split evenly
/// over the ranks, in blocks of -mat_block_size, or of the size that comes with the file.
template <class T = double>
KRAIT_API CsrMatrix<T> read_matrix(const Context& context, const std::filesystem::path& path);

/// The same for a matrix that must have this shape, as one to precondition from must.
template <class T = double>
KRAIT_API CsrMatrix<T> read_matrix_like(const Shape& shape, const std::filesystem::path& path);

/// Reads each column or vector of a file, or its one row. Of a file with a whole system, it reads
/// only the right-hand sides, of which there may be none.
template <class T = double>
KRAIT_API std::vector<Vector<T>> read_vectors(const RowLayout& layout,
                                              const std::filesystem::path& path);

/// The first guess of a file that holds a matrix, a right-hand side and that.
template <class T = double>
KRAIT_API std::optional<Vector<T>> read_first_guess(const RowLayout& layout,
                                                    const std::filesystem::path& path);

/// Reads a row for each node and a column for each axis, into a vector with a block for each node,
/// as rigid_body_modes() takes it.
template <class T = double>
KRAIT_API Vector<T> read_coordinates(const Context& context, const std::filesystem::path& path);

// A file appears whole or not at all, and is gzipped if its name ends in .gz. A grid's rows are
// written in natural order. Values read back with the same bits.

/// Throws if the file could not be written. Call it before a long solve.
KRAIT_API void require_writable(const Context& context, const std::filesystem::path& path);

/// A file, and the option that names it in messages. An empty path stands for no file.
struct NamedFile {
  std::string option;
  std::filesystem::path path;
};

/// Throws if an output would replace an input or another output, by any path. It also counts the
/// files of Krait's own options, such as -options_file and -ksp_monitor, so call it before you make
/// a solver.
KRAIT_API void require_separate_files(const Context& context, const std::vector<NamedFile>& inputs,
                                      const std::vector<NamedFile>& outputs);

/// A complex matrix that is exactly Hermitian is written as such, by its lower triangle.
template <class T>
KRAIT_API void write_matrix_market(const std::filesystem::path& path, const CsrMatrix<T>& matrix);

/// Writes an array with a column for each vector.
template <class T>
KRAIT_API void write_matrix_market(const std::filesystem::path& path,
                                   const std::vector<Vector<T>>& vectors);

template <class T>
KRAIT_API void write_matrix_market(const std::filesystem::path& path, const Vector<T>& vector);

template <class T>
KRAIT_API void write_petsc_binary(const std::filesystem::path& path, const CsrMatrix<T>& matrix);

template <class T>
KRAIT_API void write_petsc_binary(const std::filesystem::path& path,
                                  const std::vector<Vector<T>>& vectors);

template <class T>
KRAIT_API void write_petsc_binary(const std::filesystem::path& path, const Vector<T>& vector);

}  // namespace krait
