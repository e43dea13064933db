#pragma once

#include <filesystem>
#include <vector>

namespace krait::detail {

/// The files NAME.00000, NAME.00001, ... of a matrix or vector in hypre's IJ format, one for each
/// rank that wrote it. `path` is one of them, or NAME. Empty for a file of another format.
std::vector<std::filesystem::path> hypre_parts(const std::filesystem::path& path);

}  // namespace krait::detail
