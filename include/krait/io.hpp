#pragma once

// Matrices and vectors in files: see docs/files.md. All ranks must call each function together.

#include <filesystem>
#include <optional>
#include <vector>

#include <krait/context.hpp>
#include <krait/csr_matrix.hpp>
#include <krait/vector.hpp>

namespace krait {

/// Whether a file needs a Complex scalar to be read. A real one can be read as any. This takes
/// bytes from a pipe, as reading does.
KRAIT_API bool holds_complex_values(const Context& context, const std::filesystem::path& path);

/// Reads Matrix Market or PETSc's binary format, gzipped or not, whatever the file's name. The rows
/// are split evenly over the ranks, in blocks of -mat_block_size.
template <class T = double>
KRAIT_API CsrMatrix<T> read_matrix(const Context& context, const std::filesystem::path& path);

/// Reads each column of a Matrix Market file, or each vector of a PETSc file. If that starts with a
/// matrix, it reads only the right-hand side that follows, if there is one.
template <class T = double>
KRAIT_API std::vector<Vector<T>> read_vectors(const RowLayout& layout,
                                              const std::filesystem::path& path);

/// The first guess of a PETSc file that holds a matrix, a right-hand side and that.
template <class T = double>
KRAIT_API std::optional<Vector<T>> read_first_guess(const RowLayout& layout,
                                                    const std::filesystem::path& path);

// A file appears whole or not at all, and is gzipped if its name ends in .gz. A grid's rows are
// written in natural order. Values read back with the same bits.

/// Throws if the file could not be written. Call it before a long solve.
KRAIT_API void require_writable(const Context& context, const std::filesystem::path& path);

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
