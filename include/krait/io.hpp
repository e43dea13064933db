#pragma once

#include <filesystem>

#include <krait/vector.hpp>

namespace krait {

/// Writes a vector in PETSc's binary format, with double-precision values; a grid's vector in
/// natural order. The file appears whole or not at all. All ranks must call it together.
template <class T>
void write_petsc_binary(const std::filesystem::path& path, const Vector<T>& vector);

}  // namespace krait
