#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <krait/vector.hpp>

namespace krait::detail {

/// Writes a vector on the grid of `layout` as VTK's XML StructuredGrid, with an array a field.
/// With no `names` they are field0, field1 and so on. All ranks must call it.
template <class T>
void write_vtk(const std::filesystem::path& path, const RowLayout& layout, const Vector<T>& vector,
               const std::vector<std::string>& names);

}  // namespace krait::detail
